#include "worker/process/supervisor.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/duration.h"
#include "common/base/files.h"
#include "worker/inputs/filter.h"
#include "worker/process/descendants.h"
#include "worker/process/envelope.h"

namespace muster {
namespace {

// From 1, as x86-64 and Arm number them. glibc 2.28 has no sigabbrev_np.
constexpr const char* kSignalNames[] = {
    "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
    "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
    "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
static_assert(std::size(kSignalNames) == SIGSYS);

// How long a runner's children get to end by themselves after it.
constexpr double kLeakSeconds = 0.2;
// A process stuck in a GPU driver cannot be killed; do not wait for ever.
constexpr double kKillSeconds = 10;
constexpr int kWatchMilliseconds = 200;

// The command as strings that end in NUL: limits, account, whether it is filtered, directory,
// program, argument count, arguments, variables.
std::vector<char*> ReadCommand(int control, std::string& bytes) {
  uint64_t size = 0;
  if (recv(control, &size, sizeof size, MSG_WAITALL) != sizeof size) _exit(1);
  bytes.resize(size);
  if (recv(control, bytes.data(), size, MSG_WAITALL) != static_cast<ssize_t>(size)) _exit(1);
  std::vector<char*> strings;
  for (size_t at = 0; at < size; at += std::strlen(&bytes[at]) + 1) strings.push_back(&bytes[at]);
  return strings;
}

// From the user, the group and the other groups, as numbers.
bool Become(const char* account) {
  std::vector<gid_t> ids;
  for (absl::string_view word : absl::StrSplit(account, ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &ids.emplace_back())) return false;
  }
  return ids.empty() || (setgroups(ids.size() - 2, ids.data() + 2) == 0 && setgid(ids[1]) == 0 &&
                         setuid(ids[0]) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

void SendLaunch(int control, Launch launch) { send(control, &launch, sizeof launch, MSG_NOSIGNAL); }

void SendLaunchFiltered(int control, Launch launch) {
  const Descriptor listener(InstallFilter());
  if (!listener.valid()) return SendLaunch(control, {launch.supervisor, 0, errno});
  SendUnobserved(control, Envelope(&launch, sizeof launch).Enclose({listener.get()}));
}

[[noreturn]] void FailLaunch(int control) {
  SendLaunch(control, {.error = errno});
  _exit(0);
}

[[noreturn]] void Execute(std::vector<char*> strings, std::vector<int> descriptors) {
  setpgid(0, 0);
  // If memory runs out all the same, the kernel takes a test and not the worker.
  WriteFile("/proc/self/oom_score_adj", "1000").IgnoreError();
  // A test may open its output again, as /dev/stdout.
  if (*strings[0] != '\0') fchmod(descriptors[1], 0666);
  if (!Become(strings[0])) FailLaunch(descriptors[0]);
  const bool filtered = *strings[1] != '\0';
  strings.erase(strings.begin(), strings.begin() + 2);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);

  for (int& fd : descriptors) {
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, 2 * kFirstExtraDescriptor);
    if (moved < 0) FailLaunch(descriptors[0]);
    fd = moved;
  }
  // From here, so that it has been sent before the command can kill its parent.
  (filtered ? SendLaunchFiltered : SendLaunch)(descriptors[0], {.supervisor = getppid()});
  dup2(descriptors[1], STDOUT_FILENO);
  dup2(descriptors[1], STDERR_FILENO);
  for (size_t i = 2; i < descriptors.size(); ++i) {
    dup2(descriptors[i], kFirstExtraDescriptor + i - 2);
  }

  const size_t count = std::strtoul(strings[2], nullptr, 10);
  strings.insert(strings.begin() + 3 + count, nullptr);
  strings.push_back(nullptr);
  const bool entered = chdir(strings[0]) == 0;
  if (entered) execve(strings[1], &strings[3], &strings[4 + count]);
  WriteAll(STDERR_FILENO, absl::StrCat(entered ? "cannot execute " : "cannot enter ",
                                       strings[entered ? 1 : 0], ": ", std::strerror(errno), "\n"));
  _exit(127);
}

class Supervisor {
 public:
  Supervisor(int control, int child_signals, pid_t runner, Limits limits)
      : control_(control), child_signals_(child_signals), runner_(runner), limits_(limits) {}

