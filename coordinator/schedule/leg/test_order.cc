#include "coordinator/schedule/leg/test_order.h"

#include <algorithm>

namespace muster {

bool Position::HasPassed(TestNumber test) const {
  if (!order_->matters()) return false;
  for (const Position* position = this; position != nullptr; position = position->before_) {
    const auto found = position->ranks_.find(order_->SequenceOf(test));
    if (found != position->ranks_.end() && found->second >= order_->RankOf(test)) return true;
  }
  return false;
}

void Position::Pass(TestNumber test) {
  if (!order_->matters()) return;
  uint32_t& rank = ranks_[order_->SequenceOf(test)];
  rank = std::max(rank, order_->RankOf(test));
}

void Position::GoBack(TestNumber test, const Position& other) {
  if (!order_->matters()) return;
  const uint32_t sequence = order_->SequenceOf(test);
  ranks_.erase(sequence);
  if (const auto found = other.ranks_.find(sequence); found != other.ranks_.end()) {
    ranks_.insert(*found);
  }
}

}  // namespace muster
