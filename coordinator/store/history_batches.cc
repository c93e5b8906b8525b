#include "coordinator/store/history_batches.h"

#include <algorithm>
#include <iterator>

#include "common/model/outcomes.h"

namespace muster {

void HistoryBatches::Add(const v1::RunEvent& event, std::vector<HistoryEntry>& due) {
  if (event.has_listed()) listed_[event.listed().leg()] += event.listed().ids_size();
  const v1::RunEvent::Result& result = event.result();
  if (result.outcome() == v1::OUTCOME_UNSPECIFIED) return;

  const uint32_t first = result.test() / kTests * kTests;
  const auto found = batches_.try_emplace({result.leg(), first}).first;
  Batch& batch = found->second;
  if ((result.has_attempt() || result.has_seconds()) && result.outcome() != v1::OUTCOME_NOT_RUN) {
    const bool clean = result.cause().empty() && !IsFailure(result.outcome());
    (clean ? batch.waiting : due)
        .push_back({result.id(),
                    result.has_attempt() ? result.attempt().seconds() : result.seconds(),
                    result.outcome(), !result.cause().empty(), result.leg(), result.polluted(),
                    result.needs_whole_gpu(), result.gpu_memory_bytes()});
  }
  if (++batch.ended < kTests && first + batch.ended < listed_[result.leg()]) return;
  std::ranges::move(batch.waiting, std::back_inserter(due));
  batches_.erase(found);
}

}  // namespace muster
