#include "worker/runners/pytest/fork_server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "worker/runners/runner.h"

namespace muster {
namespace {

constexpr double kExitSeconds = 2;

std::string DescribeEnd(const std::optional<Exit>& exit, double limit) {
  return exit ? exit->Describe() : "was stopped after " + FormatSeconds(limit);
}

}  // namespace

absl::Status ForkServer::Launch(Command command) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket");
  }
  socket_ = Descriptor(sockets[0]);
  const Descriptor theirs(sockets[1]);
  // By descriptor, since the tests' user may not be able to reach its folder.
  const Descriptor program(open("/proc/self/exe", O_PATH | O_CLOEXEC));
  command.environment["MUSTER_FORK_FD"] = absl::StrCat(kFirstExtraDescriptor);
  command.limits = {};  // Its runners' own supervisors see to them.
  ASSIGN_OR_RETURN(
      process_,
      Process::Start(std::move(command), [this](std::string_view bytes) { output_.Append(bytes); },
                     // The third keeps its number free for the runners.
                     {theirs.get(), program.get(), program.get()}));
  return absl::OkStatus();
}

std::unique_ptr<ForkServer> ForkServer::Start(Command command, const v1::Suite& suite,
                                              Mailbox& mailbox) {
  std::unique_ptr<ForkServer> self(new ForkServer());
  command.environment["MUSTER_PRELOAD"] = absl::StrJoin(suite.preload(), " ");
  if (suite.ranks() > 0) command.environment["MUSTER_RANK"] = "forked";
  if (const absl::Status status = self->Launch(std::move(command)); !status.ok()) {
    mailbox.ReportError(ErrorKindOf(status), Message(status));
    return nullptr;
  }
  const double limit = ToSeconds(suite.startup_timeout());
  if (self->AwaitImports(limit, mailbox)) {
    self->exit_seconds_ = kExitSeconds;
    return self;
  }
  if (mailbox.closing()) return nullptr;
  mailbox.ReportError(
      v1::ERROR_KIND_SETUP,
      "the runner " + DescribeEnd(self->process_->exit(), limit) +
          (suite.preload().empty() ? " before it was ready" : " while it imported `preload`"),
      self->output_.Take());
  return nullptr;
}

bool ForkServer::AwaitImports(double limit, Mailbox& mailbox) {
  const double deadline = MonotonicSeconds() + limit;
  for (bool hung_up = false; !mailbox.closing();) {
    pollfd fds[] = {{mailbox.doorbell(), POLLIN}, {hung_up ? -1 : socket(), POLLIN}};
    if (!process_->Wait(fds, deadline) || process_->exit()) return false;
    mailbox.Acknowledge();
    if (fds[1].revents == 0) continue;
    char ready = 0;
    hung_up = recv(socket(), &ready, 1, MSG_DONTWAIT) != 1;
    if (!hung_up) return true;
  }
  return false;
}

bool ForkServer::PreloadWanted(const std::string& scratch, const v1::Suite& suite,
                               Mailbox& mailbox) {
  if (rename((scratch + kWanted).c_str(), (scratch + "/preload-taken").c_str()) != 0) return true;
  const bool fit = send(socket(), "+", 1, MSG_NOSIGNAL) == 1 &&
                   AwaitImports(ToSeconds(suite.startup_timeout()), mailbox);
  if (!fit) exit_seconds_ = 0;
  return fit;
}

ForkServer::~ForkServer() {
  socket_.Close();
  if (process_ != nullptr) process_->Wait({}, MonotonicSeconds() + exit_seconds_);
}

void ForkServer::Stop(const v1::Suite& suite, Mailbox& mailbox) {
  socket_.Close();
  const double limit = ToSeconds(suite.exit_timeout()), deadline = MonotonicSeconds() + limit;
  const std::optional<Exit>& exit = process_->exit();
  for (bool in_time = true; in_time && !exit; mailbox.Acknowledge()) {
    if (mailbox.aborted()) return mailbox.has_results() ? mailbox.MarkCutShort() : void();
    pollfd fds[] = {{mailbox.doorbell(), POLLIN}};
    in_time = process_->Wait(fds, deadline);
  }
  if (exit && exit->Succeeded()) return;
  mailbox.ReportError(v1::ERROR_KIND_EXIT,
                      "the runner " + DescribeEnd(exit, limit) + " after its last test",
                      output_.Take());
}

bool ForkServer::IsAlive() const {
  pollfd fd = {socket(), POLLIN};
  return poll(&fd, 1, 0) == 0;
}

}  // namespace muster
