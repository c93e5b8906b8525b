// The part of a Leg that follows each test from its attempts to its outcome.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/names.h"
#include "common/text.h"
#include "coordinator/schedule/leg.h"

namespace muster {
namespace {

constexpr int kMaxLosses = 3;
// Reports gather before they are sent, so a worker can die of a test that it was not heard to
// start. So many of a lost slot's tests are suspected at first, and all of them the second time.
constexpr size_t kMostUnheard = 256;

std::string DescribePoisoning(const v1::RunEvent::Result& result) {
  return absl::StrCat(
      result.id(), " met a sticky GPU error, and none in a fresh process: it inherited the ",
      "error. Its process had run ", Plural(result.attempt().tests_before(), "test"),
      " before it, of which the last were:\n  ", absl::StrJoin(result.preceded_by(), "\n  "));
}

}  // namespace

v1::RunEvent::Result& Leg::NewResult(TestNumber test) {
  v1::RunEvent::Result& event = *actions_.NewEvent(run_).mutable_result();
  event.set_leg(summary_.index());
  event.set_test(test);
  event.set_id(id(test));
  return event;
}

void Leg::Close(TestNumber number, const v1::RunEvent::Result& event) {
  Test& test = tests_[number];
  test.finished = true;
  test.ending.outcome = event.outcome();
  Count(event, *summary_.mutable_counts());
  estimates_.Finish(number, test.last != v1::OUTCOME_UNSPECIFIED
                                ? std::optional<double>(test.seconds)
                                : std::nullopt);
  if (max_failures_ > 0 && Blocking(summary_.counts()) >= max_failures_) {
    Stop("stopped after " + Plural(max_failures_, "failure"));
  }
}

void Leg::Conclude(TestNumber number, v1::Outcome outcome, v1::RunEvent::Result& event) {
  Test& test = tests_[number];
  test.ending.outcome = outcome;
  judge_->Decide(test.ending, event);
  if (!event.has_attempt() && test.last != v1::OUTCOME_UNSPECIFIED) event.set_seconds(test.seconds);
  Close(number, event);
}

void Leg::ConcludeUnrun(TestNumber number, v1::Outcome outcome, const std::string& reason) {
  v1::RunEvent::Result& event = NewResult(number);
  const Test& test = tests_[number];
  const bool was_held = test.last != v1::OUTCOME_UNSPECIFIED && !RunsAgain(test);
  if (!was_held) event.set_reason(reason);
  // A test that failed, and never got its retry, has still failed.
  Conclude(number, was_held || IsFailure(test.ending.outcome) ? test.ending.outcome : outcome,
           event);
}

void Leg::Learn(v1::RunEvent::Result& event, WorkerId worker) {
  const TestNumber number = event.test();
  Test& test = tests_[number];
  Ending& ending = test.ending;
  v1::Attempt& attempt = *event.mutable_attempt();
  const bool failed = IsFailure(attempt.outcome());
  if (auto suspect = suspects_.extract(number); suspect && !attempt.gpu_fault() && !failed) {
    AddError(v1::ERROR_KIND_POISONED, suspect.mapped());
  }
  if (attempt.gpu_fault() && attempt.tests_before() > 0 && !test.fresh) {
    suspects_[number] = DescribePoisoning(event);
    ending.outcome = attempt.outcome();
    test.fresh = true;
    return;
  }
  event.clear_preceded_by();
  if (failed && inquiry_.IsGuilty(worker)) return;
  const bool ordinary = spec_.recheck() == 0 && !spec_.trial();
  if (worker != 0) {
    inquiry_.Observe(number, worker, attempt.outcome(),
                     failed && ordinary && max_failures_ == 0 && ending.rules.empty() &&
                         !judge_->MayWellFail(test.id));
  }
  if (failed) {
    ending.AddFailure(FingerprintOf(attempt, suite_.runner(), spec_.root()));
    if (!ending.rules.empty() && spec_.recheck() == 0 &&
        spec_.rules(ending.rules[0]).action() == v1::ACTION_XFAIL) {
      attempt.set_outcome(v1::OUTCOME_XFAILED);
    }
  }
  test.last = attempt.outcome();
  test.seconds = static_cast<float>(attempt.seconds());
  test.passes += test.last == v1::OUTCOME_PASSED ? 1 : 0;
  if (failed || spec_.recheck() > 0) {
    test.fresh = true;
    test.failed_on = worker;
  }
  // A retry that skips itself, expects its failure or cannot run is no evidence against the
  // failure.
  const bool evaded = ending.failures > 0 && IsFailure(ending.outcome) && !IsFailure(test.last) &&
                      test.last != v1::OUTCOME_PASSED &&
                      (test.last != v1::OUTCOME_XFAILED || ending.rules.empty());
  if (!evaded) ending.outcome = test.last;
}

bool Leg::RunsAgain(const Test& test) const {
  if (spec_.recheck() > 0) return test.last == v1::OUTCOME_PASSED && test.passes < spec_.recheck();
  return !spec_.trial() && IsFailure(test.last) &&
         test.ending.failures <= std::max(suite_.retries(), judge_->RetriesEarned(test.id));
}

void Leg::Dispose(TestNumber number, v1::RunEvent::Result* event) {
  const Test& test = tests_[number];
  if (test.last == v1::OUTCOME_UNSPECIFIED) {
    Requeue({number});
  } else if (RunsAgain(test)) {
    retries_[test.failed_on].push_back(number);
  } else if (!inquiry_.Hold(number, test.ending.outcome)) {
    Conclude(number, test.ending.outcome, event != nullptr ? *event : NewResult(number));
  }
}

bool Leg::Record(v1::Report::Result result, WorkerId worker) {
  const TestNumber test = result.test();
  EndIsolation(test);
  if (result.attempt().outcome() == v1::OUTCOME_LOST) {
    if (CountLoss(test, std::move(*result.mutable_attempt()))) Requeue({test});
  } else {
    v1::RunEvent::Result& event = NewResult(test);
    event.set_allocated_attempt(result.release_attempt());
    event.mutable_preceded_by()->Swap(result.mutable_preceded_by());
    event.set_epoch(worker);
    Learn(event, worker);
    if (suspects_.contains(test)) return true;
    // An outcome must not stand beside a failure that does not count.
    const bool counts = !IsFailure(event.attempt().outcome()) || !inquiry_.IsGuilty(worker);
    counts ? Dispose(test, &event) : Requeue({test});
  }
  Review();
  return false;
}

void Leg::Acquit(Inquiry::Ruling& ruling) {
  NewNote().set_guilty(*ruling.guilty);
  const auto name = [this](std::string* out, TestNumber test) { *out += id(test).substr(0, 200); };
  ruling.witnesses.resize(std::min<size_t>(ruling.witnesses.size(), 3));
  guilty_.emplace_back(*ruling.guilty, "tests failed on it and passed elsewhere: " +
                                           ToUtf8(absl::StrJoin(ruling.witnesses, ", ", name)));
  for (const auto& [number, refund] : ruling.refunds) {
    Test& test = tests_[number];
    if (test.finished || (test.ending.failures -= refund) > 0) continue;
    test.failed_on = 0;
    test.fresh = suite_.isolate();
    if (IsFailure(test.ending.outcome)) test.ending.outcome = test.last = v1::OUTCOME_UNSPECIFIED;
  }
  for (const auto& [worker, tests] : std::exchange(retries_, {})) {
    ruling.released.insert(ruling.released.end(), tests.begin(), tests.end());
  }
}

void Leg::Review() {
  for (bool again = true; again;) {
    const size_t settled = Finished(summary_.counts()) + inquiry_.held();
    Inquiry::Ruling ruling = inquiry_.Review(/*last=*/settled == tests_.size());
    if (ruling.guilty) Acquit(ruling);
    for (const TestNumber test : ruling.ask_elsewhere) {
      retries_[tests_[test].failed_on].push_back(test);
    }
    std::ranges::sort(ruling.released);
    std::vector<TestNumber> untried;
    for (const TestNumber test : ruling.released) {
      tests_[test].last == v1::OUTCOME_UNSPECIFIED ? untried.push_back(test) : Dispose(test);
    }
    if (!untried.empty()) Requeue(untried);
    again = ruling.guilty || !ruling.released.empty();
  }
}

TestNumber Leg::TakeRetry(WorkerId failed_on) {
  std::deque<TestNumber>& tests = retries_.at(failed_on);
  const TestNumber test = tests.front();
  tests.pop_front();
  if (tests.empty()) retries_.erase(failed_on);
  return test;
}

bool Leg::CountLoss(TestNumber test, v1::Attempt attempt) {
  attempt.set_outcome(v1::OUTCOME_LOST);
  *NewResult(test).mutable_attempt() = std::move(attempt);
  if (++tests_[test].losses < kMaxLosses) return true;
  const std::string reason =
      absl::StrCat(kMaxLosses, " workers or GPUs were lost while they had it");
  AddError(v1::ERROR_KIND_FLEET, id(test) + " was given up: " + reason);
  ConcludeUnrun(test, v1::OUTCOME_NOT_RUN, reason);
  return false;
}

void Leg::Lose(const std::vector<TestNumber>& tests, bool running, const std::string& worker) {
  v1::Attempt attempt;
  attempt.set_worker(worker);
  attempt.set_message("its worker went away");
  std::vector<TestNumber> again;
  // A group is never leased test by test, so any of it may be the one that takes workers down.
  std::optional<uint32_t> given_up;
  for (size_t place = 0; place < tests.size(); ++place) {
    const TestNumber number = tests[place];
    Test& test = tests_[number];
    const bool whole = estimates_.StaysWhole(number);
    const bool stranded = std::exchange(test.stranded, true);
    EndIsolation(number);
    // After one loss a test is leased alone, so it need not have been heard to start.
    if ((place == 0 && (running || whole)) || (test.losses > 0 && !whole)) {
      if (!CountLoss(number, attempt)) {
        if (whole) given_up = estimates_.GroupOf(number);
        continue;
      }
    } else if (whole && estimates_.GroupOf(number) == given_up) {
      ConcludeUnrun(number, v1::OUTCOME_NOT_RUN, "its group took down several workers");
      continue;
    } else if (!whole && (place < kMostUnheard || stranded)) {
      ++test.losses;
    }
    again.push_back(number);
  }
  Requeue(again);
  if (listed_) Review();
}

bool Leg::Isolate(TestNumber test) {
  if (tests_[test].losses + 1 < kMaxLosses || estimates_.StaysWhole(test)) return true;
  if (isolated_.empty() || isolated_.front() != test) isolated_.push_back(test);
  return isolated_.front() == test;
}

void Leg::EndIsolation(TestNumber test) {
  if (isolated_.empty() || isolated_.front() != test) return;
  isolated_.pop_front();
  if (!isolated_.empty()) Requeue({isolated_.front()});
}

void Leg::Requeue(const std::vector<TestNumber>& tests) {
  std::vector<TestNumber> together, alone;
  for (const TestNumber number : tests) {
    const Test& test = tests_[number];
    if (!Isolate(number)) continue;
    if (IsRetry(number)) {
      retries_[test.failed_on].push_front(number);
    } else {
      const bool apart = test.fresh || (test.losses > 0 && !estimates_.StaysWhole(number));
      (apart ? alone : together).push_back(number);
    }
  }
  std::vector<Stretch> stretches = SplitByGroup(together, estimates_);
  std::for_each(stretches.rbegin(), stretches.rend(),
                [&](Stretch& stretch) { queue_.PushFront(std::move(stretch)); });
  for (const TestNumber test : alone) queue_.PushAlone(test, tests_[test].fresh);
}

}  // namespace muster
