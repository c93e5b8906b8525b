#pragma once

#include <algorithm>

namespace muster {

// Returns whether it was there. Unlike std::erase, it stops at the first.
template <typename Sequence>
bool EraseOne(Sequence& sequence, const typename Sequence::value_type& value) {
  const auto found = std::ranges::find(sequence, value);
  if (found == sequence.end()) return false;
  sequence.erase(found);
  return true;
}

}  // namespace muster
