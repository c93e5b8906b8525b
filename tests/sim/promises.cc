#include "tests/sim/promises.h"

#include <algorithm>

#include "common/names.h"

namespace muster {

void Require(bool condition, const char* broken) {
  if (!condition) throw std::logic_error(broken);
}

uint64_t Promises::Execute(const v1::Lease& lease, uint32_t test, WorkerId epoch,
                           bool on_bad_worker) {
  const bool fails = on_bad_worker ||
                     attempts_[{lease.run(), lease.leg(), test}]++ < scenario_.tests[test].failures;
  executions_.push_back({lease.run(), lease.leg(), test, epoch, lease.hardware(),
                         fails ? v1::OUTCOME_FAILED : v1::OUTCOME_PASSED});
  return executions_.size();
}

void Promises::CheckLease(const v1::Lease& lease,
                          const std::vector<const v1::Lease*>& others) const {
  Require(lease.main() || lease.hardware().platform() != "rocm", "ROCm served a pull request");
  Require(lease.suite().secret_env().at("SECRET") == "value", "a slot opened without its secret");
  for (const v1::Lease* other : others) {
    Require(other->number() != lease.number() &&
                (lease.gpus().empty() || other->gpus(0) != lease.gpus(0)),
            "two slots have one place");
  }
}

void Promises::CheckEvent(const RunRecord& record, const v1::RunEvent& event) {
  Require(event.position() == ++positions_[record.run().id()], "the log has a gap or a repeat");
  if (!event.has_result()) return;
  const v1::RunEvent::Result& result = event.result();
  const RunRecord::Leg& leg = record.legs()[result.leg()];
  Require(leg.tests.at(result.test()).outcome == v1::OUTCOME_UNSPECIFIED,
          "a test has two outcomes");
  Require(result.outcome() != v1::OUTCOME_NOT_RUN || !result.reason().empty(),
          "what did not run has no reason");
  if (!result.has_attempt() || result.attempt().outcome() == v1::OUTCOME_LOST) return;
  Execution& truth = execution(result.attempt().process());
  Require(truth.run == record.run().id() && truth.leg == result.leg() &&
              truth.test == result.test() && truth.outcome == result.attempt().outcome(),
          "an attempt is not what happened");
  Require(!std::exchange(truth.logged, true), "an attempt is counted twice");
}

void Promises::CheckIdleness(const Scheduler& scheduler, bool calm, double now) {
  constexpr double kMostIdleSeconds = 0.6;
  bool idle = false;
  for (const auto& [id, run] : scheduler.runs()) {
    for (const auto& active : run.legs) {
      const Leg& leg = active->leg;
      const bool waits = !leg.finished() && !leg.stopped() &&
                         (!leg.queue().empty() || active->sharder.slots() == 0);
      const auto innocent = [&](const Fleet::Worker& worker, const v1::Hardware&) {
        return !leg.inquiry().IsGuilty(worker.id);
      };
      idle |= calm && waits &&
              active->placement.Cheapest(leg.summary(), innocent,
                                         Fleet::IfFree(active->placement.claimant()));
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
  Require(count(v1::OUTCOME_PASSED) == (test.outcome == v1::OUTCOME_PASSED ? 1 : 0),
          "a test is green without passing once");
  Require(test.outcome != v1::OUTCOME_FAILED || test.verdict != v1::VERDICT_UNSPECIFIED,
          "a failure has no verdict");
  if (cut_short || test.reason.find("were lost") != std::string::npos) return;
  Require(test.outcome != v1::OUTCOME_NOT_RUN, "a test was dropped");
  Require(test.outcome != v1::OUTCOME_FAILED || count(v1::OUTCOME_FAILED) > scenario_.retries,
          "a fault of the fleet cost a test its retry");
}

void Promises::CheckEnd(const RunRecord& record) const {
  const bool cancelled = record.run().status() == v1::STATUS_CANCELLED;
  for (const RunRecord::Leg& leg : record.legs()) {
    const v1::Leg& summary = leg.summary;
    Require(summary.status() == v1::STATUS_PASSED || summary.status() == v1::STATUS_FAILED ||
                !summary.reason().empty(),
            "a leg that did not run has no reason");
    Require(summary.counts().SerializeAsString() == leg.counts.SerializeAsString(),
            "a leg's counts are not its tests'");
    Require(summary.status() != v1::STATUS_PASSED || leg.counts.passed() == scenario_.tests.size(),
            "a leg is wrongly green");
    Require(record.run().status() != v1::STATUS_PASSED || summary.status() == v1::STATUS_PASSED ||
                summary.status() == v1::STATUS_WITHHELD,
            "a run is wrongly green");
    const bool cut_short = cancelled || summary.reason().find("worker") != std::string::npos;
    Require(cut_short || summary.status() == v1::STATUS_WITHHELD ||
                leg.tests.size() == scenario_.tests.size(),
            "a leg lost its list");
    for (const RunRecord::Test& test : leg.tests) CheckTest(test, cut_short);
  }
  for (const Execution& truth : executions_) {
    if (truth.run != record.run().id()) continue;
    const v1::Leg& leg = record.legs()[truth.leg].summary;
    Require(truth.logged || !truth.acknowledged, "an acknowledged result is lost");
    Require(truth.logged || lost_.contains(truth.epoch), "finished work was thrown away");
    Require(!truth.logged || (leg.hardware() == truth.hardware.model() &&
                              leg.simulated() == truth.hardware.simulated()),
            "a result is labelled with other hardware");
  }
}

}  // namespace muster
