#include "worker/inputs/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <vector>

#include "worker/inputs/system_calls.h"

namespace muster {
namespace {

// The kernel headers beside glibc 2.28 lack these.
constexpr uint32_t kNotify = 0x7fc00000;
constexpr unsigned kKeepSpeculation = 1 << 2;
constexpr unsigned kNewListener = 1 << 3;
constexpr unsigned kWaitKillable = 1 << 5;  // From Linux 5.19: no signal interrupts the wait.

constexpr uint32_t kFirstX32Call = 0x40000000;
// In the last argument of sendmsg, which has no use for it.
constexpr uint32_t kUnobserved = 0x6d757374;

using Program = std::vector<sock_filter>;

sock_filter Load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
sock_filter LoadArgument(size_t place, size_t half = 0) {
  return Load(offsetof(seccomp_data, args) + 8 * place + 4 * half);
}
// Skips so many instructions if the test holds, and so many if it does not.
sock_filter Jump(uint16_t test, uint32_t value, size_t then, size_t otherwise) {
  return BPF_JUMP(BPF_JMP | test | BPF_K, value, static_cast<uint8_t>(then),
                  static_cast<uint8_t>(otherwise));
}
sock_filter Allow() { return BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW); }
sock_filter Notify() { return BPF_STMT(BPF_RET | BPF_K, kNotify); }

Program Decide(const SystemCall& call) {
  if (call.number == SYS_sendmsg) {
    return {LoadArgument(5), Jump(BPF_JEQ, kUnobserved, 0, 1), Allow(), Notify()};
  }
  if (call.number == SYS_sendto) {  // Without an address it is only a write.
    return {LoadArgument(call.path),
            Jump(BPF_JEQ, 0, 0, 3),
            LoadArgument(call.path, 1),
            Jump(BPF_JEQ, 0, 0, 1),
            Allow(),
            Notify()};
  }
  if (call.action == SystemCall::Action::kStatus && call.flags != SystemCall::kNone) {
    // glibc's fstat, of a file whose opening was seen.
    return {LoadArgument(call.flags),
            Jump(BPF_JSET, AT_EMPTY_PATH, 0, 3),
            LoadArgument(call.folder),
            Jump(BPF_JEQ, static_cast<uint32_t>(AT_FDCWD), 1, 0),
            Allow(),
            Notify()};
  }
  return {Notify()};
}

Program Filter() {
  Program program = {
      Load(offsetof(seccomp_data, arch)), Jump(BPF_JEQ, NativeArchitecture(), 1, 0), Notify(),
      Load(offsetof(seccomp_data, nr)),   Jump(BPF_JGE, kFirstX32Call, 0, 1),        Notify()};
  for (const SystemCall& call : ObservedCalls()) {
    const Program decision = Decide(call);
    program.push_back(Jump(BPF_JEQ, call.number, 0, decision.size()));
    program.insert(program.end(), decision.begin(), decision.end());
  }
  program.push_back(Allow());
  return program;
}

}  // namespace

int InstallFilter() {
  // An older one takes the filter, but cannot let a call go on, or tell when its users are gone.
  if (utsname system = {}; uname(&system) != 0 || strverscmp(system.release, "5.9") < 0) {
    errno = ENOSYS;
    return -1;
  }
  Program program = Filter();
  const sock_fprog filter = {static_cast<uint16_t>(program.size()), program.data()};
  const auto install = [&](unsigned flags) {
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                    kNewListener | kKeepSpeculation | flags, &filter));
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const int listener = install(kWaitKillable);
  return listener < 0 && errno == EINVAL ? install(0) : listener;
}

ssize_t SendUnobserved(int socket, const msghdr& message) {
  return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL, 0, 0, kUnobserved);
}

}  // namespace muster
