#include "worker/runners/gtest/gtest_runner.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/duration.h"
#include "common/base/status.h"
#include "worker/process/process.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/gtest/gtest_stream.h"
#include "worker/runners/gtest/sanitizers.h"
#include "worker/runners/script.h"

namespace muster {
namespace {

// Results wait about this long for a check that no forked child gave them.
constexpr double kHoldSeconds = 0.025;

double LimitOf(GtestBatch::Phase phase, const v1::Suite& suite) {
  return ToSeconds(phase == GtestBatch::Phase::kInTest         ? suite.timeout()
                   : phase == GtestBatch::Phase::kProgramEnded ? suite.exit_timeout()
                                                               : suite.startup_timeout());
}

}  // namespace

bool GtestRunner::Start() {
  const std::string list = setup_.scratch + "/list.xml";
  Command command = command_.command;
  command.arguments.insert(command.arguments.end(),
                           {"--gtest_list_tests", "--gtest_output=xml:" + list});
  const auto finished = RunToEnd(std::move(command), ToSeconds(setup_.suite.startup_timeout()),
                                 mailbox_, StopOn::kClose);
  if (mailbox_.closing()) return false;
  if (!finished.ok()) {
    mailbox_.ReportError(ErrorKindOf(finished.status()), Message(finished.status()));
    return false;
  }
  auto listing = finished->Succeeded() ? ReadGtestListing(list, command_.run_disabled)
                                       : Invalid(finished->Describe());
  if (!listing.ok()) {
    mailbox_.ReportError(v1::ERROR_KIND_COLLECTION,
                         "asked to list its tests, the program " + Message(listing.status()),
                         finished->output);
    return false;
  }
  listing_ = *std::move(listing);
  return true;
}

bool GtestRunner::List() {
  for (const std::string& warning : command_.warnings) mailbox_.ReportWarning(warning);
  listing_.set_max_failures(command_.fail_fast ? 1 : 0);
  listing_.set_junit_path(command_.junit_path);
  mailbox_.ReportListing(listing_);
  return true;
}

absl::StatusOr<GtestBatch::Remainder> GtestRunner::RunProcess(const std::vector<LeasedTest>& tests,
                                                              Mailbox& results) {
  GtestStream stream;
  RETURN_IF_ERROR(stream.Open());
  if (setup_.recorder != nullptr) setup_.recorder->ExpectPort(stream.port());
  const std::string report = setup_.scratch + "/report.xml";
  unlink(report.c_str());
  Command command = command_.command;
  command.arguments.insert(
      command.arguments.end(),
      {GtestFilter(tests), "--gtest_repeat=1", "--gtest_color=no", "--gtest_output=xml:" + report,
       absl::StrCat("--gtest_stream_result_to=127.0.0.1:", stream.port())});
  GtestBatch batch(
      tests,
      setup_.rerun_prefix + ShellJoin(command_.command.arguments) + " --gtest_filter=", results);
  ASSIGN_OR_RETURN(
      const auto process,
      Process::Start(std::move(command), [&](std::string_view bytes) { batch.OnOutput(bytes); }));

  GtestBatch::Ending ending{.read_skips = [&] { return ReadGtestSkips(report); },
                            .reports_failure =
                                [&](const std::string& output) {
                                  return ReportsFailureAtExit(output, command_.command.environment);
                                }};
  absl::Status listening;
  double phase_began = MonotonicSeconds(), release_at = phase_began + kHoldSeconds;
  while (!batch.spent() && !mailbox_.aborted()) {
    const double limit = LimitOf(batch.phase(), setup_.suite), deadline = phase_began + limit;
    const size_t held = batch.held();
    pollfd fds[] = {
        {mailbox_.doorbell(), POLLIN}, {stream.listener(), POLLIN}, {stream.connection(), POLLIN}};
    const bool wakes_early = held > 0 && release_at < deadline;
    const bool in_time = process->Wait(fds, wakes_early ? release_at : deadline) || wakes_early;
    if (fds[0].revents != 0) mailbox_.Acknowledge();
    // Before the stream is read, which then holds all that was said by a child that has gone.
    const bool due = held > 0 && MonotonicSeconds() >= release_at;
    const bool unforked = due && process->CountForks() == 0;
    const absl::StatusOr<GtestStream::Events> events = stream.Read();
    listening = events.status();
    if (!listening.ok()) break;
    process->DrainOutput();
    const double now = MonotonicSeconds();
    for (const std::string& line : events->lines) {
      batch.OnStreamLine(line, now);
      if (!line.starts_with("event=TestPartResult")) phase_began = now;
    }
    if (due) release_at = now + kHoldSeconds;
    if (stream.ended()) {
      batch.Release(batch.held());
    } else if (unforked && events->drained && batch.phase() != GtestBatch::Phase::kProgramEnded) {
      batch.Release(held);
    }
    if (!in_time && phase_began != now) {
      ending.timed_out_after = limit;
      break;
    }
    if (!process->exit() || events->heard) continue;
    // TCP may deliver the last events after the process has gone.
    pollfd last = {stream.connection(), POLLIN};
    if (last.fd < 0 || poll(&last, 1, 1000) <= 0) break;
  }
  ending.interrupted = mailbox_.aborted() || !listening.ok();
  process->Terminate(batch.spent() ? SIGKILL : SIGTERM);
  ending.exit = *process->exit();
  GtestBatch::Remainder remainder = batch.Finish(ending, MonotonicSeconds());
  if ((ending.interrupted || mailbox_.faulted()) && !remainder.unconfirmed.empty()) {
    mailbox_.MarkCutShort();
    remainder.unconfirmed.clear();
  }
  RETURN_IF_ERROR(listening);
  return remainder;
}

absl::Status GtestRunner::ConfirmExit(std::vector<LeasedTest> tests) {
  std::map<uint32_t, std::string> ids;
  for (const LeasedTest& test : tests) ids[test.number] = test.id;
  bool failed = false;
  // Results were reported the first time. Only errors count now.
  const auto take = [&](const v1::Report& report) {
    const v1::Outcome outcome = report.result().attempt().outcome();
    if (report.has_result() && outcome != v1::OUTCOME_PASSED && outcome != v1::OUTCOME_SKIPPED) {
      mailbox_.ReportWarning(ids[report.result().test()] +
                             " failed when it was run again to check the program's exit, and was "
                             "left out of that check");
    } else if (report.has_error() && !std::exchange(failed, true)) {
      mailbox_.ReportError(v1::ERROR_KIND_EXIT,
                           "run again without its failed tests, the program still fails: " +
                               report.error().message(),
                           report.error().output());
    }
  };
  // Each round is without those that failed in the last.
  while (!tests.empty() && !failed) {
    Mailbox results(0, take, mailbox_.secrets());
    absl::StatusOr<GtestBatch::Remainder> remainder = RunProcess(tests, results);
    if (!remainder.ok() || mailbox_.aborted()) {
      mailbox_.MarkCutShort();
      return remainder.status();
    }
    tests = results.TakeBatch();
    tests.insert(tests.begin(), remainder->unconfirmed.begin(), remainder->unconfirmed.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> GtestRunner::RunBatch(const std::vector<LeasedTest>& tests) {
  if (setup_.recorder != nullptr) setup_.recorder->Begin();
  ASSIGN_OR_RETURN(GtestBatch::Remainder remainder, RunProcess(tests, mailbox_));
  if (remainder.died && !remainder.unconfirmed.empty()) {
    // No exit code was lost, unless something would have checked the tests at the exit.
    if (!checks_at_exit_) checks_at_exit_ = MayCheckAtExit(command_.command);
    if (!*checks_at_exit_) remainder.unconfirmed.clear();
  }
  RETURN_IF_ERROR(ConfirmExit(std::move(remainder.unconfirmed)));
  if (setup_.recorder != nullptr) {
    setup_.recorder->End(!remainder.died && !remainder.forked && !mailbox_.cut_short());
  }
  if (!remainder.forked || mailbox_.closing()) return remainder.progressed;
  return RunBatch({*remainder.forked});
}

bool GtestRunner::RunTests() {
  std::vector<LeasedTest> tests = mailbox_.TakeBatch();
  const auto end = tests.begin() + CountFitting(tests);
  mailbox_.PutBack({end, tests.end()});
  tests.erase(end, tests.end());
  const absl::StatusOr<bool> progressed = RunBatch(tests);
  if (!progressed.ok()) {
    mailbox_.ReportError(ErrorKindOf(progressed.status()), Message(progressed.status()));
  }
  return progressed.value_or(false);
}

}  // namespace muster
