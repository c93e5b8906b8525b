#include "cli/slurm/srun_supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "absl/time/clock.h"
#include "cli/exit_code.h"
#include "common/base/duration.h"

namespace muster {
namespace {

constexpr int kCannotExecute = 127;
constexpr int kTickMilliseconds = 20;

// What srun gets, so long after the pipe was closed. Running tasks end by themselves by then.
constexpr struct {
  double seconds;
  int signal;
} kSteps[] = {
    {0.5, SIGINT},  // It withdraws a queued job. One alone does nothing to running tasks.
    {10, SIGTERM},  // It kills the tasks. It may still wait for a dead node.
    {12, SIGKILL},  // A process that it keeps for this case ends the job.
};

[[noreturn]] void Execute(char** command, pid_t parent) {
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) std::signal(signal, SIG_DFL);
  // The client could not ask for this: it would come once for each of its threads.
  prctl(PR_SET_PDEATHSIG, SIGINT);
  if (getppid() == parent) execv(command[0], command);
  std::perror("muster: cannot execute srun");
  _exit(kCannotExecute);
}

}  // namespace

int SuperviseSrun(char** command) {
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t self = getpid(), srun = fork();
  if (srun == 0) Execute(command, self);
  if (srun < 0) {
    std::perror("muster: cannot start srun");
    return kCannotExecute;
  }
  int status = 0;
  const auto runs = [&] { return waitpid(srun, &status, WNOHANG) == 0; };
  pollfd closed = {STDIN_FILENO, 0};
  bool running = true;
  while (running && poll(&closed, 1, kTickMilliseconds) <= 0) running = runs();

  const double closed_at = MonotonicSeconds();
  for (const auto* step = std::begin(kSteps); running && runs();) {
    if (step != std::end(kSteps) && MonotonicSeconds() > closed_at + step->seconds) {
      kill(srun, step++->signal);
    }
    absl::SleepFor(absl::Milliseconds(kTickMilliseconds));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : kExitSignal + WTERMSIG(status);
}

}  // namespace muster
