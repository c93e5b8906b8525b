#include "worker/process/process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "common/base/duration.h"
#include "common/base/status.h"
#include "worker/process/envelope.h"
#include "worker/process/launcher.h"
#include "worker/process/line_buffer.h"

namespace muster {
namespace {

constexpr double kKillSeconds = 15;
// More than a pipe can hold, so that only a writer who never stops is cut short.
constexpr int kMaxReadsInDrain = 32;
constexpr int kLaunchMilliseconds = 60'000;

// Gives the supervisor's id. Its failures are the worker's, whatever the errno.
absl::StatusOr<pid_t> AwaitLaunch(int control, const Command& command) {
  pollfd answer = {control, POLLIN};
  Launch launch;
  Envelope envelope(&launch, sizeof launch);
  if (TEMP_FAILURE_RETRY(poll(&answer, 1, kLaunchMilliseconds)) != 1 ||
      recvmsg(control, &envelope.header(), MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof launch) {
    return absl::UnavailableError("cannot start a supervisor");
  }
  const std::vector<int> enclosed = envelope.Descriptors();
  Descriptor listener(enclosed.empty() ? -1 : enclosed[0]);
  const bool filtered = command.on_listener && command.fork_server < 0;
  // Without its listener, every call of a filtered process would fail.
  if (launch.error == 0 && filtered && launch.filter_error == 0 && !listener.valid()) {
    launch.error = EMFILE;
  }
  if (launch.error != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot start a process: ", std::strerror(launch.error)));
  }
  if (filtered && listener.valid()) {
    command.on_listener(std::move(listener));
  } else if (filtered) {
    command.on_listener(absl::UnavailableError(absl::StrCat(
        "cannot observe processes, which takes seccomp's user notification and Linux 5.9: ",
        std::strerror(launch.filter_error))));
  }
  return launch.supervisor;
}

}  // namespace

absl::StatusOr<Pipe> Pipe::Create(Direction direction) {
  int fds[2];
  if (pipe2(fds, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  if (direction == Direction::kToChild) std::swap(fds[0], fds[1]);
  fcntl(fds[0], F_SETFL, O_NONBLOCK);
  return Pipe{Descriptor(fds[0]), Descriptor(fds[1])};
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(Command command, OnOutput on_output,
                                                        const std::vector<int>& extra) {
  if (access(command.directory.c_str(), X_OK) != 0) {
    return absl::ErrnoToStatus(errno, "the worker cannot enter " + command.directory);
  }
  const auto path = command.environment.find("PATH");
  ASSIGN_OR_RETURN(command.program,
                   FindProgram(command.arguments[0], command.directory,
                               path == command.environment.end() ? "/usr/bin:/bin" : path->second));
  ASSIGN_OR_RETURN(Pipe output, Pipe::Create(Pipe::Direction::kFromChild));
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket");
  }
  Descriptor control(sockets[0]), theirs(sockets[1]);

  std::vector<int> descriptors = {theirs.get(), output.theirs.get()};
  descriptors.insert(descriptors.end(), extra.begin(), extra.end());
  RETURN_IF_ERROR(command.fork_server < 0 ? LaunchSupervisor(descriptors)
                                          : SendDescriptors(command.fork_server, descriptors));
  theirs.Close();
  if (!WriteAll(control.get(), EncodeCommand(command))) {
    return absl::ErrnoToStatus(errno, "cannot start a supervisor");
  }
  ASSIGN_OR_RETURN(const pid_t supervisor, AwaitLaunch(control.get(), command));
  return std::unique_ptr<Process>(new Process(command, supervisor, std::move(control),
                                              std::move(output.ours), std::move(on_output)));
}

Process::~Process() {
  on_output_ = [](std::string_view) {};
  KillAt(0);
}

bool Process::Wait(std::span<pollfd> others, double deadline) {
  std::vector<pollfd> fds(others.begin(), others.end());
  const size_t count = others.size();
  fds.resize(count + 2);
  while (!exit_) {
    const double left = deadline - MonotonicSeconds();
    if (left <= 0) return false;
    fds[count] = {output_.get(), POLLIN};
    fds[count + 1] = {control_.get(), POLLIN};
    if (poll(fds.data(), fds.size(), std::ceil(std::min(left, 3600.0) * 1000)) <= 0) continue;
    if (fds[count].revents != 0) on_output_(mask_.Pass(ReadSome(output_)));
    if (fds[count + 1].revents != 0) ReadExit();
    std::copy_n(fds.begin(), count, others.begin());
    if (std::ranges::any_of(others, [](pollfd fd) { return fd.revents != 0; })) break;
  }
  return true;
}

void Process::ReadExit() {
  Exit exit;
  if (recv(control_.get(), &exit, sizeof exit, MSG_WAITALL) != sizeof exit) {
    exit = {.wait_status = SIGKILL, .lost_supervisor = true};
    if (on_lost_supervisor_) on_lost_supervisor_();
  }
  exit_ = exit;
  DrainOutput();
  on_output_(mask_.Finish());
}

size_t Process::CountForks() {
  descendants_.Update();
  return descendants_.CountForks();
}

void Process::DrainOutput() {
  for (int reads = 0; reads < kMaxReadsInDrain; ++reads) {
    const std::string_view bytes = ReadSome(output_);
    if (bytes.empty()) return;
    on_output_(mask_.Pass(bytes));
  }
}

void Process::AddDescriptors(std::vector<pollfd>& fds) const {
  if (!exit_) fds.insert(fds.end(), {{output_.get(), POLLIN}, {control_.get(), POLLIN}});
}

void Process::Check() {
  std::vector<pollfd> fds;
  AddDescriptors(fds);
  if (poll(fds.data(), fds.size(), 0) <= 0) return;
  if (fds[0].revents != 0) on_output_(mask_.Pass(ReadSome(output_)));
  if (fds[1].revents != 0) ReadExit();
}

void Process::Signal(int signal) {
  const char byte = static_cast<char>(signal);
  if (!exit_) send(control_.get(), &byte, 1, MSG_NOSIGNAL);
}

void Process::Tell(Request request) const { send(control_.get(), &request, 1, MSG_NOSIGNAL); }

void Process::KillAt(double deadline) {
  Wait({}, deadline);
  Signal(SIGKILL);
  Wait({}, MonotonicSeconds() + kKillSeconds);
  if (!exit_) exit_ = Exit{SIGKILL};
}

void Process::Terminate(int signal) {
  Signal(signal);
  KillAt(MonotonicSeconds() + kGraceSeconds);
}

}  // namespace muster
