#include "worker/runners/line/line_runner.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/outcomes.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/gpu_fault.h"
#include "worker/runners/pytest/plugin.h"
#include "worker/runners/pytest/session_part.h"
#include "worker/runners/pytest/shared_parent.h"
#include "worker/runners/ranks/rank_group.h"
#include "worker/runners/ranks/rank_results.h"

namespace muster {
namespace {

using Kind = LineEvent::Kind;

constexpr double kNever = std::numeric_limits<double>::infinity();
// For a runner that is still starting when it is no longer needed.
constexpr double kUnneededSeconds = 5;
// A runner with so many offers of tests this quick does not need the worker for a while.
constexpr double kQuickSeconds = 0.004;
constexpr size_t kPlentyOfOffers = 24;
constexpr int kMaxBarrenProcesses = 3;

// It also makes the worker send the slot's results at once.
void ReportWaiting(const Mailbox& mailbox) {
  v1::Report report;
  report.mutable_waiting();
  mailbox.Report(std::move(report));
}

}  // namespace

LineRunner::LineRunner(RunnerSetup setup, Mailbox& mailbox, int abort_signal)
    : setup_(std::move(setup)), mailbox_(mailbox), abort_signal_(abort_signal) {
  setup_.command.environment["MUSTER_LEAVE_OUT"] = setup_.scratch + "/leave-out";
}

std::string LineRunner::DescribeEnd(Heard heard, double limit) const {
  return heard == Heard::kTimedOut ? "was stopped after " + FormatSeconds(limit)
                                   : process_->ending();
}

void LineRunner::ReportError(v1::ErrorKind kind, const std::string& message,
                             const std::string& output, const std::string& path) const {
  const std::optional<uint32_t> rank = process_->rank();
  mailbox_.ReportError(kind, rank ? RankLabel({*rank}) + message : message, output, path);
}

void LineRunner::ForgetProcess(bool ended_well) {
  process_.reset();
  if (setup_.recorder != nullptr) setup_.recorder->End(ended_well);
}

void LineRunner::Fail(v1::ErrorKind kind, Heard heard, const std::string& doing,
                      const std::string& path, std::string output) {
  if (heard != Heard::kAborted) {
    const double limit = ToSeconds(kind == v1::ERROR_KIND_EXIT ? setup_.suite.exit_timeout()
                                                               : setup_.suite.startup_timeout());
    ReportError(kind,
                absl::StrCat(path.empty() ? "" : path + ": ", "the runner ",
                             DescribeEnd(heard, limit), " ", doing),
                output.append(process_->TakeOutput()), path);
  }
  ForgetProcess();
}

bool LineRunner::GiveInput() {
  const std::optional<v1::NodeInput> input = mailbox_.input();
  if (!input) return false;
  if (setup_.recorder != nullptr) setup_.recorder->Join(*input);
  const absl::Status adopted = setup_.session->AdoptFiles(input->files());
  if (adopted.ok()) {
    process_->Send(InputCommand(*input));
  } else if (!mailbox_.closing()) {
    mailbox_.ReportError(
        v1::ERROR_KIND_FLEET,
        "cannot fetch the files that pytest made as it started: " + Message(adopted));
  }
  return true;
}

bool LineRunner::ReportUsageError(Heard heard, const std::string& output) {
  if (setup_.session == nullptr || heard != Heard::kEnded || process_->has_reported_error()) {
    return false;
  }
  const std::optional<std::string> usage = PytestUsageError(process_->exit(), output);
  if (usage) mailbox_.ReportUsageError(*usage);
  return usage.has_value();
}

LineRunner::Heard LineRunner::AwaitReady(std::string& file) {
  const double limit = ToSeconds(setup_.suite.startup_timeout());
  double deadline = MonotonicSeconds() + limit;
  bool hung_up = false, joining = false;
  while (true) {
    if (joining && !hung_up && GiveInput()) {
      joining = false;
      deadline = MonotonicSeconds() + limit;
    }
    if (mailbox_.closing() && !std::exchange(hung_up, true)) {
      process_->HangUp();
      deadline = std::min(deadline, MonotonicSeconds() + kUnneededSeconds);
    }
    const Heard heard = process_->Listen(deadline);
    if (heard == Heard::kDoorbell) continue;
    if (heard != Heard::kEvent) return heard;
    LineEvent& event = process_->event();
    if (event.kind == Kind::kReady) {
      rerun_ = std::move(event.rerun);
      versions_ = std::move(event.versions);
      takes_offers_ = event.takes_offers;
      if (setup_.session != nullptr) setup_.session->EndStartup(event.seeds, event.updates_tree);
      return heard;
    }
    if (event.kind == Kind::kJoin && setup_.session != nullptr) {
      joining = true;
      if (!hung_up) deadline = kNever;  // The controller has a limit of its own.
      continue;
    }
    if (event.kind != Kind::kCollecting) {
      process_->Reject("\"ready\" must come first");
      continue;
    }
    file = event.path;
    if (!hung_up) deadline = MonotonicSeconds() + limit;
  }
}

absl::StatusOr<std::unique_ptr<LinePeer>> LineRunner::Launch(Command command) {
  if (const uint32_t ranks = setup_.suite.ranks(); ranks > 0) {
    return RankGroup::Start(command, ranks, mailbox_, abort_signal_);
  }
  return LineProcess::Start(std::move(command), mailbox_, abort_signal_);
}

bool LineRunner::PrepareParent() {
  while (true) {
    if (fork_server_ == nullptr || !fork_server_->IsAlive()) {
      fork_server_.reset();
      if (setup_.recorder != nullptr) setup_.recorder->BeginParent();
      fork_server_ = ForkServer::Start(setup_.command, setup_.suite, mailbox_);
    }
    if (fork_server_ == nullptr) return false;
    if (!preloads_more_ || fork_server_->PreloadWanted(setup_.scratch, setup_.suite, mailbox_)) {
      return true;
    }
    fork_server_.reset();
    if (mailbox_.closing()) return false;
    preloads_more_ = false;
    mailbox_.ReportWarning(
        "each test file imports its packages itself, since they do not survive a fork; name those "
        "that do in `preload`");
  }
}

bool LineRunner::StartProcess(bool reports_failure) {
  while (!mailbox_.closing()) {
    const std::set<std::string> left_out = mailbox_.left_out();
    Command command = setup_.command;
    const absl::Status written =
        WriteFile(command.environment["MUSTER_LEAVE_OUT"], nlohmann::json(left_out).dump());
    std::optional<SharedParent::Legacy> legacy;
    SharedParent* const parent = std::exchange(setup_.shared_parent, nullptr);
    if (parent != nullptr && written.ok() && left_out.empty()) {
      legacy = parent->Adopt(command, setup_, mailbox_);
      if (mailbox_.closing()) break;
      if (!legacy) continue;  // Meanwhile, other slots may have found files to leave out.
    }
    if (!legacy && written.ok() && (setup_.forks || !setup_.suite.preload().empty())) {
      if (!PrepareParent()) return false;
      fork_server_->Adopt(command);
    }
    if (setup_.session != nullptr) setup_.session->BeginStartup();
    if (setup_.recorder != nullptr) setup_.recorder->Begin();
    auto process = written.ok() ? Launch(std::move(command)) : written;
    if (!process.ok() && legacy) continue;
    if (!process.ok()) {
      mailbox_.ReportError(ErrorKindOf(process.status()), Message(process.status()));
      return false;
    }
    process_ = *std::move(process);
    forked_from_ = legacy ? parent : nullptr;
    if (legacy) process_->Send(legacy->first_command);

    std::string file;
    const Heard heard = AwaitReady(file);
    if (heard == Heard::kEvent) {
      process_->TakeOutput();  // That of start-up belongs to no test.
      return true;
    }
    if (mailbox_.closing() || !reports_failure) break;
    const std::string output = (legacy ? legacy->output : "") + process_->TakeOutput();
    if (ReportUsageError(heard, output)) break;
    if (file.empty() || left_out.contains(file)) {
      Fail(v1::ERROR_KIND_SETUP, heard, "before it was ready", "", output);
      return false;
    }
    Fail(v1::ERROR_KIND_COLLECTION, heard, "while it collected this file", file, output);
    mailbox_.LeaveOut(file);
  }
  ForgetProcess();
  return false;
}

bool LineRunner::IsFresh() const {
  return !has_run_tests() && (forked_from_ == nullptr || !forked_from_->has_served_several());
}

bool LineRunner::List() {
  if (process_ == nullptr && !Start()) return false;
  std::optional<v1::Report::Listing> listing = AskForList();
  if (!listing) return false;
  mailbox_.ReportListing(*std::move(listing));
  return true;
}

std::optional<v1::Report::Listing> LineRunner::AskForList() {
  // A process that became ready as its slot was closed has been told to exit.
  if (mailbox_.closing()) {
    StopProcess();
    return std::nullopt;
  }
  process_->Send(ListCommand());
  const double deadline = MonotonicSeconds() + ToSeconds(setup_.suite.startup_timeout());
  v1::Report::Listing listing;
  while (true) {
    const Heard heard = process_->Listen(deadline);
    if (heard == Heard::kDoorbell) continue;
    if (heard != Heard::kEvent) {
      Fail(v1::ERROR_KIND_COLLECTION, heard, "while it listed its tests");
      return std::nullopt;
    }
    LineEvent& event = process_->event();
    if (event.kind == Kind::kListed) {
      listing.MergeFrom(event.listed);
      return listing;
    }
    if (event.kind != Kind::kTest) {
      process_->Reject("only \"test\" and \"listed\" answer \"list\"");
    } else if (static_cast<size_t>(listing.tests_size()) == kMaxTestsInLeg) {
      process_->Reject(absl::StrCat("it has more than ", kMaxTestsInLeg, " tests"));
    } else {
      *listing.add_tests() = std::move(event.test);
    }
  }
}

void LineRunner::AnswerNext(Turn& turn) {
  mailbox_.CancelOffers();  // It found none, so any that there are came too late.
  turn.next = mailbox_.Start(/*fresh_process=*/false);
  turn.last = !turn.next && (mailbox_.closing() || mailbox_.HasOnlyFreshTests());
  if (turn.next || turn.last) {
    process_->Send(NextCommand(turn.next ? std::optional(turn.next->id) : std::nullopt));
    // The wait was not the test's.
    const double waited = MonotonicSeconds() - *std::exchange(turn.asked_at, std::nullopt);
    turn.began += waited;
    turn.deadline += waited;
  } else if (!std::exchange(turn.reported_waiting, true)) {
    ReportWaiting(mailbox_);
  }
}

LineRunner::Heard LineRunner::AwaitResult(Turn& turn) {
  const auto start_clock = [&] {
    turn.began = MonotonicSeconds();
    turn.deadline = turn.began + ToSeconds(setup_.suite.timeout());
  };
  start_clock();
  while (true) {
    if (turn.asked_at) AnswerNext(turn);
    const size_t offers = takes_offers_ && !turn.asked_at ? mailbox_.Offer() : 0;
    const Heard heard = process_->Listen(turn.asked_at ? kNever : turn.deadline,
                                         last_test_was_quick_ && offers >= kPlentyOfOffers);
    if (heard == Heard::kDoorbell) continue;
    if (heard != Heard::kEvent) return heard;
    LineEvent& event = process_->event();
    if (event.kind == Kind::kNext) {
      if (turn.next || turn.last) {
        process_->Reject("it sent \"next\" twice in one test");
      } else if (event.id.empty()) {
        turn.asked_at = MonotonicSeconds();
      } else {
        turn.next = mailbox_.Claim(event.id);
        if (!turn.next) process_->Reject("it took a test that was not on offer");
      }
    } else if (event.id != turn.test.id) {
      process_->Reject("it spoke of something other than the test that it was given");
    } else if (event.kind == Kind::kStarted) {
      const bool was_shared = !turn.shared_work.empty();
      turn.shared_work = event.attempt.message();
      turn.select = std::move(event.select);
      if (turn.started || !turn.shared_work.empty()) continue;
      turn.started = true;
      if (was_shared) start_clock();  // That was earlier tests' work.
    } else {
      return heard;
    }
  }
}

void LineRunner::TakeBack(const Turn& turn) {
  mailbox_.CancelOffers();
  if (turn.next) mailbox_.PutBack({*turn.next});
}

void LineRunner::Report(const Turn& turn, v1::Attempt attempt, std::optional<bool> probed) {
  // If the runner has gone on, its output may already be a later test's last words.
  const bool gone_on = turn.next && attempt.outcome() == v1::OUTCOME_PASSED;
  if (!gone_on) attempt.mutable_output()->append(process_->TakeOutput());
  last_test_failed_ = IsFailure(attempt.outcome());
  last_test_was_quick_ = gone_on && attempt.seconds() < kQuickSeconds;
  if (attempt.outcome() != v1::OUTCOME_PASSED && attempt.outcome() != v1::OUTCOME_SKIPPED &&
      !rerun_.empty()) {
    attempt.set_rerun(absl::StrCat(setup_.rerun_prefix, ShellJoin(rerun_), " ",
                                   ShellQuote(turn.select.empty() ? turn.test.id : turn.select)));
  }
  if (attempt.has_rank()) attempt.mutable_message()->insert(0, RankLabel({attempt.rank()}));
  if (setup_.session != nullptr && (EndedItsProcess(attempt.outcome()) || attempt.has_rank())) {
    setup_.session->NoteLoss(turn.test.id, attempt);
  }
  process_->record().Report(turn.test, std::move(attempt), probed);
  barren_processes_ = 0;
}

void LineRunner::ReportInterruption(const Turn& turn) {
  Report(turn, Interruption(MonotonicSeconds() - turn.began), /*probed=*/false);
  ForgetProcess();
}

bool LineRunner::ReportLoss(const Turn& turn, Heard heard) {
  if (heard == Heard::kAborted && mailbox_.close_order().cancelled()) {
    ReportInterruption(turn);
    return true;
  }
  const std::string end =
      heard == Heard::kAborted ? "" : DescribeEnd(heard, ToSeconds(setup_.suite.timeout()));
  const bool shared = heard != Heard::kAborted && !turn.shared_work.empty();
  v1::Attempt attempt;
  if (shared) {
    // No retry of the test, and no rule for it, may excuse this.
    attempt.set_output(process_->TakeOutput());
    ReportError(v1::ERROR_KIND_EXIT,
                absl::StrCat("the runner ", end, " while it ", turn.shared_work), attempt.output());
  }
  // A process that breaks down before its first test is no better for any other.
  const bool blameless = !turn.started && (shared || heard != Heard::kTimedOut);
  if (heard == Heard::kAborted || blameless) {
    mailbox_.PutBack({turn.test});
    if (!shared) Fail(v1::ERROR_KIND_EXIT, heard, "before it started the test that it was given");
    ForgetProcess();
    return ++barren_processes_ < kMaxBarrenProcesses;
  }
  attempt.set_outcome(heard == Heard::kTimedOut ? v1::OUTCOME_TIMED_OUT : v1::OUTCOME_CRASHED);
  attempt.set_seconds(std::min(MonotonicSeconds(), turn.deadline) - turn.began);
  attempt.set_message("its process " + end);
  if (const std::optional<uint32_t> rank = process_->rank()) attempt.set_rank(*rank);
  Report(turn, std::move(attempt));
  ForgetProcess();
  return true;
}

bool LineRunner::RunTests() {
  if (!IsFresh() && mailbox_.HasOnlyFreshTests()) StopProcess();
  return (has_process() || Start()) && RunInProcess();
}

bool LineRunner::RunInProcess() {
  std::optional<LeasedTest> test = mailbox_.Start(IsFresh());
  if (!test) return true;
  // First, or a quick test would find none when it ends.
  if (takes_offers_) mailbox_.Offer();
  if (test->fresh_seeds && setup_.session != nullptr) process_->Send(ReseedCommand());
  process_->Send(RunCommand(test->id));
  while (test) {
    Turn turn{*std::move(test)};
    const Heard heard = AwaitResult(turn);
    if (heard != Heard::kEvent) {
      TakeBack(turn);
      return ReportLoss(turn, heard);
    }
    LineEvent& result = process_->event();
    const bool passed = result.attempt.outcome() == v1::OUTCOME_PASSED;
    if (passed && result.gpu_fault.value_or(false)) {
      result.attempt.set_outcome(v1::OUTCOME_FAILED);
      result.attempt.set_message("it passed, but left a sticky GPU error");
    }
    if (!result.has_seconds) result.attempt.set_seconds(MonotonicSeconds() - turn.began);
    Report(turn, std::move(result.attempt), result.gpu_fault);

    if (process_->record().spent() || turn.last) {
      TakeBack(turn);
      StopProcess();
      return true;
    }
    test = std::move(turn.next);
    if (test && !passed) process_->Send(RunCommand(test->id));
  }
  mailbox_.CancelOffers();
  if (takes_offers_ && !mailbox_.HasTests()) ReportWaiting(mailbox_);
  return true;
}

void LineRunner::Idle() {
  if (process_ == nullptr) return mailbox_.AwaitDelivery();
  Heard heard = process_->Listen(kNever);
  if (heard == Heard::kDoorbell) return;
  if (heard == Heard::kEvent) {
    process_->Reject("it spoke out of turn");
    heard = Heard::kEnded;
  }
  Fail(v1::ERROR_KIND_EXIT, heard, "while it waited for a test");
}

void LineRunner::StopProcess(bool ends_session) {
  if (process_ == nullptr) return;
  if (ends_session) {
    setup_.session->BeginEnd();
    process_->Send(FinishCommand(mailbox_.close_order().failed()));
  }
  process_->HangUp();
  const bool poisoned = process_->record().poisoned();
  // Then the fault has been reported with its test, and may well spoil the exit too.
  const bool fault_reported = poisoned && last_test_failed_;
  const double exit_limit = ToSeconds(setup_.suite.exit_timeout());
  double limit = fault_reported ? std::min(exit_limit, kUnneededSeconds) : exit_limit;
  double deadline = MonotonicSeconds() + limit;
  std::string shared_work, summary_path;
  Heard heard = Heard::kDoorbell;
  while (heard == Heard::kDoorbell || heard == Heard::kEvent) {
    heard = process_->Listen(deadline);
    if (heard != Heard::kEvent || fault_reported) continue;
    const LineEvent& event = process_->event();
    if (event.kind == Kind::kStarted && !(shared_work.empty() && event.attempt.message().empty())) {
      // A teardown has as long as it would have had within a test.
      shared_work = event.attempt.message();
      limit = shared_work.empty() ? exit_limit : ToSeconds(setup_.suite.timeout());
      deadline = MonotonicSeconds() + limit;
    } else if (event.kind == Kind::kSession && ends_session) {
      summary_path = event.path;
    } else {
      process_->Reject("it went on talking; does the command start more than one test session?");
    }
  }
  if (heard == Heard::kEnded) process_->record().ReportLeaks(process_->exit());
  if (heard != Heard::kAborted && !(heard == Heard::kEnded && process_->ended_well())) {
    const std::string output = process_->TakeOutput();
    const std::string end = "the runner " + DescribeEnd(heard, limit);
    if (!fault_reported || (heard == Heard::kEnded && !MentionsStickyGpuError(output))) {
      ReportError(v1::ERROR_KIND_EXIT,
                  end + (shared_work.empty() ? " after its last test" : " while it " + shared_work),
                  output);
    } else if (heard == Heard::kTimedOut) {
      mailbox_.ReportWarning(end + ", as it did not exit after a sticky GPU error");
    }
  }
  ForgetProcess(heard == Heard::kEnded && process_->ended_well());
  if (heard != Heard::kAborted && !summary_path.empty()) setup_.session->ReportEnd(summary_path);
}

void LineRunner::Stop() {
  StopProcess(mailbox_.close_order().last() && setup_.session != nullptr &&
              setup_.session->IsWhole());
  if (fork_server_ != nullptr && fork_server_->IsAlive()) {
    fork_server_->Stop(setup_.suite, mailbox_);
  }
}

}  // namespace muster
