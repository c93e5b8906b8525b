#include "coordinator/schedule/leg/test_tracker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"
#include "coordinator/run_name.h"
#include "coordinator/schedule/leg/failed_files.h"
#include "coordinator/schedule/leg/loss_policy.h"

namespace muster {
namespace {

constexpr double kDefaultReplaySeconds = 300;

std::string DescribePoisoning(const v1::RunEvent::Result& result) {
  return absl::StrCat(
      result.id(), " met a sticky GPU error, and none in a fresh process: it inherited the ",
      "error. Its process had run ", Plural(result.attempt().tests_before(), "test"),
      " before it, of which the last were:\n  ", absl::StrJoin(result.preceded_by(), "\n  "));
}

// Which tests go first because of a failure in the last run.
std::vector<bool> ChooseFirst(Selection& selection, const Judge& judge, bool by_file) {
  std::vector<bool> first;
  for (const Selection::Test& test : selection.tests) {
    const TestHistory* past = judge.HistoryOf(test.listed->id());
    first.push_back(past != nullptr && past->failed_last_time && !test.skip &&
                    (by_file || !test.whole));
  }
  if (by_file) first = JoinFailedFiles(selection.tests, first);
  // A test that another breaks would pass, if it were moved ahead of that one.
  const auto polluted = [&](const Selection::Test& test) {
    const TestHistory* past = judge.HistoryOf(test.listed->id());
    return past != nullptr && past->failed_last_time && past->polluted;
  };
  if (selection.sequences == TestOrder::Sequences::kWholeList ||
      std::ranges::any_of(selection.tests, polluted)) {
    first.assign(first.size(), false);
  }
  return first;
}

}  // namespace

void TestTracker::Begin(Selection& selection, LegHistory history, bool stops_early, size_t slots) {
  stops_early_ = stops_early;
  replay_seconds_left_ =
      suite_.has_replay_budget() ? ToSeconds(suite_.replay_budget()) : kDefaultReplaySeconds;
  const auto borrowed = std::move(history.borrowed_seconds);
  const auto seconds_of = [&](const std::string& id) -> std::optional<double> {
    if (const TestHistory* past = judge_->HistoryOf(id)) return past->seconds;
    const auto found = borrowed.find(id);
    return found == borrowed.end() ? std::nullopt : std::optional(found->second);
  };
  judge_.emplace(spec_, std::move(history));
  if (suite_.reuse()) reuse_ = ReusePlan(selection, *judge_, spec_, suite_);
  const std::vector<bool> first =
      ChooseFirst(selection, *judge_, TraitsOf(suite_.runner()).keeps_order);
  std::vector<const std::string*> ids;
  std::vector<TestOrder::Place> places;
  for (Selection::Test& test : selection.tests) {
    const std::string& id = *ids.emplace_back(&test.listed->id());
    table_.Add({.id = id,
                .tally = {.ending = {.rules = std::move(test.rules)}},
                .goes_first = first[table_.size()],
                .hidden = test.listed->hidden()},
               test.group, seconds_of(id), test.whole);
    places.push_back(test.place);
  }
  table_.KeepOrder({selection.sequences, std::move(places)});
  log_.AddListed(ids);
  std::vector<TestNumber> to_run;
  for (TestNumber test = 0; test < table_.size(); ++test) {
    if (const auto& skip = selection.tests[test].skip) {
      v1::RunEvent::Result& event = log_.NewResult(test, table_[test].id);
      event.set_reason(*skip);
      Conclude(test, table_[test].hidden ? v1::OUTCOME_NOT_RUN : v1::OUTCOME_SKIPPED, event);
    } else {
      to_run.push_back(test);
    }
  }
  if (sharing_.requested()) PlanSharing(to_run);
  Enqueue(to_run, slots);
}

void TestTracker::PlanSharing(const std::vector<TestNumber>& tests) {
  const Estimates& estimates = table_.estimates();
  std::vector<GpuSharing::Test> known;
  for (const TestNumber number : tests) {
    GpuSharing::Test& test = known.emplace_back();
    test.seconds = estimates.Seconds(number);
    if (estimates.StaysWhole(number)) test.whole_group = estimates.GroupOf(number);
    if (const TestHistory* past = judge_->HistoryOf(table_[number].id)) {
      test.has_history = true;
      test.memory_bytes = past->gpu_memory_bytes;
      test.needs_whole_gpu = past->needs_whole_gpu;
    }
  }
  const std::vector<bool> alone = sharing_.Plan(known);
  for (size_t i = 0; i < tests.size(); ++i) table_[tests[i]].tally.whole_gpu = alone[i];
}

void TestTracker::Enqueue(const std::vector<TestNumber>& tests, size_t slots) {
  std::vector<TestNumber> first, rest;
  for (const TestNumber test : tests) {
    reuse_.ResultOf(test) != nullptr ? table_.SetAside(test)
                                     : (table_[test].goes_first ? first : rest).push_back(test);
  }
  table_.Enqueue(first, rest, slots);
}

void TestTracker::Spoil(const std::vector<TestNumber>& tests, const std::string& why) {
  std::vector<TestNumber> spoiled = reuse_.Spoil(tests, why, table_);
  std::erase_if(spoiled,
                [&](TestNumber test) { return table_.state(test) != TestState::kReusable; });
  std::ranges::sort(spoiled);
  if (!spoiled.empty()) Enqueue(spoiled, 1);
}

void TestTracker::Reuse() {
  const size_t reusable = table_.count(TestState::kReusable);
  if (reusable == 0 || reusable + table_.count(TestState::kDone) < table_.size()) return;
  for (TestNumber test = 0; test < table_.size(); ++test) {
    if (table_.state(test) != TestState::kReusable) continue;
    v1::RunEvent::Result& event = log_.NewResult(test, table_[test].id);
    *event.mutable_reused() = *reuse_.ResultOf(test);
    event.set_outcome(event.reused().attempt().outcome());
    Count(event, *log_.summary().mutable_counts());
    table_.Finish(test, event.outcome());
  }
}

AttemptRules TestTracker::RulesFor(TestNumber number) const {
  const TestTable::Test& test = table_[number];
  if (spec_.trial() || spec_.recheck() > 0) return {.recheck = spec_.recheck()};
  const std::vector<uint32_t>& rules = test.tally.ending.rules;
  const TestHistory* past = judge_->HistoryOf(test.id);
  return {.retries = std::max(suite_.retries(), judge_->RetriesEarned(test.id)),
          .repeat = spec_.repeat(),
          .xfail = !rules.empty() && spec_.rules(rules[0]).action() == v1::ACTION_XFAIL,
          .checks = rules.empty() && spec_.repeat() == 0,
          .text_on_main = judge_->TextOnMain(test.id),
          .replay_seconds_left = replay_seconds_left_,
          .has_flaked = past != nullptr && past->flakes > 0};
}

NextStep TestTracker::ApplyAttempt(v1::RunEvent::Result& event) {
  const TestNumber number = event.test();
  TestTable::Test& test = table_[number];
  v1::Attempt& attempt = *event.mutable_attempt();
  const bool failed = IsFailure(attempt.outcome());
  if (auto inherited = inherited_faults_.extract(number);
      inherited && !attempt.gpu_fault() && !EndedItsProcess(attempt.outcome())) {
    log_.AddError(v1::ERROR_KIND_POISONED, inherited.mapped());
  }
  attempt.set_check(test.tally.due);
  if (NeedsPredecessors(test.tally) && attempt.tests_before() == test.tally.predecessors.tests) {
    processes_.AddReplay(test.tally.predecessors, attempt, event.epoch());
  }
  AttemptFacts facts = {
      .outcome = attempt.outcome(),
      .worker = event.epoch(),
      .seconds = static_cast<float>(attempt.seconds()),
      .first_in_process = attempt.tests_before() == 0,
      .gpu_fault = attempt.gpu_fault(),
      .worker_is_bad = failed && detector_.IsBad(event.epoch()),
      .cpu_crash = attempt.outcome() == v1::OUTCOME_CRASHED && log_.summary().hardware() == "cpu",
      .lacked_instruction = failed && !attempt.gpu_fault() && LackedInstruction(attempt),
      .fingerprint = failed ? FingerprintOf(attempt, suite_.runner(), spec_.root()) : Fingerprint(),
      .tests_before = attempt.tests_before(),
      .predecessors = processes_.Add(number, attempt, event.epoch()),
      .gpu_memory_bytes = attempt.gpu_memory_bytes(),
      .out_of_gpu_memory = failed && attempt.out_of_gpu_memory(),
      .shared_gpu = attempt.shared_gpu()};
  const BadWorkerDetector::Observation observation = {
      number, facts.worker, facts.outcome, facts.first_in_process,
      facts.MayBeWorkersFault() && spec_.recheck() == 0 && spec_.repeat() == 0 && !spec_.trial() &&
          !stops_early_ && test.tally.ending.rules.empty() && !judge_->MayWellFail(test.id)};

  AttemptEffect effect =
      muster::ApplyAttempt(std::move(test.tally), std::move(facts), RulesFor(number));
  test.tally = std::move(effect.tally);
  if (test.tally.due == v1::CHECK_POLLUTION && attempt.check() == v1::CHECK_UNSPECIFIED) {
    replay_seconds_left_ -= test.tally.predecessors.seconds + attempt.seconds();
  }
  test.has_run = true;
  test.owes_exit = false;
  if (effect.next == NextStep::kRunFresh) {
    inherited_faults_[number] = DescribePoisoning(event);
    return effect.next;
  }
  event.clear_preceded_by();
  if (effect.next == NextStep::kDiscard || effect.next == NextStep::kRunAlone) return effect.next;
  if (observation.worker != 0 && attempt.check() == v1::CHECK_UNSPECIFIED) {
    detector_.Observe(observation);
  }
  if (failed && test.tally.last == v1::OUTCOME_XFAILED) attempt.set_outcome(test.tally.last);
  return effect.next;
}

bool TestTracker::Record(v1::Report::Result result, WorkerId worker) {
  const TestNumber test = result.test();
  if (table_[test].has_outcome()) {
    RecordRepeat(test, result.attempt());
  } else if (result.attempt().outcome() == v1::OUTCOME_LOST) {
    if (Strike(test, std::move(*result.mutable_attempt()))) table_.Requeue({test});
  } else {
    v1::RunEvent::Result& event = log_.NewResult(test, table_[test].id);
    event.set_allocated_attempt(result.release_attempt());
    event.mutable_preceded_by()->Swap(result.mutable_preceded_by());
    event.set_epoch(worker);
    const bool probe = IsProbe(table_[test].tally, RulesFor(test));
    const NextStep next = ApplyAttempt(event);
    if (next == NextStep::kRunFresh) return true;
    // An outcome must not stand beside an attempt that does not count.
    const bool counts = next != NextStep::kDiscard && next != NextStep::kRunAlone && !probe;
    RetryOrFinish(test, counts ? &event : nullptr);
  }
  Review();
  return false;
}

void TestTracker::RecordRepeat(TestNumber number, const v1::Attempt& attempt) {
  TestTable::Test& test = table_[number];
  if (attempt.outcome() == v1::OUTCOME_LOST) return table_.Requeue({number});
  if (IsFailure(attempt.outcome()) && test.outcome == v1::OUTCOME_PASSED) {
    const std::string text = absl::StrCat(test.id, " had passed, but ", Name(attempt.outcome()),
                                          " when it ran again to show how its runner exits");
    EndedItsProcess(attempt.outcome()) ? log_.AddError(v1::ERROR_KIND_FLEET, text)
                                       : log_.AddWarning(text);
  }
  test.owes_exit = false;
  table_.Finish(number, test.outcome);
}

void TestTracker::RetryOrFinish(TestNumber number, v1::RunEvent::Result* event) {
  const Tally& tally = table_[number].tally;
  if (tally.last == v1::OUTCOME_UNSPECIFIED) {
    table_.Requeue({number});
  } else if (RunsAgain(tally, RulesFor(number))) {
    table_.AwaitRetry(number, tally.failed_on);
  } else if (detector_.Hold(number, tally.ending.outcome)) {
    table_.Hold(number);
  } else {
    Conclude(number, tally.ending.outcome,
             event != nullptr ? *event : log_.NewResult(number, table_[number].id));
    if (table_[number].owes_exit) table_.Requeue({number});
  }
}

std::vector<TestNumber> TestTracker::PredecessorsOf(TestNumber test) const {
  const Tally& tally = table_[test].tally;
  if (NeedsPredecessors(tally)) return processes_.Before(tally.predecessors);
  const Estimates& estimates = table_.estimates();
  const TestOrder& order = table_.order();
  std::vector<TestNumber> earlier;
  if (!tally.crowded_out || table_.IsRetry(test) || table_[test].has_outcome() ||
      !estimates.StaysWhole(test) || !order.matters() || suite_.isolate()) {
    return earlier;
  }
  for (TestNumber other = 0; other < table_.size(); ++other) {
    if (estimates.GroupOf(other) == estimates.GroupOf(test) &&
        order.RankOf(other) < order.RankOf(test) && table_[other].tally.passes > 0) {
      earlier.push_back(other);
    }
  }
  SortAsListed(earlier, order);
  return earlier;
}

std::string TestTracker::DescribePollution(TestNumber number) const {
  const TestTable::Test& test = table_[number];
  const Ending::Pollution pollution = test.tally.ending.pollution;
  if (pollution == Ending::Pollution::kNone) return "";
  const std::string earlier = Plural(test.tally.predecessors.tests, "earlier test");
  return absl::StrCat(
      pollution == Ending::Pollution::kConfirmed
          ? "it passes alone, and failed again after the same " + earlier
          : "it passes alone, and was not run again after its " + earlier + " within replay_budget",
      "; to find the one that breaks it: muster bisect ", RunName(log_.id().first), " ",
      ShellQuote(test.id));
}

void TestTracker::Conclude(TestNumber number, v1::Outcome outcome, v1::RunEvent::Result& event) {
  const Tally& tally = table_[number].tally;
  judge_->Decide(outcome, tally.ending, event);
  if (const std::string pollution = DescribePollution(number); !pollution.empty()) {
    event.set_polluted(true);
    std::string& text = *event.mutable_evidence()->mutable_text();
    absl::StrAppend(&text, text.empty() ? "" : "; ", pollution);
  }
  if (!event.has_attempt() && tally.last != v1::OUTCOME_UNSPECIFIED) {
    event.set_seconds(tally.seconds);
  }
  event.set_why(reuse_.WhyItRuns(number));
  event.set_gpu_memory_bytes(tally.gpu_memory_bytes);
  event.set_needs_whole_gpu(tally.crowded_out);
  Count(event, *log_.summary().mutable_counts());
  table_.Finish(number, outcome);
}

void TestTracker::ConcludeUnrun(TestNumber number, const std::string& reason) {
  v1::RunEvent::Result& event = log_.NewResult(number, table_[number].id);
  const v1::Outcome outcome = OutcomeAtStop(table_[number].tally, RulesFor(number));
  if (outcome == v1::OUTCOME_NOT_RUN || IsFailure(outcome)) event.set_reason(reason);
  Conclude(number, outcome, event);
}

void TestTracker::VoidFailures(BadWorkerDetector::Decision& decision) {
  log_.NewNote().set_guilty(*decision.bad);
  const auto name = [this](std::string* out, TestNumber test) {
    *out += table_[test].id.substr(0, 200);
  };
  bad_.emplace_back(*decision.bad, ToUtf8(absl::StrJoin(decision.witnesses, ", ", name)));
  for (const TestNumber number : decision.failed_there) {
    TestTable::Test& test = table_[number];
    if (test.has_outcome()) continue;
    test.tally = muster::VoidFailures(std::move(test.tally), *decision.bad);
  }
  std::ranges::copy(table_.WithdrawRetries(), std::back_inserter(decision.released));
}

void TestTracker::Review() {
  for (bool again = true; again;) {
    const size_t settled = table_.count(TestState::kDone) + table_.count(TestState::kHeld) +
                           table_.count(TestState::kReusable);
    BadWorkerDetector::Decision decision = detector_.Decide(/*last=*/settled == table_.size());
    for (const BadWorkerDetector::Probe& probe : decision.probes) {
      table_.AwaitRetry(probe.test, probe.suspect, probe.on_suspect);
    }
    if (decision.bad) VoidFailures(decision);
    std::ranges::sort(decision.released);
    std::vector<TestNumber> untried;
    for (const TestNumber test : decision.released) {
      table_[test].tally.last == v1::OUTCOME_UNSPECIFIED ? untried.push_back(test)
                                                         : RetryOrFinish(test);
    }
    table_.Requeue(untried);
    again = decision.bad || !decision.released.empty();
  }
}

void TestTracker::DropProbes(WorkerId worker) {
  for (const TestNumber test : table_.WithdrawProbes(worker)) RetryOrFinish(test);
  Review();
}

bool TestTracker::Strike(TestNumber number, v1::Attempt attempt) {
  TestTable::Test& test = table_[number];
  attempt.set_outcome(v1::OUTCOME_LOST);
  *log_.NewResult(number, test.id).mutable_attempt() = std::move(attempt);
  if (++test.strikes < kMaxStrikes) return true;
  const std::string reason =
      absl::StrCat(kMaxStrikes, " workers or GPUs were lost while they had it");
  log_.AddError(v1::ERROR_KIND_FLEET, test.id + " was given up: " + reason);
  test.owes_exit = false;
  ConcludeUnrun(number, reason);
  return false;
}

void TestTracker::Lose(const std::vector<TestNumber>& tests, bool first_was_running,
                       const std::string& worker_name) {
  if (tests.empty()) return;
  std::vector<LostTest> held;
  for (const TestNumber test : tests) {
    if (table_[test].has_outcome()) continue;  // A repeat, for which the leg answers.
    held.push_back({table_[test].strikes, std::exchange(table_[test].lost_before, true)});
    if (table_.estimates().StaysWhole(test)) {
      held.back().whole_group = table_.estimates().GroupOf(test);
    }
  }
  const std::vector<LossEffect> effects =
      JudgeLoss(held, first_was_running && !table_[tests[0]].has_outcome());
  v1::Attempt attempt;
  attempt.set_worker(worker_name);
  attempt.set_message("its worker went away");
  std::vector<TestNumber> again;
  auto next = effects.begin();
  for (const TestNumber test : tests) {
    const LossEffect effect = table_[test].has_outcome() ? LossEffect::kNone : *next++;
    if (effect == LossEffect::kSuspected) ++table_[test].strikes;
    if (effect == LossEffect::kGivenUpWithGroup) {
      ConcludeUnrun(test, "its group took down several workers");
    } else if (effect != LossEffect::kStruck || Strike(test, attempt)) {
      again.push_back(test);
    }
  }
  table_.Requeue(again);
  Review();
}

void TestTracker::RepeatForExit(const std::vector<TestNumber>& tests) {
  std::vector<TestNumber> done;
  for (const TestNumber test : tests) {
    if (table_[test].outcome == v1::OUTCOME_NOT_RUN) continue;
    table_[test].only_for_group = false;
    if (!std::exchange(table_[test].owes_exit, true) && table_.state(test) == TestState::kDone) {
      done.push_back(test);
    }
  }
  table_.Requeue(done);
}

std::vector<TestNumber> TestTracker::ReopenGroupsOf(const std::vector<TestNumber>& held) {
  if (!table_.order().matters() || suite_.isolate()) return {};
  const Estimates& estimates = table_.estimates();
  absl::flat_hash_set<uint32_t> groups;
  for (const TestNumber test : held) {
    if (estimates.StaysWhole(test) && !table_[test].has_run) groups.insert(estimates.GroupOf(test));
  }
  std::vector<TestNumber> passed;
  for (TestNumber test = 0; !groups.empty() && test < table_.size(); ++test) {
    TestTable::Test& earlier = table_[test];
    // The repeat itself may be what ends the slot, so there are only so many.
    if (groups.contains(estimates.GroupOf(test)) && table_.state(test) == TestState::kDone &&
        earlier.outcome == v1::OUTCOME_PASSED && !earlier.owes_exit &&
        earlier.repeats_for_group < kMaxStrikes) {
      earlier.owes_exit = earlier.only_for_group = true;
      ++earlier.repeats_for_group;
      passed.push_back(test);
    }
  }
  if (!passed.empty()) {
    log_.AddWarning(
        "a slot ended among tests that must share a process, so those that had passed are repeated "
        "before the rest");
  }
  return passed;
}

bool TestTracker::EndAll(const std::string& reason) {
  bool has_exits = true;
  for (TestNumber test = 0; test < table_.size(); ++test) {
    has_exits &= !table_[test].owes_exit || table_[test].only_for_group;
    if (!table_[test].has_outcome()) ConcludeUnrun(test, reason);
  }
  if (!table_.fault().empty()) log_.AddError(v1::ERROR_KIND_FLEET, table_.fault());
  return has_exits;
}

absl::Status TestTracker::Replay(v1::RunEvent::Result result) {
  const TestNumber test = result.test();
  if (test >= table_.size() || table_[test].id != result.id()) {
    return absl::DataLossError("its log does not fit its list of tests");
  }
  if (table_[test].has_outcome()) return absl::OkStatus();  // The list skips it.
  if (result.attempt().outcome() == v1::OUTCOME_LOST) {
    ++table_[test].strikes;
  } else if (result.has_attempt()) {
    ApplyAttempt(result);
  }
  if (result.outcome() == v1::OUTCOME_UNSPECIFIED) return absl::OkStatus();
  Count(result, *log_.summary().mutable_counts());
  table_.Finish(test, result.outcome());
  return absl::OkStatus();
}

void TestTracker::EndRecovery(const absl::flat_hash_set<TestNumber>& leased, size_t slots) {
  table_.EndRecovery(leased);
  if (!judge_) return;
  detector_.DropHeld();
  // The history has moved on since the plan was first made, and may now speak for more tests.
  std::vector<TestNumber> begun;
  for (TestNumber test = 0; test < table_.size(); ++test) {
    const bool has_begun =
        table_[test].has_run || table_[test].strikes > 0 || leased.contains(test);
    if (has_begun && reuse_.ResultOf(test) != nullptr) begun.push_back(test);
  }
  reuse_.Spoil(begun, "it had begun when the coordinator changed", table_);
  std::vector<TestNumber> untouched, for_exit, others;
  for (TestNumber number = 0; number < table_.size(); ++number) {
    if (table_.state(number) != TestState::kListed) continue;
    const TestTable::Test& test = table_[number];
    const bool touched = test.tally.last != v1::OUTCOME_UNSPECIFIED || test.tally.fresh ||
                         (test.strikes > 0 && !table_.estimates().StaysWhole(number));
    (test.has_outcome() ? for_exit : touched ? others : untouched).push_back(number);
  }
  Enqueue(untouched, std::max<size_t>(slots, 1));
  table_.Requeue(for_exit);
  for (const TestNumber test : others) RetryOrFinish(test);
  Review();
}

}  // namespace muster
