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

Access AccessOf(const ActiveLeg& active, const Pool& pool, const Scheduler& scheduler) {
  if (active.pools.contains(&pool)) return active.LacksSecrets() ? Access::kHeld : Access::kOpen;
  const auto both = Selector::Parse(active.leg.summary().on() + "," + pool.hardware.text());
  if (!both.ok() || scheduler.policy().Withholding(*both, active.run.spec.trigger())) {
    return Access::kNone;
  }
  Access access = Access::kNone;
  for (const v1::Hardware& candidate : both->Candidates()) {
    if (active.leg.listed() && candidate.model() != active.leg.summary().hardware()) continue;
    const auto holds = [&](const Pool& other) {
      return other.hardware.Covers(candidate, *both) && scheduler.allocator().IsFull(other, active);
    };
    if (!active.LacksSecrets() && std::ranges::none_of(scheduler.policy().pools(), holds)) {
      return Access::kOpen;
    }
    access = Access::kHeld;
  }
  return access;
}

// AccessOf is slow, and gives one answer for the legs of a run that ask for the same hardware and
// have not had any.
class AccessCache {
 public:
  AccessCache(const Pool& pool, const Scheduler& scheduler) : pool_(pool), scheduler_(scheduler) {}

  Access Of(const ActiveLeg& active) {
    if (active.leg.finished()) return Access::kNone;
    if (!active.pools.empty() || active.leg.listed()) return AccessOf(active, pool_, scheduler_);
    const auto [entry, added] =
        known_.try_emplace({active.run.id, active.leg.summary().on(), active.LacksSecrets()});
    if (added) entry->second = AccessOf(active, pool_, scheduler_);
    return entry->second;
  }

 private:
  const Pool& pool_;
  const Scheduler& scheduler_;
  std::map<std::tuple<RunId, std::string_view, bool>, Access> known_;
};

size_t WantedDevices(const ActiveLeg& active) {
  const size_t open = active.slots();
  const auto for_speed = static_cast<size_t>(
      std::ceil(active.leg.tests().estimates().RemainingSeconds() / kSecondsForSlot));
  const size_t slots =
      std::max({std::min(for_speed, open + active.dispatcher.Unstarted()), open, size_t{1}});
  const v1::Resources& resources = active.request().resources;
  const size_t sharing = std::max(resources.slots_per_gpu(), 1U);
  static const Selector kCpu = *Selector::Parse("cpu");
  const bool cpu = active.placement.selector().Overlaps(kCpu);
  return (slots * std::max(cpu ? resources.cores() : resources.gpus(), 1U) + sharing - 1) / sharing;
}

}  // namespace

Demand DemandOn(const Pool& pool, const Scheduler& scheduler) {
  Demand demand;
  AccessCache accesses(pool, scheduler);
  for (const auto& [id, run] : scheduler.runs()) {
    for (const auto& active : run.legs) {
      const Access access = accesses.Of(*active);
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
