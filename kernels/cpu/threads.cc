// OpenMP, so that a host such as PyTorch shares its pool with us rather than spinning against it.

#include "kernels/cpu/threads.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/float_mode.h"
#include "kernels/matrix.h"

namespace muster::kernels::cpu {
namespace {

// Ranges shrink as the work runs out, so that threads end together even if one is slowed.
constexpr int64_t kRangesPerThread = 2;

}  // namespace

int DefaultThreadCount() {
  // Counting a team needs no omp.h, which Clang's tools lack unless its runtime is installed.
  int count = 0;
#pragma omp parallel reduction(+ : count)
  ++count;
  return count;
}

void Threads::For(const Split& split, const std::function<void(int64_t, int64_t)>& body) const {
  if (split.items == 0) return;
  const int64_t worthwhile = split.items * split.work_per_item / std::max<int64_t>(least_work, 1);
  const int64_t team = std::clamp<int64_t>(worthwhile, 1, std::max(count, 1));
  std::atomic<int64_t> next = 0;
#pragma omp parallel num_threads(team) if (team > 1)
  for (int64_t begin = next; begin < split.items;) {
    const int64_t left = split.items - begin;
    const int64_t share = team == 1 ? left : CeilDiv(left, team * kRangesPerThread);
    const int64_t end = begin + std::min({RoundUp(share, split.step), split.most, left});
    if (!next.compare_exchange_weak(begin, end)) continue;
    const DefaultFloatMode mode;
    body(begin, end);
    begin = next;
  }
}

}  // namespace muster::kernels::cpu
