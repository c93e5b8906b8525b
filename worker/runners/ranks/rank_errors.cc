#include "worker/runners/ranks/rank_errors.h"

#include <algorithm>

#include "common/model/limits.h"
#include "worker/runners/ranks/rank_blame.h"
#include "worker/runners/ranks/rank_results.h"

namespace muster {

void RankErrors::Add(uint32_t rank, LineEvent error) {
  any_ = true;
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.error.attempt.message() == error.attempt.message();
  });
  if (same == entries_.end()) {
    entries_.push_back({std::move(error), {rank}});
  } else if (!std::ranges::binary_search(same->ranks, rank)) {
    same->ranks.insert(std::ranges::lower_bound(same->ranks, rank), rank);
  }
  if (entries_.size() == kMaxErrorsInLeg) Report();
}

void RankErrors::Report() {
  const auto follows_another = [](const Entry& entry) {
    return entry.error.error_kind == v1::ERROR_KIND_EXIT &&
           MentionsLostPeer(entry.error.attempt.message());
  };
  if (!std::ranges::all_of(entries_, follows_another)) std::erase_if(entries_, follows_another);
  for (const auto& [error, ranks] : std::exchange(entries_, {})) {
    const std::string label = ranks.size() == ranks_ ? "" : RankLabel(ranks);
    mailbox_.ReportError(error.error_kind, label + error.attempt.message(), error.attempt.output(),
                         error.path);
  }
}

}  // namespace muster
