#include "coordinator/schedule/demand.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace muster {
namespace {

// A new pod takes about this long to start, so less work is not worth one.
constexpr double kSecondsForSlot = 60;

enum class Access { kNone, kHeld, kOpen };

// Says whether legs may use one pool. Working out a selector's hardware is slow, so it remembers
// what legs have in common.
class PoolAccess {
 public:
  PoolAccess(const Pool& pool, const Scheduler& scheduler) : pool_(pool), scheduler_(scheduler) {}

  Access Of(const ActiveLeg& active) {
    if (active.leg.finished()) return Access::kNone;
    if (active.pools.contains(&pool_)) return active.LacksSecrets() ? Access::kHeld : Access::kOpen;
    if (!active.pools.empty() || active.leg.listed()) return WorkOut(active);
    const auto [entry, added] =
        unplaced_.try_emplace({active.run.id, active.leg.summary().on(), active.LacksSecrets()});
    if (added) entry->second = WorkOut(active);
    return entry->second;
  }

 private:
  // The hardware that both a leg's selector and the pool's match.
  struct Overlap {
    absl::StatusOr<Selector> selector;
    std::vector<v1::Hardware> candidates;
  };

  const Overlap& OverlapWith(const std::string& on) {
    const auto [entry, added] = overlaps_.try_emplace(on);
    Overlap& overlap = entry->second;
    if (!added) return overlap;
    overlap.selector = Selector::Parse(on + "," + pool_.hardware.text());
    if (overlap.selector.ok()) overlap.candidates = overlap.selector->Candidates();
    return overlap;
  }

  Access WorkOut(const ActiveLeg& active) {
    const Policy& policy = scheduler_.policy();
    const Overlap& overlap = OverlapWith(active.leg.summary().on());
    Access access = Access::kNone;
    for (const v1::Hardware& candidate : overlap.candidates) {
      if (active.leg.listed() && candidate.model() != active.leg.summary().hardware()) continue;
      const auto holds = [&](const Pool& other) {
        return other.hardware.Covers(candidate, *overlap.selector) &&
               scheduler_.allocator().IsFull(other, active);
      };
      const bool open = !active.LacksSecrets() && std::ranges::none_of(policy.pools(), holds);
      access = open ? Access::kOpen : Access::kHeld;
      if (open) break;
    }
    if (access == Access::kNone) return access;
    return policy.Withholding(*overlap.selector, active.run.spec.trigger()) ? Access::kNone
                                                                            : access;
  }

  const Pool& pool_;
  const Scheduler& scheduler_;
  std::map<std::string_view, Overlap> overlaps_;
  std::map<std::tuple<RunId, std::string_view, bool>, Access> unplaced_;
};

size_t WantedDevices(const ActiveLeg& active) {
  const size_t open = active.slots();
  const auto for_speed = static_cast<size_t>(
      std::ceil(active.leg.tests().estimates().RemainingSeconds() / kSecondsForSlot));
  const size_t slots =
      std::max({std::min(for_speed, open + active.dispatcher.Unstarted()), open, size_t{1}});
  const v1::Resources& resources = active.request().resources;
  const size_t sharing = active.leg.sharing().limit();
  static const Selector kCpu = *Selector::Parse("cpu");
  const bool cpu = active.request().WantsSeveral() && active.placement.selector().Overlaps(kCpu);
  return (slots * std::max(cpu ? resources.cores() : resources.gpus(), 1U) + sharing - 1) / sharing;
}

}  // namespace

Demand DemandOn(const Pool& pool, const Scheduler& scheduler) {
  Demand demand;
  PoolAccess pool_access(pool, scheduler);
  for (const auto& [id, run] : scheduler.runs()) {
    for (const auto& active : run.legs) {
      const Access access = pool_access.Of(*active);
      if (access == Access::kHeld) ++demand.held_legs;
      if (access != Access::kOpen) continue;
      ++(active->slots() == 0 ? demand.queued_legs : demand.running_legs);
      demand.queued_tests += active->dispatcher.Unstarted();
      demand.backlog_seconds += active->leg.tests().estimates().RemainingSeconds();
      demand.wanted_slots += WantedDevices(*active);
    }
  }
  return demand;
}

}  // namespace muster
