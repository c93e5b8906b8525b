#include "tests/sim/promises.h"

#include <algorithm>

#include "common/model/outcomes.h"

namespace muster {
namespace {

bool CountsAsFailure(const v1::Attempt& attempt) {
  return IsFailure(attempt.outcome()) && !(attempt.out_of_gpu_memory() && attempt.shared_gpu());
}

}  // namespace

void Require(bool condition, const char* broken) {
  if (!condition) throw std::logic_error(broken);
}

uint64_t GpuMemoryOf(const Scenario::Test& test) {
  return uint64_t{test.memory == Scenario::Memory::kLittle ? 2U : 78U} << 30;
}

const Scenario::Test& Promises::TestOf(const LeasedTest& test) const {
  return scenario_.tests[std::stoul(test.id)];
}

v1::Attempt Promises::Execute(const v1::Lease& lease, const LeasedTest& leased, Process& process,
                              WorkerId epoch, bool on_bad_worker, bool had_neighbours) {
  using enum Scenario::Habit;
  const Scenario::Test& test = TestOf(leased);
  if (scenario_.order != Scenario::Order::kNone) {
    const uint32_t rank = std::stoul(leased.id);
    uint32_t& reached =
        process.reached[scenario_.order == Scenario::Order::kFiles ? test.group : ""];
    Require(std::exchange(reached, rank) <= rank, "a process runs a test after a later one");
  }
  v1::Attempt attempt;
  attempt.set_outcome(test.habit == kSkips ? v1::OUTCOME_SKIPPED : v1::OUTCOME_PASSED);
  if (on_bad_worker || process.poisoned || (test.habit == kVictim && process.polluted)) {
    attempt.set_outcome(v1::OUTCOME_FAILED);
  } else if (test.memory == Scenario::Memory::kMoreThanAll ||
             (test.memory == Scenario::Memory::kAll && had_neighbours)) {
    attempt.set_outcome(v1::OUTCOME_FAILED);
    attempt.set_out_of_gpu_memory(true);
  } else if (attempts_[{lease.run(), lease.leg(), leased.id}]++ < test.failures) {
    attempt.set_outcome(test.habit == kCrashes ? v1::OUTCOME_CRASHED : v1::OUTCOME_FAILED);
  }
  attempt.set_gpu_fault(process.poisoned);
  if (!lease.gpus().empty()) attempt.set_gpu_memory_bytes(GpuMemoryOf(test));
  attempt.set_seconds(test.seconds);
  attempt.set_process(process.number);
  attempt.set_tests_before(process.tests_run++);
  process.poisoned |= test.habit == kPoisons;
  process.polluted |= test.habit == kPollutes;
  process.spoilt |= test.habit == kSpoilsExit;
  executions_.push_back({lease.run(), lease.leg(), leased.id, epoch, lease.hardware(),
                         attempt.outcome(), process.number, (leased.number & kReplayed) != 0,
                         attempt.out_of_gpu_memory() && had_neighbours});
  (*attempt.mutable_metrics())["execution"] = static_cast<double>(executions_.size());
  return attempt;
}

void Promises::BeginExit(const Process& process) {
  if (process.spoilt) bad_exits_.insert(process.number);
}

void Promises::CountDeathInSetup(const v1::Lease& lease) {
  // A push to main goes to any worker until it hears of three losses. It must still end.
  Require(lease.main() || ++deaths_in_setup_[{lease.run(), lease.leg()}] <= 3,
          "a leg's setup is given new workers to take down");
}

void Promises::CheckLease(const v1::Lease& lease,
                          const std::vector<const v1::Lease*>& others) const {
  Require(lease.main() || lease.hardware().platform() != "rocm", "ROCm served a pull request");
  Require(lease.suite().secret_env().at("SECRET") == "value", "a slot opened without its secret");
  uint32_t on_gpu = 1;
  for (const v1::Lease* other : others) {
    Require(other->number() != lease.number(), "two slots have one number");
    if (lease.gpus().empty() || other->gpus(0) != lease.gpus(0)) continue;
    Require(other->run() == lease.run() && other->leg() == lease.leg(), "two legs share a GPU");
    ++on_gpu;
  }
  Require(on_gpu <= (scenario_.auto_slots_per_gpu ? kCoresOfWorker
                                                  : std::max(scenario_.slots_per_gpu, 1U)),
          "a GPU has too many slots");
}

void Promises::CheckEvent(const RunRecord& record, const v1::RunEvent& event) {
  Require(event.position() == ++positions_[record.run().id()], "the log has a gap or a repeat");
  Require(event.error().error().message().find("a bug") == std::string::npos,
          "a test moved between states that do not adjoin");
  Require(scenario_.first_worker_is_bad ||
              event.warning().message().find("taken out") == std::string::npos,
          "a sound worker was taken out");
  if (event.has_artifacts()) {
    artifacts_.emplace(record.run().id(), event.artifacts().leg(), event.artifacts().epoch());
  }
  Require(
      !event.has_session() || sessions_.emplace(record.run().id(), event.session().leg()).second,
      "a leg's session ends twice");
  if (!event.has_result()) return;
  const v1::RunEvent::Result& result = event.result();
  const RunRecord::Leg& leg = record.legs()[result.leg()];
  Require(leg.tests.at(result.test()).outcome == v1::OUTCOME_UNSPECIFIED,
          "a test has two outcomes");
  Require(result.outcome() != v1::OUTCOME_NOT_RUN || !result.reason().empty(),
          "what did not run has no reason");
  if (!result.has_attempt() || result.attempt().outcome() == v1::OUTCOME_LOST) return;
  Execution& truth = execution(NumberOf(result.attempt()));
  const bool expected = result.attempt().outcome() == v1::OUTCOME_XFAILED &&
                        IsFailure(truth.outcome) &&
                        scenario_.tests[std::stoul(truth.test)].rule == v1::ACTION_XFAIL;
  Require(truth.run == record.run().id() && truth.leg == result.leg() &&
              truth.test == result.id() &&
              (expected || truth.outcome == result.attempt().outcome()),
          "an attempt is not what happened");
  Require(!std::exchange(truth.logged, true), "an attempt is counted twice");
  if (!truth.crowded_out) return;
  Require(!CountsAsFailure(result.attempt()), "a test is blamed for its neighbours' use of memory");
  Require(crowded_out_.emplace(truth.run, truth.leg, truth.test).second &&
              !(scenario_.has_history && truth.hardware.model() == scenario_.on[0] &&
                scenario_.tests[std::stoul(truth.test)].needed_whole_gpu),
          "a test that needs a whole GPU was not alone on it");
}

void Promises::CheckIdleness(const Scheduler& scheduler, bool calm, double now) {
  constexpr double kMostIdleSeconds = 0.6;
  bool idle = false;
  for (const auto& [id, run] : scheduler.runs()) {
    for (const auto& active : run.legs) {
      const Leg& leg = active->leg;
      // A second slot is no help to tests that in truth take no time.
      bool takes_time = false;
      for (TestNumber test = 0; test < leg.tests().size() && !takes_time; ++test) {
        takes_time = leg.tests().state(test) == TestState::kQueued &&
                     scenario_.tests[std::stoul(leg.tests()[test].id)].seconds > 0;
      }
      const bool waits = !leg.finished() && !leg.drained() && (takes_time || active->slots() == 0);
      idle |= calm && waits &&
              active->placement.Cheapest(leg.summary(), scheduler.allocator().Admits(*active),
                                         scheduler.allocator().IfFree(*active));
    }
  }
  if (!idle) busy_at_ = now;
  Require(now - busy_at_ < kMostIdleSeconds, "hardware idles while a test waits for it");
}

void Promises::CheckTest(const RunRecord::Test& test, bool cut_short) const {
  const auto count = [&](v1::Outcome outcome) {
    return std::ranges::count(test.attempts(), outcome, &v1::Attempt::outcome);
  };
  Require(test.outcome != v1::OUTCOME_UNSPECIFIED, "a test has no outcome");
  Require(test.outcome != v1::OUTCOME_PASSED || count(v1::OUTCOME_PASSED) > 0,
          "a test is green without passing");
  // Only the probes of a worker run a test that has passed.
  Require(count(v1::OUTCOME_PASSED) <= 1 || test.LastFailure() != nullptr, "a test passed twice");
  Require(test.outcome != v1::OUTCOME_FAILED || test.verdict != v1::VERDICT_UNSPECIFIED,
          "a failure has no verdict");
  if (cut_short || test.reason.find("workers") != std::string::npos) return;
  Require(test.outcome != v1::OUTCOME_NOT_RUN, "a test was dropped");
  const auto failures = std::ranges::count_if(test.attempts(), CountsAsFailure);
  Require(test.verdict != v1::VERDICT_FLAKY || failures > 0, "a test is flaky without a failure");
  const bool polluted = test.evidence.text().find("failed again after") != std::string::npos;
  Require(!IsFailure(test.outcome) || failures > scenario_.retries || polluted ||
              count(v1::OUTCOME_SKIPPED) > 0,
          "a fault of the fleet cost a test its retry");
}

void Promises::CheckEvidence(const RunRecord& record, const RunRecord::Leg& leg) const {
  const v1::Leg& summary = leg.summary;
  Require(leg.errors.empty(), "a leg with an error is green");
  Require(scenario_.order == Scenario::Order::kNone ||
              sessions_.contains({record.run().id(), summary.index()}),
          "a leg is green without its session's end");
  size_t own = 0;
  for (size_t number = 0; number < scenario_.tests.size(); ++number) {
    const size_t named = scenario_.only_test.value_or(number);
    const std::string& together = scenario_.tests[named].together;
    const bool chosen = number == named || (number < named && !together.empty() &&
                                            scenario_.tests[number].together == together);
    own += chosen && !scenario_.tests[number].needs_absent_hardware ? 1 : 0;
  }
  Require(leg.tests.size() == own && !scenario_.setup_kills_workers,
          "a leg is green without its list");
  for (const RunRecord::Test& test : leg.tests) {
    const Scenario::Test& truth = scenario_.tests[std::stoul(test.id)];
    Require(test.outcome == v1::OUTCOME_PASSED || truth.rule != v1::ACTION_UNSPECIFIED ||
                (test.outcome == v1::OUTCOME_SKIPPED && truth.habit == Scenario::Habit::kSkips),
            "a leg is green with a test that did not pass");
    Require(!scenario_.fail_on_flaky || scenario_.first_worker_is_bad ||
                truth.rule != v1::ACTION_UNSPECIFIED ||
                std::ranges::none_of(test.attempts(), CountsAsFailure),
            "a flake was erased");
  }
  // An exit is owed once all the results of its process have arrived.
  std::set<uint64_t> bad_exits, unheard;
  for (const Execution& truth : executions_) {
    if (truth.run != record.run().id() || truth.leg != summary.index()) continue;
    if (bad_exits_.contains(truth.process)) {
      (truth.logged ? bad_exits : unheard).insert(truth.process);
    }
    Require(!scenario_.has_artifacts || !truth.logged ||
                artifacts_.contains({truth.run, truth.leg, truth.epoch}),
            "a leg is green without a worker's artifacts");
  }
  // The process in which its tests are repeated may itself crash before its exit.
  Require(std::ranges::includes(unheard, bad_exits) || scenario_.Has(Scenario::Habit::kCrashes),
          "a leg is green though a runner's exit failed");
}

void Promises::CheckEnd(const RunRecord& record) const {
  const bool cancelled = record.run().status() == v1::STATUS_CANCELLED;
  const bool green = record.run().status() == v1::STATUS_PASSED;
  const bool available =
      std::ranges::any_of(scenario_.tests, &Scenario::Test::needs_absent_hardware);
  bool ran = false;
  for (const RunRecord::Leg& leg : record.legs()) {
    const v1::Leg& summary = leg.summary;
    Require(summary.status() == v1::STATUS_PASSED || summary.status() == v1::STATUS_FAILED ||
                !summary.reason().empty(),
            "a leg that did not run has no reason");
    Require(summary.counts().SerializeAsString() == leg.counts.SerializeAsString(),
            "a leg's counts are not its tests'");
    if (summary.status() == v1::STATUS_PASSED) CheckEvidence(record, leg);
    Require(!green || summary.status() == v1::STATUS_PASSED ||
                summary.status() == v1::STATUS_WITHHELD ||
                (available && !summary.has_began() && summary.status() == v1::STATUS_UNAVAILABLE),
            "a run is wrongly green");
    ran |= leg.counts.listed() > leg.counts.skipped();
    const bool cut_short = cancelled || summary.reason().find("worker") != std::string::npos ||
                           summary.reason().find("stopped after") != std::string::npos;
    for (const RunRecord::Test& test : leg.tests) CheckTest(test, cut_short);
  }
  Require(!green || ran, "a run is green though no test ran");
  for (const Execution& truth : executions_) {
    if (truth.run != record.run().id() || truth.replayed) continue;
    const v1::Leg& leg = record.legs()[truth.leg].summary;
    const auto& warnings = record.legs()[truth.leg].warnings;
    const auto tells = [](const std::string& text) {
      return text.find("are repeated") != std::string::npos;
    };
    const auto same = [&](const Execution& other) {
      return other.logged && other.run == truth.run && other.leg == truth.leg &&
             other.test == truth.test;
    };
    // The results of a test that only runs for its runner's exit are not logged.
    if (!truth.logged && std::ranges::any_of(warnings, tells) &&
        std::ranges::any_of(executions_, same)) {
      continue;
    }
    Require(truth.logged || !truth.acknowledged, "an acknowledged result is lost");
    Require(truth.logged || lost_.contains(truth.epoch), "finished work was thrown away");
    Require(!truth.logged || (leg.hardware() == truth.hardware.model() &&
                              leg.simulated() == truth.hardware.simulated()),
            "a result is labelled with other hardware");
  }
}

}  // namespace muster
