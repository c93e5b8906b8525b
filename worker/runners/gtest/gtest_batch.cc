#include "worker/runners/gtest/gtest_batch.h"

#include <sys/wait.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/duration.h"
#include "common/model/outcomes.h"
#include "worker/runners/gtest/gtest_command.h"

namespace muster {
namespace {

// A line is like "event=TestEnd&passed=1&elapsed_time=3ms". A name comes last, and is not escaped.
std::map<std::string, std::string> ParseFields(std::string_view line) {
  const absl::string_view text(line.data(), line.size());
  const bool named =
      line.starts_with("event=TestStart&") || line.starts_with("event=TestCaseStart&");
  std::map<std::string, std::string> fields;
  for (absl::string_view field : absl::StrSplit(text, absl::MaxSplits('&', named ? 1 : 3))) {
    fields.insert(
        std::pair<std::string, std::string>(absl::StrSplit(field, absl::MaxSplits('=', 1))));
  }
  return fields;
}

std::string Unescape(const std::string& text) {
  return absl::StrReplaceAll(text, {{"%25", "%"}, {"%3D", "="}, {"%26", "&"}, {"%0A", "\n"}});
}

std::string TakeMessages(ClippedBuffer& messages) {
  return std::string(absl::StripTrailingAsciiWhitespace(messages.Take()));
}

bool MatchesPattern(const std::string& pattern, const std::string& id) {
  return std::ranges::equal(pattern, id,
                            [](char wanted, char c) { return wanted == '?' || wanted == c; });
}

}  // namespace

GtestBatch::GtestBatch(std::vector<LeasedTest> tests, std::string rerun, Mailbox& mailbox)
    : rerun_(std::move(rerun)), mailbox_(mailbox), record_(mailbox) {
  for (LeasedTest& test : tests) tests_.push_back({std::move(test)});
  for (Test& test : tests_) {
    by_id_[test.leased.id] = &test;
    output_.Expect(PrintedId(test));
  }
}

GtestBatch::Phase GtestBatch::phase() const {
  return in_test_ ? Phase::kInTest : program_passed_ ? Phase::kProgramEnded : Phase::kOutsideTests;
}

void GtestBatch::Report(Test& test, v1::Outcome outcome, const std::string& message) {
  v1::Attempt attempt;
  attempt.set_outcome(outcome);
  attempt.set_seconds(test.seconds);
  attempt.set_message(ToUtf8(message));
  attempt.set_output(std::move(test.output.text));
  if (outcome != v1::OUTCOME_PASSED && outcome != v1::OUTCOME_SKIPPED) {
    attempt.set_rerun(rerun_ + ShellQuote(test.leased.id));
    any_failed_ |= outcome == v1::OUTCOME_FAILED;
  }
  test.reported = outcome;
  record_.Report(test.leased, std::move(attempt));
}

void GtestBatch::ReportError(v1::ErrorKind kind, const std::string& message,
                             const std::string& output) {
  any_error_ = true;
  mailbox_.ReportError(kind, message, output);
}

void GtestBatch::HoldEnded() {
  if (ended_ == nullptr) return;
  Test& test = *std::exchange(ended_, nullptr);
  test.output = output_.Take(PrintedId(test));
  suite_has_failed_test_ |= !test.passed && test.output.status != GtestOutput::Status::kSkipped;
  held_.push_back(&test);
}

void GtestBatch::Release(size_t count) {
  for (count = std::min(count, held()); count > 0 && !record_.spent(); --count) {
    Test& test = *held_.front();
    held_.pop_front();
    if (test.passed) {
      Report(test, v1::OUTCOME_PASSED, "");
    } else if (test.output.status == GtestOutput::Status::kNone) {
      undecided_.push_back(&test);
    } else {
      const bool skipped = test.output.status == GtestOutput::Status::kSkipped;
      Report(test, skipped ? v1::OUTCOME_SKIPPED : v1::OUTCOME_FAILED, TakeMessages(test.messages));
    }
  }
}

GtestBatch::Test* GtestBatch::FindRestarted(const std::string& name) {
  Test* found = nullptr;
  for (Test* test = latest_; test != nullptr; test = test->previous) {
    // The earliest that is in doubt, or else the latest.
    const bool in_doubt = test->previous != nullptr && !test->previous->reported;
    if (test->leased.id.ends_with("." + name) && (found == nullptr || in_doubt)) found = test;
  }
  return found;
}

void GtestBatch::OnTestStart(const std::string& name, double now) {
  two_voices_ |= in_test_;
  in_test_ = suite_began_tests_ = true;
  running_ = nullptr;
  if (repeating_) return;
  const std::string id = ToUtf8(suite_) + "." + name;
  const auto found = by_id_.find(id);
  Test* again = found != by_id_.end() && found->second->started ? found->second : nullptr;
  // The other process may have gone on to another suite, or to none.
  if (again == nullptr && (two_voices_ || suite_.empty())) again = FindRestarted(name);
  if (again != nullptr) {
    // Both processes go on in the same order, so the first test to start twice follows the fork.
    two_voices_ = true;
    if (tests_.size() > 1) forked_ = again->previous != nullptr ? again->previous : again;
    return;
  }
  if (found == by_id_.end()) {
    const auto selects = [&](const Test& test) {
      return MatchesPattern(GtestPattern(test.leased.id), id);
    };
    if (!two_voices_ && std::ranges::none_of(tests_, selects)) intruder_ = id;
    return;
  }
  Test& test = *found->second;
  test.started = true;
  test.previous = std::exchange(latest_, &test);
  test.began = now;
  running_ = &test;
  mailbox_.ReportStarted(test.leased);
}

void GtestBatch::OnTestPart(Fields& fields) {
  const std::string message(
      absl::StripAsciiWhitespace(Masked(mailbox_.secrets(), Unescape(fields["message"]))));
  spoke_outside_ |= !in_test_;
  if (in_test_ ? running_ == nullptr : message.starts_with("Succeeded")) return;
  if (message.empty() || message == "Succeeded") return;
  // The stream does not tell a skip from a failure, but only a suite's set-up can skip and go on.
  failed_outside_ |= !in_test_ && (suite_.empty() || suite_began_tests_);
  ClippedBuffer& messages = in_test_ ? running_->messages : outside_messages_;
  if (!fields["file"].empty()) {
    messages.Append(Masked(mailbox_.secrets(), Unescape(fields["file"])) + ":" + fields["line"] +
                    ": ");
  }
  messages.Append(message + "\n");
}

void GtestBatch::OnTestEnd(Fields& fields) {
  two_voices_ |= !std::exchange(in_test_, false);
  const bool passed = fields["passed"] == "1";
  ended_ = std::exchange(running_, nullptr);
  if (ended_ == nullptr) {
    if (two_voices_ && tests_.size() == 1) tests_[0].passed &= passed;
    return;
  }
  ended_->passed = passed;
  uint32_t milliseconds = 0;
  if (absl::SimpleAtoi(absl::StripSuffix(fields["elapsed_time"], "ms"), &milliseconds)) {
    ended_->seconds = milliseconds / 1000.0;
  }
}

void GtestBatch::OnStreamLine(std::string_view line, double now) {
  HoldEnded();
  if (spent()) return;
  Fields fields = ParseFields(line);
  const std::string& event = fields["event"];
  if (event == "TestCaseStart" || event == "TestCaseEnd") {
    failed_outside_ |= fields["passed"] == "0" && !suite_has_failed_test_ && !repeating_;
    suite_ = fields["name"];
    suite_began_tests_ = suite_has_failed_test_ = false;
  } else if (event == "TestStart") {
    OnTestStart(ToUtf8(fields["name"]), now);
  } else if (event == "TestPartResult") {
    OnTestPart(fields);
  } else if (event == "TestEnd") {
    OnTestEnd(fields);
  } else if (event == "TestIterationStart") {
    repeating_ = fields["iteration"] != "0";
  } else if (event == "TestProgramEnd") {
    two_voices_ |= program_passed_.has_value();
    program_passed_ = program_passed_.value_or(true) && fields["passed"] == "1";
  }
}

void GtestBatch::ReportRest(const std::string& id_prefix, v1::Outcome outcome,
                            const std::string& message) {
  for (Test& test : tests_) {
    if (!test.reported && test.leased.id.starts_with(id_prefix)) Report(test, outcome, message);
  }
}

std::optional<LeasedTest> GtestBatch::SettleFork() {
  two_voices_ = false;
  Test* const test = forked_ != nullptr ? forked_ : latest_;
  if (test == nullptr) return std::nullopt;
  const std::string cause =
      "a forked child went on running GoogleTest beside its parent; end it with _exit()";
  if (test->reported) {
    ReportError(v1::ERROR_KIND_EXIT, "in or after " + test->leased.id + ", " + cause,
                output_.TakeOutside());
  } else if (tests_.size() == 1) {
    // The second voice's words came after the test had ended for the first.
    mailbox_.ReportWarning("in " + test->leased.id + ", " + cause);
    test->messages.Append(outside_messages_.Take());
    test->output.text += output_.TakeOutside();
    if (program_passed_ != true) test->output.status = GtestOutput::Status::kFailed;
    forked_alone_ = true;
    return std::nullopt;
  }
  forked_ = test;
  held_.erase(test->reported ? held_.begin() : std::ranges::find(held_, test), held_.end());
  undecided_.clear();
  return test->reported ? std::nullopt : std::optional(test->leased);
}

bool GtestBatch::FailedOutside() const {
  if (forked_alone_ || !spoke_outside_ || program_passed_ == true) return false;
  if (program_passed_) return !any_failed_ || failed_outside_ || output_.failed_outside();
  return output_.failed_outside() || (failed_outside_ && latest_ != nullptr);
}

void GtestBatch::FinishProgram(const Ending& ending, const std::string& how) {
  const bool passed = *program_passed_;
  const std::string output = output_.TakeOutside();
  if (FailedOutside()) {
    ReportError(v1::ERROR_KIND_SETUP,
                "a failure outside any test: " + TakeMessages(outside_messages_), output);
    return ReportRest("", v1::OUTCOME_NOT_RUN, "set-up failed");
  }
  // GoogleTest's own code for failed tests is 1.
  const int status = ending.exit.wait_status;
  const bool explained = ending.exit.Succeeded()
                             ? passed || any_failed_
                             : any_failed_ && WIFEXITED(status) && WEXITSTATUS(status) == 1 &&
                                   !ending.reports_failure(output);
  if (!explained || ending.timed_out_after) {
    ReportError(v1::ERROR_KIND_EXIT,
                absl::StrCat("the runner ", how, " after its last test",
                             any_failed_ ? ", which its failed tests do not explain" : ""),
                output);
  }
  if (record_.tests_run() == tests_.size()) return;
  // A global environment that skips prevents every test.
  if (record_.tests_run() == 0 && passed && spoke_outside_) {
    return ReportRest("", v1::OUTCOME_SKIPPED, TakeMessages(outside_messages_));
  }
  const std::string cause =
      "the program did not run a test that it had listed; its tests must be the same in every "
      "process, and its main must leave --gtest_filter alone";
  ReportError(v1::ERROR_KIND_COLLECTION, cause, output);
  ReportRest("", v1::OUTCOME_NOT_RUN, cause);
}

GtestBatch::Remainder GtestBatch::Finish(const Ending& ending, double now) {
  Remainder remainder;
  output_.Finish();
  HoldEnded();
  if (two_voices_) remainder.forked = SettleFork();
  Release(held());
  // Without the program's end there is no report to decide them, and another process can.
  if (forked_ != nullptr || ending.interrupted) undecided_.clear();
  const std::set<std::string> skips =
      undecided_.empty() ? std::set<std::string>() : ending.read_skips();
  for (Test* test : undecided_) {
    Report(*test, skips.contains(test->leased.id) ? v1::OUTCOME_SKIPPED : v1::OUTCOME_FAILED,
           TakeMessages(test->messages));
  }
  const std::string how = ending.timed_out_after
                              ? "was stopped after " + FormatSeconds(*ending.timed_out_after)
                              : ending.exit.Describe();
  const bool killed = spent() || ending.interrupted;
  if (!intruder_.empty()) {
    const std::string cause =
        "the program ran a test that it had not been given; its main must leave --gtest_filter "
        "alone";
    ReportError(v1::ERROR_KIND_COLLECTION, cause, "It began " + intruder_ + ".\n");
    ReportRest("", v1::OUTCOME_NOT_RUN, cause);
  } else if (killed) {
    // Its end says nothing, but for where it was.
    if (ending.interrupted && running_ != nullptr && mailbox_.close_order().cancelled()) {
      v1::Attempt attempt = Interruption(now - running_->began);
      attempt.set_output(output_.Take(PrintedId(*running_)).text);
      record_.Report(running_->leased, std::move(attempt), /*probed=*/false);
      running_->reported = v1::OUTCOME_NOT_RUN;
      running_->started = false;
    }
  } else if (running_ != nullptr) {
    remainder.died = true;
    running_->output = output_.Take(PrintedId(*running_));
    if (running_->output.text.empty()) running_->output.text = output_.TakeOutside();
    running_->seconds = ending.timed_out_after.value_or(now - running_->began);
    const std::string messages = TakeMessages(running_->messages);
    Report(*running_, ending.timed_out_after ? v1::OUTCOME_TIMED_OUT : v1::OUTCOME_CRASHED,
           absl::StrCat("its process ", how, messages.empty() ? "" : "\n", messages));
  } else if (program_passed_) {
    record_.ReportLeaks(ending.exit);
    FinishProgram(ending, how);
  } else if (!suite_.empty() && !suite_began_tests_) {
    const std::string cause = absl::StrCat("the runner ", how, " while it set up ", suite_);
    ReportError(v1::ERROR_KIND_SETUP, cause, output_.TakeOutside());
    ReportRest(suite_ + ".", v1::OUTCOME_NOT_RUN, cause);
  } else {
    const bool began = record_.tests_run() > 0;
    ReportError(began ? v1::ERROR_KIND_EXIT : v1::ERROR_KIND_SETUP,
                absl::StrCat("the runner ", how, began ? " between tests" : " before any test"),
                output_.TakeOutside());
  }
  // A later crash or kill must not hide a set-up that failed earlier in this process.
  if ((killed || !program_passed_) && forked_ == nullptr && FailedOutside()) {
    ReportError(v1::ERROR_KIND_SETUP,
                "a failure outside any test: " + TakeMessages(outside_messages_));
  }

  const bool exit_known = (!killed && !remainder.died && ending.exit.Succeeded()) ||
                          (any_error_ && !mailbox_.faulted());
  std::vector<LeasedTest> rest;
  for (const Test& test : tests_) {
    if (!test.reported) {
      if (!remainder.forked || &test != forked_) rest.push_back(test.leased);
    } else if (test.started && !IsFailure(*test.reported) && !exit_known && !record_.poisoned()) {
      remainder.unconfirmed.push_back(test.leased);
    }
  }
  mailbox_.PutBack(rest);
  remainder.progressed = rest.size() < tests_.size();
  return remainder;
}

}  // namespace muster
