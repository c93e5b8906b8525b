#include "coordinator/schedule/leg/pending_evidence.h"

#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"

namespace muster {

PendingEvidence::PendingEvidence(const v1::Suite& suite)
    : has_exits_(!TraitsOf(suite.runner()).test_is_process),
      has_artifacts_(!suite.artifacts().empty()) {}

void PendingEvidence::Observe(TestNumber test, const v1::Attempt& attempt, WorkerId worker) {
  const v1::Outcome outcome = attempt.outcome();
  if (outcome == v1::OUTCOME_LOST) return;
  fruitful_.insert(worker);
  if (has_artifacts_) owing_artifacts_.insert(worker);
  if (!has_exits_) return;
  // A slot reports how one process ended before it starts the next.
  Process& process = processes_[{worker, attempt.slot()}];
  if (std::exchange(process.number, attempt.process()) != attempt.process()) process.tests.clear();
  process.tests.push_back(test);
  if (EndedItsProcess(outcome) || attempt.gpu_fault()) process.tests.clear();
}

std::vector<TestNumber> PendingEvidence::TakeOpenProcess(WorkerId worker, uint32_t slot_number) {
  auto entry = processes_.extract({worker, slot_number});
  return entry ? std::move(entry.mapped().tests) : std::vector<TestNumber>();
}

void PendingEvidence::KeepOnly(const std::set<WorkerId>& with_slots) {
  std::erase_if(owing_artifacts_, [&](WorkerId worker) { return !with_slots.contains(worker); });
}

}  // namespace muster
