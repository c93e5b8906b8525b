#include "coordinator/schedule/leg/bad_worker_detector.h"

#include <algorithm>

#include "common/model/outcomes.h"

namespace muster {
namespace {

constexpr size_t kWitnesses = 3;
// Rarer failures are what a suite's own flakes look like.
constexpr size_t kMostPassesForFailure = 20;

void Release(std::vector<TestNumber>& held, BadWorkerDetector::Decision& decision) {
  decision.released.insert(decision.released.end(), held.begin(), held.end());
  held.clear();
}

}  // namespace

WorkerFinding JudgeWorker(const WorkerEvidence& evidence) {
  WorkerFinding finding;
  finding.suspect = evidence.witnesses >= kWitnesses &&
                    evidence.witnesses * kMostPassesForFailure >= evidence.passes;
  finding.bad = finding.suspect && evidence.confirmed >= kWitnesses;
  if (finding.suspect && !finding.bad) {
    finding.confirmations_lacking = kWitnesses - evidence.confirmed;
  }
  // A suite that fails everywhere should cost only one more attempt.
  if (evidence.failed_tests >= kWitnesses) {
    finding.opinions_wanted = evidence.witnesses == 0 ? 1 : kWitnesses;
  }
  return finding;
}

WorkerFinding BadWorkerDetector::FindingOn(WorkerId worker, const Case& facts,
                                           size_t confirmed) const {
  return JudgeWorker(
      {workers_.at(worker).passes, facts.failed_tests, facts.witnesses.size(), confirmed});
}

void BadWorkerDetector::Observe(const Observation& attempt) {
  const bool passed = attempt.outcome == v1::OUTCOME_PASSED, failed = IsFailure(attempt.outcome);
  const size_t passes = workers_[attempt.worker].passes += passed ? 1 : 0;
  if (failed &&
      failures_.try_emplace(attempt.test, FirstFailure{attempt.worker, attempt.telling}).second &&
      attempt.telling) {
    ++cases_[attempt.worker].failed_tests;
  }
  const auto found = failures_.find(attempt.test);
  if (found == failures_.end() || !found->second.telling) return;
  FirstFailure& first = found->second;
  Case& facts = cases_[first.worker];
  if (first.worker == attempt.worker) {
    first.confirmed |= failed && first.passed_on != 0 && attempt.fresh && attempt.telling;
    // A fresh process mended it, so an earlier test was to blame and not the worker.
    facts.cleared |= passed && first.passed_on != 0;
  } else if (!passed) {
    facts.cleared |= passes > 0;
  } else if (std::exchange(first.passed_on, attempt.worker) == 0) {
    facts.witnesses.push_back(attempt.test);
  }
}

bool BadWorkerDetector::Hold(TestNumber test, v1::Outcome outcome) {
  const auto found = failures_.find(test);
  if (found == failures_.end() || !found->second.telling || workers_.size() < 2) return false;
  const FirstFailure& first = found->second;
  Case& facts = cases_[first.worker];
  facts.confirming.erase(test);
  const bool witness = first.passed_on != 0;
  if (facts.cleared || facts.bad ||
      !(witness || (IsFailure(outcome) && workers_[first.worker].passes == 0))) {
    return false;
  }
  (witness ? facts.held_witnesses : facts.held_failures).push_back(test);
  return true;
}

void BadWorkerDetector::Weigh(WorkerId worker, Case& facts, Decision& decision) {
  if (!FindingOn(worker, facts).suspect) return;
  const std::string& kind = workers_.at(worker).kind;
  std::erase_if(facts.witnesses, [&](TestNumber test) {
    return kind.empty() || workers_.at(failures_.at(test).passed_on).kind != kind;
  });
  std::vector<TestNumber> confirmed;
  std::ranges::copy_if(facts.witnesses, std::back_inserter(confirmed),
                       [&](TestNumber test) { return failures_.at(test).confirmed; });
  const WorkerFinding finding = FindingOn(worker, facts, confirmed.size());
  if (finding.bad) {
    facts.bad = true;
    decision.bad = worker;
    decision.witnesses.assign(confirmed.begin(), confirmed.begin() + kWitnesses);
    absl::erase_if(failures_, [&](const auto& entry) {
      if (entry.second.worker == worker) decision.failed_there.push_back(entry.first);
      return entry.second.worker == worker;
    });
    return;
  }
  std::erase_if(facts.held_witnesses, [&](TestNumber test) {
    FirstFailure& first = failures_.at(test);
    if (facts.confirming.size() >= finding.confirmations_lacking || first.confirmed ||
        std::exchange(first.probed_there, true)) {
      return false;
    }
    facts.confirming.insert(test);
    decision.probes.push_back({test, worker, /*on_suspect=*/true});
    return true;
  });
}

void BadWorkerDetector::AskForOpinions(WorkerId worker, Case& facts, Decision& decision) {
  const size_t wanted = FindingOn(worker, facts).opinions_wanted;
  for (size_t i = facts.held_failures.size(); i-- > 0 && facts.opinions < wanted;) {
    const TestNumber test = facts.held_failures[i];
    if (std::exchange(failures_.at(test).probed_elsewhere, true)) continue;
    facts.held_failures.erase(facts.held_failures.begin() + static_cast<ptrdiff_t>(i));
    decision.probes.push_back({test, worker, /*on_suspect=*/false});
    ++facts.opinions;
  }
}

BadWorkerDetector::Decision BadWorkerDetector::Decide(bool last) {
  Decision decision;
  for (auto& [worker, facts] : cases_) {
    if (!facts.bad && !facts.cleared && !decision.bad) Weigh(worker, facts, decision);
    const bool closed = facts.bad || facts.cleared;
    if (closed) Release(facts.held_witnesses, decision);
    if (closed || workers_[worker].passes > 0) Release(facts.held_failures, decision);
    if (!closed) AskForOpinions(worker, facts, decision);
  }
  if (!last || !decision.probes.empty() || decision.bad) return decision;
  for (auto& [worker, facts] : cases_) {
    facts.cleared = true;
    Release(facts.held_witnesses, decision);
    Release(facts.held_failures, decision);
  }
  return decision;
}

void BadWorkerDetector::DropHeld() {
  for (auto& [worker, facts] : cases_) {
    facts.held_failures.clear();
    facts.held_witnesses.clear();
    facts.confirming.clear();
    facts.opinions = 0;
  }
  for (auto& [test, first] : failures_) first.probed_elsewhere = first.probed_there = false;
}

bool BadWorkerDetector::IsBad(WorkerId worker) const {
  const auto found = cases_.find(worker);
  return found != cases_.end() && found->second.bad;
}

bool BadWorkerDetector::Doubts(WorkerId worker) const {
  const auto found = cases_.find(worker);
  return found != cases_.end() && found->second.failed_tests >= kWitnesses &&
         !found->second.cleared && !found->second.bad && workers_.size() > 1;
}

}  // namespace muster
