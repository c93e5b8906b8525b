#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "worker/process/account.h"
#include "worker/process/environment.h"
#include "worker/process/secrets.h"

// A supervisor is the parent of one runner, and adopts all its orphans. So it can end every process
// that the runner started, however that detached itself, and does so even if the worker is killed.
//
// On its control socket it reads the command, and then a byte for each signal to pass on, or
// for a Request. It writes one Launch, and then one Exit once the runner and all its descendants
// are gone.
//
// A test can kill its parent. So the supervisor's own parent stays to end what is left.
namespace muster {

// For a command and all its descendants together. Both are set, or neither.
struct Limits {
  uint64_t memory_bytes = 0;
  uint32_t processes = 0;
};

struct Command {
  std::string program;                 // A path.
  std::vector<std::string> arguments;  // From argv[0].
  Environment environment;
  std::string directory;
  std::optional<Account> account;
  Limits limits;
  Secrets secrets;  // Masked in its output.
  // If set, the socket of a ForkServer, which starts it. The rest is then as that one was told.
  int fork_server = -1;
  // With that, for when a test has killed its supervisor.
  std::function<void()> on_lost_supervisor;
  // If set, it runs under InstallFilter, and this gets that one's descriptor. If there can be none,
  // this gets the reason, and it runs unfiltered.
  std::function<void(absl::StatusOr<Descriptor>)> on_listener;
};

// For the supervisor of a process that forks the runners of several slots.
enum Request : char {
  // Lift the limits, and leave the descendants alone when the command ends.
  kKeepDescendants = 'k',
  // Kill the processes that were adopted while the command was alive.
  kKillOrphans = 'o',
};

struct Launch {
  pid_t supervisor = 0;
  int error = 0;  // The errno, if the command got no process.
  // The errno, if it was to be filtered and is not. Otherwise the descriptor comes with this.
  int filter_error = 0;
};

struct Exit {
  int wait_status = 0;
  // Processes that outlived the runner and were killed.
  int leaked = 0;
  Limits exceeded;  // Only the one, if any, for which it was killed.
  bool lost_supervisor = false;

  bool Succeeded() const {
    return wait_status == 0 && exceeded.memory_bytes + exceeded.processes == 0;
  }
  bool ExitedWith(int code) const;
  bool Killed() const;  // By a signal.
  // "exited with code 3", "was killed by SIGSEGV (Segmentation fault)".
  std::string Describe() const;
};

// The command gets the descriptors beyond its output under these numbers and up. The first two are
// low enough for a shell to name.
inline constexpr int kFirstExtraDescriptor = 8;

std::string EncodeCommand(const Command& command);

// `descriptors` are the control socket, the command's output, and its extra ones. For a process
// with one thread.
[[noreturn]] void Supervise(const std::vector<int>& descriptors);

// The subcommand under which this program calls AdoptRunner.
inline constexpr char kAdoptCommand[] = "adopt-runner";

// For a process that has forked a runner, and then executed this program. Its standard input is the
// control socket.
[[noreturn]] void AdoptRunner(const char* pid);

}  // namespace muster
