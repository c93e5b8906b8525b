#include "worker/runners/ranks/rank_blame.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace muster {
namespace {

const LazyRE2 kHarnessFrame = {
    R"(  File ".*/(?:_pytest|pluggy|muster_pytest)/.*", line \d+ in .*\n?)", RE2::Latin1};

}  // namespace

bool MentionsLostPeer(std::string_view text) {
  static const LazyRE2 kSigns = {
      // gloo
      R"(Connection closed by peer|Read error \[.*\]:\d+|)"
      R"(gloo/transport/.*(?:Connection (?:reset|refused)|Broken pipe|Socket (?:unexpectedly )?closed)|)"
      R"(Timed out waiting \d+ms for (?:send|recv)|failed to pass monitoredBarrier|)"
      // The store
      R"(DistNetworkError|DistStoreError|)"
      // NCCL and RCCL
      R"(ncclRemoteError|remote process exited|NCCL communicator was aborted|)"
      R"(Watchdog caught collective operation timeout)",
      RE2::Latin1};
  return RE2::PartialMatch({text.data(), text.size()}, *kSigns);
}

RankSighting RankSighting::InOutput(const std::string& output) {
  // NCCL's collectives return at once, and the rank then waits for its GPU.
  static const LazyRE2 kWaiting = {
      R"(^  File ".*/torch/(?:distributed/.*|(?:cuda|accelerator)/.* in (?:synchronize|wait)\n))",
      RE2::Latin1};
  // Of the dumped threads, the test's is the one that pytest called.
  RankSighting sighting = {State::kUnknown};
  std::string frames;
  bool in_harness = false;
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    if (!absl::StartsWith(line, "  File \"")) {
      frames.clear();
      in_harness = false;
    } else if (!RE2::FullMatch({line.data(), line.size()}, *kHarnessFrame)) {
      absl::StrAppend(&frames, line, "\n");
    } else if (!std::exchange(in_harness, true)) {
      sighting.place = frames;
    }
  }
  if (!sighting.place.empty()) {
    sighting.state =
        RE2::PartialMatch(sighting.place, *kWaiting) ? State::kInCollective : State::kBusy;
  }
  return sighting;
}

const char* RankSighting::Describe() const {
  switch (state) {
    case State::kBusy:
      return "was busy outside torch.distributed";
    case State::kDone:
      return "had got through";
    case State::kInCollective:
      return "was waiting in a collective";
    default:
      return "was still running";
  }
}

std::optional<uint32_t> FindStraggler(const std::vector<RankSighting>& ranks) {
  // Among ranks in one state, it is the one with the least company.
  std::vector<std::pair<RankSighting::State, ptrdiff_t>> keys;
  keys.reserve(ranks.size());
  for (const RankSighting& rank : ranks) {
    keys.emplace_back(rank.state, std::ranges::count(ranks, rank.place, &RankSighting::place));
  }
  const auto [least, most] = std::ranges::minmax_element(keys);
  if (ranks.size() > 1 && *least == *most) return std::nullopt;
  return least - keys.begin();
}

std::string WithoutHarnessFrames(std::string output) {
  RE2::GlobalReplace(&output, *kHarnessFrame, "");
  return output;
}

}  // namespace muster
