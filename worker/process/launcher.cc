#include "worker/process/launcher.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/numbers.h"
#include "worker/process/envelope.h"
#include "worker/process/supervisor.h"

namespace muster {
namespace {

int launcher_socket = -1;

// All but `kept` and the standard streams. glibc 2.28 has no closefrom.
void CloseOtherDescriptors(int kept) {
  DIR* const open_ones = opendir("/proc/self/fd");
  if (open_ones == nullptr) return;
  while (const dirent* entry = readdir(open_ones)) {
    int fd = 0;
    if (!absl::SimpleAtoi(entry->d_name, &fd)) continue;
    if (fd > STDERR_FILENO && fd != kept && fd != dirfd(open_ones)) close(fd);
  }
  closedir(open_ones);
}

[[noreturn]] void ServeLaunches(int socket) {
  // Out of the terminal's reach and deaf to signals: it must outlast the worker to clean up.
  setsid();
  prctl(PR_SET_NAME, "muster-launcher");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_IGN);
  // Whoever waits for the end of the worker's output must not wait for this process.
  socket = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int null = open("/dev/null", O_RDWR);
  for (int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, fd);
  CloseOtherDescriptors(socket);

  while (true) {
    char byte = 0;
    Envelope envelope(&byte, 1);
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header(), MSG_CMSG_CLOEXEC)) <= 0) _exit(0);
    const std::vector<int> descriptors = envelope.Descriptors();
    if (descriptors.empty()) continue;
    // Some are missing if this process had no room for them. The worker then sees the socket close.
    if ((envelope.header().msg_flags & MSG_CTRUNC) == 0 && fork() == 0) {
      close(socket);
      Supervise(descriptors);
    }
    for (int fd : descriptors) close(fd);
  }
}

}  // namespace

absl::Status StartLauncher() {
  if (launcher_socket >= 0) return absl::OkStatus();
  // A runner that has died must show as a failed write.
  std::signal(SIGPIPE, SIG_IGN);
  int sockets[2];
  const pid_t pid =
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 ? fork() : -1;
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start the launcher");
  if (pid == 0) ServeLaunches(sockets[1]);
  close(sockets[1]);
  launcher_socket = sockets[0];
  return absl::OkStatus();
}

absl::Status LaunchSupervisor(const std::vector<int>& descriptors) {
  return SendDescriptors(launcher_socket, descriptors);
}

absl::Status SendDescriptors(int socket, const std::vector<int>& descriptors) {
  char byte = 0;
  Envelope envelope(&byte, 1);
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.Enclose(descriptors), MSG_NOSIGNAL)) < 0) {
    return absl::ErrnoToStatus(errno, "cannot reach the process that starts runners");
  }
  return absl::OkStatus();
}

}  // namespace muster