  Exit Run() {
    for (double due = 0; Reap() && (!status_ || keeps_) && !kill_;
         Wait(limited() ? kWatchMilliseconds : -1)) {
      if (!limited() || MonotonicSeconds() < due) continue;
      if (due > 0) Watch();
      due = MonotonicSeconds() + kWatchMilliseconds / 1000.0;
    }
    const double leak_deadline = MonotonicSeconds() + kLeakSeconds;
    while (Reap() && !kill_ && MonotonicSeconds() < leak_deadline) {
      if (limited() && IsHostSwamped()) Watch();
      Wait(10);
    }
    const int leaked = KillAll();
    return {status_.value_or(SIGKILL), leaked, exceeded_};
  }

  // Returns how many there were, beside the runner.
  int KillAll() {
    std::set<pid_t> killed;
    const double kill_deadline = MonotonicSeconds() + kKillSeconds;
    while (Reap() && MonotonicSeconds() < kill_deadline) {
      SignalGroup(SIGSTOP);
      Descendants left;  // Afresh, since an id may have passed to a stranger.
      left.Update();
      for (const pid_t pid : left.pids()) {
        kill(pid, SIGKILL);
        if (pid != runner_) killed.insert(pid);
      }
      SignalGroup(SIGKILL);
      Wait(10);
    }
    return static_cast<int>(killed.size());
  }

 private:
  bool limited() const { return !keeps_ && limits_.memory_bytes + limits_.processes > 0; }

  // Each one's children are adopted in turn.
  void KillOrphans() {
    const double deadline = MonotonicSeconds() + kKillSeconds;
    while (Reap() && !status_ && MonotonicSeconds() < deadline) {
      std::vector<pid_t> orphans = ChildrenOf(getpid());
      std::erase(orphans, runner_);
      if (orphans.empty()) return;
      for (const pid_t pid : orphans) kill(pid, SIGKILL);
      poll(nullptr, 0, 10);
    }
  }

