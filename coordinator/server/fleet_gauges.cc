#include "coordinator/server/fleet_gauges.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <map>
#include <utility>

#include "common/model/platform_traits.h"
#include "coordinator/schedule/demand.h"

namespace muster {
namespace {

using prometheus::Family;
using prometheus::Gauge;

constexpr const char* kSlotStates[] = {"busy", "free", "quarantined"};

const char* StateOf(const Fleet::Worker& worker, size_t device) {
  return worker.IsQuarantined(device)           ? "quarantined"
         : worker.devices[device].slots.empty() ? "free"
                                                : "busy";
}

const char* StateOf(const Fleet::Worker& worker) {
  if (!worker.connected) return "disconnected";
  return worker.draining || worker.leaving ? "draining" : worker.taken_out ? "taken_out" : "ready";
}

// A fleet with no pools of its own is shown by platform.
const std::vector<Pool>& PoolsToShow(const Policy& policy) {
  static const std::vector<Pool> kByPlatform = [] {
    std::vector<Pool> pools;
    for (const PlatformTraits& one : kPlatforms) {
      pools.push_back({one.name, *Selector::Parse(one.name)});
    }
    return pools;
  }();
  return policy.pools().empty() ? kByPlatform : policy.pools();
}

using Model = std::pair<std::string_view, bool>;  // Its name, and whether it is simulated.

// Finding a gauge by its labels costs too much to do for each device.
struct Tally {
  // A worker's devices must come one after another.
  void Add(const Fleet::Worker& worker, size_t device) {
    if (std::exchange(last, &worker) != &worker) ++workers;
    ++slots[StateOf(worker, device)];
  }

  const Fleet::Worker* last = nullptr;
  int workers = 0;
  std::map<std::string_view, int> slots;  // By state.
};

class FleetGauges {
 public:
  explicit FleetGauges(const Scheduler& scheduler) : scheduler_(scheduler) {
    CountHardware();
    CountLegs();
    for (const Pool& pool : PoolsToShow(scheduler.policy())) {
      CountWorkers(pool);
      CountDemand(pool);
    }
  }

  std::vector<prometheus::MetricFamily> Collect() const { return registry_.Collect(); }

 private:
  Family<Gauge>& Named(const std::string& name, const std::string& help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry_);
  }

  void CountHardware() {
    std::map<Model, Tally> tallies;
    for (const auto& [id, worker] : scheduler_.fleet().workers()) {
      for (size_t device = 0; device < worker.devices.size(); ++device) {
        const v1::Hardware& hardware = worker.HardwareAt(device);
        tallies[{hardware.model(), hardware.simulated()}].Add(worker, device);
      }
    }
    Family<Gauge>& workers = Named("muster_workers", "Workers that offer this hardware.");
    Family<Gauge>& slots = Named("muster_slots", "Slots, by whether a leg holds them.");
    for (auto& [key, tally] : tallies) {
      const std::string model(key.first);
      workers.Add(On(model, key.second)).Set(tally.workers);
      for (const char* state : kSlotStates) {
        slots.Add(On(model, key.second, {{"state", state}})).Set(tally.slots[state]);
      }
    }
  }

  void CountLegs() {
    Gauge& legs = Named("muster_queued_legs", "Legs that wait for a slot.").Add({});
    Family<Gauge>& tests = Named("muster_queued_tests", "Tests that have not started.");
    for (const auto& [id, run] : scheduler_.runs()) {
      for (const auto& active : run.legs) {
        const v1::Leg& leg = active->leg.summary();
        if (leg.status() == v1::STATUS_QUEUED) legs.Increment();
        if (active->leg.finished() || leg.hardware().empty()) continue;
        tests.Add(On(leg.hardware(), leg.simulated()))
            .Increment(static_cast<double>(active->dispatcher.Unstarted()));
      }
    }
  }

  void CountWorkers(const Pool& pool) {
    Family<Gauge>& workers = Named("muster_pool_workers", "A pool's workers, by state.");
    Family<Gauge>& slots = Named("muster_pool_slots", "A pool's slots, by state.");
    const auto in = [&](bool simulated, const char* state) {
      return Marked(simulated, {{"pool", pool.name}, {"state", state}});
    };
    for (const char* state : {"ready", "draining", "taken_out", "disconnected"}) {
      workers.Add(in(false, state));
    }
    for (const char* state : kSlotStates) slots.Add(in(false, state));
    std::map<std::pair<bool, const char*>, int> members, devices;  // By the labels of `in`.
    for (const auto& [id, worker] : scheduler_.fleet().workers()) {
      bool member = false, matches = false;
      for (size_t device = 0; device < worker.devices.size(); ++device) {
        const v1::Hardware& hardware = worker.HardwareAt(device);
        if (device == 0 || worker.IsGpu(device - 1)) {  // Its CPU slots are all alike.
          matches = pool.hardware.Matches(hardware, worker.inventory.labels());
        }
        if (!matches) continue;
        ++devices[{hardware.simulated(), StateOf(worker, device)}];
        if (!std::exchange(member, true)) ++members[{hardware.simulated(), StateOf(worker)}];
      }
    }
    for (const auto& [key, count] : members) {
      workers.Add(in(key.first, key.second)).Increment(count);
    }
    for (const auto& [key, count] : devices) slots.Add(in(key.first, key.second)).Increment(count);
  }

  void CountDemand(const Pool& pool) {
    const auto set = [&](const char* name, const char* help, auto value,
                         prometheus::Labels labels = {}) {
      labels.emplace("pool", pool.name);
      Named(name, help).Add(labels).Set(static_cast<double>(value));
    };
    const Demand demand = DemandOn(pool, scheduler_);
    for (const auto& [state, legs] : {std::pair("queued", demand.queued_legs),
                                      {"running", demand.running_legs},
                                      {"held", demand.held_legs}}) {
      set("muster_pool_legs", "Legs that a pool could serve, by state.", legs, {{"state", state}});
    }
    set("muster_pool_queued_tests", "Their tests that have not started.", demand.queued_tests);
    set("muster_pool_backlog_seconds", "Their work that is left, for one slot.",
        demand.backlog_seconds);
    set("muster_pool_wanted_slots", "Slots that they hold, or could use.", demand.wanted_slots);
    if (scheduler_.policy().pools().empty()) return;
    const Ledger& ledger = scheduler_.allocator().ledger();
    const Usage usage = ledger.contains(pool.name) ? ledger.at(pool.name) : Usage();
    set("muster_pool_spent_gpu_seconds", "GPU time since 00:00 UTC.", usage.main + usage.other);
    if (pool.gpu_hours_per_day) {
      set("muster_pool_budget_gpu_seconds", "GPU time for a day.", *pool.gpu_hours_per_day * 3600);
    }
  }

  const Scheduler& scheduler_;
  prometheus::Registry registry_;
};

}  // namespace

std::vector<prometheus::MetricFamily> CollectFleetGauges(const Scheduler& scheduler) {
  return FleetGauges(scheduler).Collect();
}

prometheus::Labels Marked(bool simulated, prometheus::Labels labels) {
  labels.emplace("simulated", simulated ? "true" : "false");
  return labels;
}

prometheus::Labels On(const std::string& model, bool simulated, prometheus::Labels more) {
  more.emplace("hardware", model);
  return Marked(simulated, std::move(more));
}

}  // namespace muster
