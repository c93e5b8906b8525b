#include "worker/runners/pytest/controller.h"

#include <csignal>
#include <limits>

#include "absl/strings/numbers.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "worker/runners/pytest/plugin.h"
#include "worker/runners/pytest/session_part.h"
#include "worker/runners/ranks/torchrun.h"

namespace muster {
namespace {

using Kind = LineEvent::Kind;

constexpr double kNever = std::numeric_limits<double>::infinity();
// For a process that is still starting when it is no longer needed.
constexpr double kUnneededSeconds = 5;
constexpr size_t kMaxInputBytes = 2 << 20;

}  // namespace

bool PytestController::ReportIfKilled(Heard heard) {
  if (heard != Heard::kEnded || !process_->exit().Killed()) return false;
  mailbox_.ReportWarning("pytest's controller " + process_->ending());
  return true;
}

PytestController::Heard PytestController::AwaitStart() {
  double deadline = MonotonicSeconds() + ToSeconds(setup_.suite.startup_timeout());
  while (true) {
    if (mailbox_.closing()) {
      process_->HangUp();
      deadline = std::min(deadline, MonotonicSeconds() + kUnneededSeconds);
    }
    const Heard heard = process_->Listen(deadline);
    if (heard == Heard::kDoorbell) continue;
    if (heard != Heard::kEvent || process_->event().kind != Kind::kCollecting) return heard;
  }
}

bool PytestController::ReportFailedStart(Heard heard) {
  if (mailbox_.closing() || ReportIfKilled(heard)) return true;
  const std::string output = process_->TakeOutput();
  if (const auto usage = PytestUsageError(process_->exit(), output)) {
    mailbox_.ReportUsageError(*usage);
    return false;
  }
  // In a runner's words, since the runners fail alike and the leg shows that once.
  const std::string end =
      heard == Heard::kTimedOut
          ? "was stopped after " + FormatSeconds(ToSeconds(setup_.suite.startup_timeout()))
          : process_->ending();
  mailbox_.ReportError(v1::ERROR_KIND_SETUP, "the runner " + end + " before it was ready", output);
  return false;
}

PytestController::Heard PytestController::AwaitExit(double limit, std::string& summary_path) {
  process_->HangUp();
  const double deadline = MonotonicSeconds() + limit;
  while (true) {
    const Heard heard = process_->Listen(deadline);
    if (heard != Heard::kEvent && heard != Heard::kDoorbell) return heard;
    const LineEvent& event = process_->event();
    if (heard == Heard::kEvent && event.kind == Kind::kSession) summary_path = event.path;
  }
}

absl::Status PytestController::SumUp(const v1::Order::SumUp& order) {
  SessionPart& session = *setup_.session;
  for (const v1::Journal& journal : order.journals()) {
    if (const absl::Status status = session.FetchJournal(journal); !status.ok()) {
      return absl::UnavailableError("cannot fetch pytest's reports: " + Message(status));
    }
  }
  session.BeginEnd();
  process_->TakeOutput();
  process_->Send(OutcomesCommand(order));
  process_->Send(FinishCommand(order.failed()));
  const double limit = ToSeconds(setup_.suite.timeout()) + ToSeconds(setup_.suite.exit_timeout());
  std::string summary_path;
  const Heard heard = AwaitExit(limit, summary_path);
  if (heard == Heard::kAborted || ReportIfKilled(heard)) return absl::OkStatus();
  if (heard == Heard::kTimedOut || !process_->ended_well()) {
    const std::string end = heard == Heard::kTimedOut ? "was stopped after " + FormatSeconds(limit)
                                                      : process_->ending();
    mailbox_.ReportError(v1::ERROR_KIND_EXIT, "pytest " + end + " as it ended its session",
                         process_->TakeOutput());
  }
  session.ReportEnd(summary_path);
  return absl::OkStatus();
}

absl::StatusOr<bool> PytestController::Obey() {
  ASSIGN_OR_RETURN(const std::string files, setup_.session->ShareFiles());
  while (!mailbox_.closing()) {
    while (const std::optional<v1::Order::Prepare> prepare = mailbox_.TakePrepare()) {
      process_->Send(PrepareCommand(*prepare));
    }
    if (const std::optional<v1::Order::SumUp> order = mailbox_.TakeSumUp()) {
      RETURN_IF_ERROR(SumUp(*order));
      return true;
    }
    const Heard heard = process_->Listen(kNever);
    if (heard == Heard::kDoorbell) continue;
    if (heard == Heard::kAborted || ReportIfKilled(heard)) return true;
    if (heard != Heard::kEvent) {
      mailbox_.ReportError(
          v1::ERROR_KIND_EXIT,
          "pytest's controller " + process_->ending() + " before the tests were over",
          process_->TakeOutput());
      return false;
    }
    const LineEvent& event = process_->event();
    if (uint64_t slot = 0; event.kind == Kind::kInput && absl::SimpleAtoi(event.id, &slot)) {
      if (event.attempt.message().size() > kMaxInputBytes) {
        return Invalid("its plugins give a workerinput of over ", kMaxInputBytes >> 20, " MiB");
      }
      v1::Report report;
      report.mutable_input()->set_slot(slot);
      report.mutable_input()->set_json(event.attempt.message());
      report.mutable_input()->set_files(files);
      report.mutable_input()->mutable_facts()->insert(event.facts.begin(), event.facts.end());
      report.mutable_input()->set_obstacle(event.obstacle);
      mailbox_.Report(std::move(report));
    }
  }
  std::string unused;
  AwaitExit(ToSeconds(setup_.suite.exit_timeout()), unused);
  return true;
}

absl::StatusOr<bool> PytestController::Serve() {
  RETURN_IF_ERROR(InstallPytestPlugin(setup_));
  if (setup_.suite.reuse()) setup_.command.environment["MUSTER_REUSE"] = "1";
  std::optional<Port> port;
  if (setup_.suite.ranks() > 0) {
    // A conftest.py may read torchrun's variables, or make a process group, as it is loaded.
    ASSIGN_OR_RETURN(port, Port::Claim());
    for (const auto& [name, value] : TorchrunVariables(0, 1, *port)) {
      setup_.command.environment[name] = value;
    }
  }
  setup_.session->BeginStartup();
  ASSIGN_OR_RETURN(process_, LineProcess::Start(setup_.command, mailbox_, SIGINT));
  if (const Heard heard = AwaitStart(); heard != Heard::kEvent) return ReportFailedStart(heard);
  const LineEvent& event = process_->event();
  v1::Report report;
  if (event.kind == Kind::kOneProcess) {
    report.set_one_process(ToUtf8(mailbox_.Shorten(event.attempt.message(), kMaxMessageBytes)));
    mailbox_.Report(std::move(report));
    return true;
  }
  setup_.session->EndStartup(event.seeds, /*updates_tree=*/false);
  report.mutable_ready()->mutable_seeds()->insert(event.seeds.begin(), event.seeds.end());
  mailbox_.Report(std::move(report));
  return Obey();
}

}  // namespace muster
