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

absl::StatusOr<std::unique_ptr<ForkServer>> ForkServer::Launch(Command command,
                                                               const v1::Suite& suite) {
  std::unique_ptr<ForkServer> self(new ForkServer());
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket");
  }
  self->socket_ = Descriptor(sockets[0]);
  const Descriptor theirs(sockets[1]);
  // By descriptor, since the tests' user may not be able to reach its folder.
  const Descriptor program(open("/proc/self/exe", O_PATH | O_CLOEXEC));
  command.environment["MUSTER_FORK_FD"] = absl::StrCat(kFirstExtraDescriptor);
  command.environment["MUSTER_PRELOAD"] = absl::StrJoin(suite.preload(), " ");
  const auto on_output = [own = self.get()](std::string_view bytes) { own->output_.Append(bytes); };
  ASSIGN_OR_RETURN(self->process_,
                   Process::Start(std::move(command), on_output,
                                  // The third keeps its number free for the runners.
                                  {theirs.get(), program.get(), program.get()}));
  return self;
}

std::unique_ptr<ForkServer> ForkServer::Start(Command command, const v1::Suite& suite,
                                              Mailbox& mailbox) {
  if (suite.ranks() > 0) command.environment["MUSTER_RANK"] = "forked";
  command.limits = {};  // Its runners' own supervisors see to them.
  auto launched = Launch(std::move(command), suite);
  if (!launched.ok()) {
    mailbox.ReportError(ErrorKindOf(launched.status()), Message(launched.status()));
    return nullptr;
  }
  std::unique_ptr<ForkServer> self = *std::move(launched);
  const double limit = ToSeconds(suite.startup_timeout());
  if (self->Hear(limit, mailbox)) {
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

std::optional<char> ForkServer::Hear(double limit, Mailbox& mailbox) {
  const double deadline = MonotonicSeconds() + limit;
  for (bool hung_up = false; !mailbox.closing();) {
    pollfd fds[] = {{mailbox.doorbell(), POLLIN}, {hung_up ? -1 : socket(), POLLIN}};
    if (!process_->Wait(fds, deadline) || process_->exit()) break;
    mailbox.Acknowledge();
    if (fds[1].revents == 0) continue;
    char byte = 0;
    hung_up = recv(socket(), &byte, 1, MSG_DONTWAIT) != 1;
    if (!hung_up) return byte;
  }
  return std::nullopt;
}

bool ForkServer::Say(char byte) const { return send(socket(), &byte, 1, MSG_NOSIGNAL) == 1; }

std::string ForkServer::Share() {
  shared_ = true;
  process_->Tell(kKeepDescendants);
  process_->DrainOutput();
  return output_.Take();
}

void ForkServer::Adopt(Command& command) const {
  command.fork_server = socket();
  // This one's own supervisor has then adopted the orphans. It kills them all once this one exits.
  command.on_lost_supervisor = [shared = shared_, &process = *process_, socket = socket()] {
    shared ? process.Tell(kKillOrphans) : void(shutdown(socket, SHUT_RDWR));
  };
}

bool ForkServer::PreloadWanted(const std::string& scratch, const v1::Suite& suite,
                               Mailbox& mailbox) {
  if (rename((scratch + kWanted).c_str(), (scratch + "/preload-taken").c_str()) != 0) return true;
  const bool fit = Say('+') && Hear(ToSeconds(suite.startup_timeout()), mailbox);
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
