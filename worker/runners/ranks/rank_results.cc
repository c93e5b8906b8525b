#include "worker/runners/ranks/rank_results.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace muster {
namespace {

int Weight(const LineEvent& result) {
  constexpr v1::Outcome kRising[] = {v1::OUTCOME_PASSED, v1::OUTCOME_SKIPPED, v1::OUTCOME_XFAILED};
  return std::ranges::find(kRising, result.attempt.outcome()) - kRising;
}

}  // namespace

std::string RankLabel(const std::vector<uint32_t>& ranks) {
  return absl::StrCat(ranks.size() == 1 ? "rank " : "ranks ", absl::StrJoin(ranks, ", "), ": ");
}

std::string RankSection(uint32_t rank, const std::string& output, const std::string& state) {
  if (output.empty() && state.empty()) return "";
  return absl::StrCat("=== rank ", rank, state.empty() ? "" : " ", state, " ===\n", output,
                      output.empty() || output.ends_with('\n') ? "" : "\n");
}

LineEvent MergeResults(const std::vector<LineEvent>& results) {
  const auto deciding = std::ranges::max_element(results, {}, Weight);
  LineEvent merged = *deciding;
  v1::Attempt& attempt = merged.attempt;
  attempt.clear_output();
  for (uint32_t rank = 0; rank < results.size(); ++rank) {
    const v1::Attempt& own = results[rank].attempt;
    if (own.outcome() != attempt.outcome()) attempt.set_rank(deciding - results.begin());
    attempt.mutable_output()->append(RankSection(rank, own.output()));
    attempt.set_seconds(std::max(attempt.seconds(), own.seconds()));
    attempt.set_gpu_memory_bytes(std::max(attempt.gpu_memory_bytes(), own.gpu_memory_bytes()));
    attempt.mutable_properties()->insert(own.properties().begin(), own.properties().end());
    merged.gpu_fault = std::max(merged.gpu_fault, results[rank].gpu_fault);
  }
  return merged;
}

}  // namespace muster