  // The group can outlive the runner. While a child is in it, its id cannot be a stranger's.
  bool SignalGroup(int signal) const {
    siginfo_t ignored;
    return waitid(P_PGID, runner_, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           kill(-runner_, signal) == 0;
  }

  void Watch() {
    // Processes that fork without end would multiply faster than they could be counted.
    const bool paused = IsHostSwamped() && SignalGroup(SIGSTOP);
    descendants_.Update();
    if (descendants_.pids().size() > limits_.processes) {
      exceeded_.processes = limits_.processes;
    } else if (descendants_.UseMoreThan(limits_.memory_bytes)) {
      exceeded_.memory_bytes = limits_.memory_bytes;
    }
    kill_ = exceeded_.memory_bytes + exceeded_.processes > 0;
    if (kill_ || paused) SignalGroup(kill_ ? SIGKILL : SIGCONT);
  }

  // Returns whether any child is left.
  bool Reap() {
    int status = 0;
    while (const pid_t pid = waitpid(-1, &status, WNOHANG)) {
      if (pid < 0) return false;
      if (pid == runner_) status_ = status;
    }
    return true;
  }

  void Wait(int milliseconds) {
    pollfd fds[] = {{child_signals_, POLLIN}, {kill_ ? -1 : control_, POLLIN}};
    poll(fds, 2, milliseconds);
    signalfd_siginfo ignored;
    if (fds[0].revents != 0 && read(child_signals_, &ignored, sizeof ignored) < 0) kill_ = true;
    if (fds[1].revents == 0) return;
    char signal = 0;
    if (read(control_, &signal, 1) != 1) signal = SIGKILL;  // The worker is gone.
    keeps_ |= signal == kKeepDescendants;
    if (signal == kKillOrphans) KillOrphans();
    if (signal == kKeepDescendants || signal == kKillOrphans) return;
    if (!status_) kill(-runner_, signal);
    kill_ = signal == SIGKILL;
  }

  const int control_;
  const int child_signals_;
  const pid_t runner_;
  const Limits limits_;
  Limits exceeded_;
  Descendants descendants_;
  std::optional<int> status_;
  bool kill_ = false;
  bool keeps_ = false;
};

// Gives the descriptor that tells of children's ends.
int BecomeReaper() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

[[noreturn]] void Supervise(int control, int child_signals, pid_t runner, const char* limits_text) {
  Limits limits;
  std::istringstream(limits_text) >> limits.memory_bytes >> limits.processes;
  const Exit exit = Supervisor(control, child_signals, runner, limits).Run();
  send(control, &exit, sizeof exit, MSG_NOSIGNAL);
  _exit(0);
}

// Waits for the supervisor, and kills what that leaves behind if it is killed itself. The control
// socket stays open until then.
[[noreturn]] void BackUp(int control, int child_signals, pid_t supervisor) {
  int status = 0;
  while (waitpid(supervisor, &status, WUNTRACED) == supervisor && WIFSTOPPED(status)) {
    kill(supervisor, SIGCONT);
  }
  if (status != 0) Supervisor(control, child_signals, supervisor, {}).KillAll();
  _exit(0);
}

}  // namespace

bool Exit::ExitedWith(int code) const {
  return WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == code;
}

bool Exit::Killed() const { return WIFSIGNALED(wait_status); }

std::string Exit::Describe() const {
  if (lost_supervisor) return "was killed by SIGKILL, since its supervisor had been killed";
  if (exceeded.processes > 0) {
    return absl::StrCat("was killed for having more than ", exceeded.processes,
                        " processes (max_processes)");
  }
  if (exceeded.memory_bytes > 0) {
    return absl::StrCat("was killed for using more than ", exceeded.memory_bytes >> 20,
                        " MiB of memory (max_memory)");
  }
  if (WIFEXITED(wait_status)) return absl::StrCat("exited with code ", WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  if (signal < 1 || signal > std::ssize(kSignalNames)) {
    return absl::StrCat("was killed by signal ", signal);
  }
  return absl::StrCat("was killed by SIG", kSignalNames[signal - 1], " (", strsignal(signal), ")");
}

std::string EncodeCommand(const Command& command) {
  std::string bytes(sizeof(uint64_t), '\0');
  const auto add = [&](const std::string& text) {
    bytes.append(text, 0, text.find('\0')).push_back('\0');
  };
  add(absl::StrCat(command.limits.memory_bytes, " ", command.limits.processes));
  const std::optional<Account>& account = command.account;
  add(account ? absl::StrCat(account->user, " ", account->group, " ",
                             absl::StrJoin(account->groups, " "))
              : "");
  add(command.on_listener ? "filtered" : "");
  add(command.directory);
  add(command.program);
  add(absl::StrCat(command.arguments.size()));
  for (const std::string& argument : command.arguments) add(argument);
  for (const auto& [name, value] : command.environment) add(absl::StrCat(name, "=", value));
  const uint64_t size = bytes.size() - sizeof size;
  std::memcpy(bytes.data(), &size, sizeof size);
  return bytes;
}

void AdoptRunner(const char* pid) {
  const int child_signals = BecomeReaper();
  std::string bytes;
  const char* limits = ReadCommand(STDIN_FILENO, bytes)[0];
  SendLaunch(STDIN_FILENO, {.supervisor = getpid()});
  Supervise(STDIN_FILENO, child_signals, std::atoi(pid), limits);
}

void Supervise(const std::vector<int>& descriptors) {
  const int control = descriptors[0];
  const int child_signals = BecomeReaper();
  std::string bytes;
  const std::vector<char*> strings = ReadCommand(control, bytes);
  const auto close_commands = [&] {
    for (size_t i = 1; i < descriptors.size(); ++i) close(descriptors[i]);
  };
  const pid_t supervisor = child_signals < 0 ? -1 : fork();
  if (supervisor < 0) FailLaunch(control);
  if (supervisor > 0) {
    close_commands();
    BackUp(control, child_signals, supervisor);
  }

  // A child inherits the rest of BecomeReaper, and reads its own signals from that descriptor.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t runner = fork();
  if (runner < 0) FailLaunch(control);
  if (runner == 0) Execute({strings.begin() + 1, strings.end()}, descriptors);
  setpgid(runner, runner);
  close_commands();
  Supervise(control, child_signals, runner, strings[0]);
}

}  // namespace muster
