#include "coordinator/schedule/fleet/allocator.h"

#include <algorithm>
#include <queue>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "coordinator/schedule/leg/whole_gpu.h"

namespace muster {
namespace {

// Of a device whose slot is ending anyway, would end if asked, or must be waited for.
constexpr int kEnding = 1;
constexpr int kWilling = 100;
constexpr int kUnwilling = 10'000;

GpuSharing::Host HostOf(const Fleet::Worker& worker, size_t gpu) {
  return GpuSharing::Host::Of(worker.inventory, worker.HardwareAt(gpu));
}

// How many of the leg's slots that device takes.
uint32_t LimitOf(const ActiveLeg& active, const Fleet::Worker& worker, size_t device) {
  return worker.IsGpu(device) ? active.leg.sharing().LimitOn(HostOf(worker, device)) : 1;
}

Fleet::Cost IfEmpty(const SlotRequest& request) {
  const auto of = [&request](const Fleet::Device& device) {
    return Fleet::MayHave(request, device) && device.slots.empty() ? std::optional(0)
                                                                   : std::nullopt;
  };
  return {.of = of, .only_free = true};
}

uint32_t CoresOf(const Fleet::DeviceSet& set, const v1::Resources& resources, uint32_t sharing) {
  if (resources.cores() > 0) return resources.cores();
  const v1::Inventory& inventory = set.worker->inventory;
  const size_t parts =
      set.worker->IsGpu(set.devices[0]) ? inventory.gpus_size() * sharing : inventory.cpu_slots();
  return std::max<size_t>(1, inventory.cores() * set.devices.size() / parts);
}

// Whether the leg may open a slot on a worker where it has none. Main's code has been through its
// pull request, so it need not prove that it is harmless.
bool MaySpread(const ActiveLeg& active) {
  return active.leg.has_list() || active.run.main ||
         active.dispatcher.workers().size() < MostWorkersBeforeListing(active.leg.losses());
}

}  // namespace

void Allocator::Charge(double seconds) {
  if (policy_.pools().empty()) return;
  for (const auto& [id, slot] : slots_.all()) {
    if (slot.gpus == 0) continue;
    for (const Pool* pool : slot.pools) {
      Usage& usage = ledger_[pool->name];
      (legs_.at(slot.leg)->run.main ? usage.main : usage.other) +=
          slot.gpus * seconds / static_cast<double>(1 + slot.neighbours.size());
    }
  }
}

bool Allocator::IsFull(const Pool& pool, const ActiveLeg& active) const {
  if (active.pools.contains(&pool)) return false;
  const auto runs = legs_in_pool_.find(&pool);
  return IsSpent(pool, ledger_, active.run.main) ||
         (pool.max_runs > 0 && runs != legs_in_pool_.end() &&
          runs->second.size() >= pool.max_runs && !runs->second.contains(active.run.id));
}

Fleet::Suits Allocator::Admits(const ActiveLeg& active) const {
  return [this, &active](const Fleet::Worker& worker, const v1::Hardware& hardware) {
    return (MaySpread(active) || active.dispatcher.workers().contains(worker.id)) &&
           !active.LacksSecrets() && !active.dispatcher.Bars(worker.id) &&
           !active.leg.tracker().detector().IsBad(worker.id) &&
           std::ranges::none_of(policy_.PoolsOf(hardware, worker.inventory.labels()),
                                [&](const Pool* pool) { return IsFull(*pool, active); });
  };
}

Fleet::Cost Allocator::IfFree(const ActiveLeg& active) const {
  const SlotRequest& request = active.request();
  if (active.leg.sharing().limit() == 1) return IfEmpty(request);
  return {[this, &active, &request](const Fleet::Device& device) -> std::optional<int> {
    if (!Fleet::MayHave(request, device)) return std::nullopt;
    if (device.slots.empty()) return 0;
    if (device.holder != request.leg) return std::nullopt;
    const SlotRecord& slot = slots_.at(device.slots[0]);
    const bool has_room =
        device.slots.size() < LimitOf(active, *fleet_.Find(slot.worker), slot.devices[0]) &&
        MayJoin(slot, active.leg.tests());
    return has_room ? std::optional<int>(device.slots.size()) : std::nullopt;
  }};
}

std::string Allocator::WhatHolds(const ActiveLeg& active) const {
  const v1::Leg& leg = active.leg.summary();
  std::string limit;
  const auto note_limit = [&](const Fleet::Worker& worker, const v1::Hardware& hardware) {
    for (const Pool* pool : policy_.PoolsOf(hardware, worker.inventory.labels())) {
      if (!IsFull(*pool, active)) continue;
      limit = IsSpent(*pool, ledger_, active.run.main)
                  ? "its budget for today is spent"
                  : "it takes " + Plural(pool->max_runs, "run") + " at a time";
      limit = absl::StrCat("waiting for pool ", pool->name, ": ", limit);
      return false;
    }
    return true;
  };
  if (active.placement.Absence(leg, note_limit)) return limit;
  const v1::Resources& resources = active.request().resources;
  if (!resources.lock().empty() && !active.placement.Cheapest(leg, Admits(active), Fleet::Any())) {
    return "waiting for the lock " + resources.lock();
  }
  if (resources.gpus() > 1) {
    return absl::StrCat("waiting for ", resources.gpus(), " free GPUs on one worker");
  }
  return "waiting for a free slot";
}

bool Allocator::Yields(const ActiveLeg& from, size_t devices, bool has_had_its_turn,
                       const ActiveLeg& to) const {
  if (&from == &to || !from.leg.listed() || (from.run.main && !to.run.main)) return false;
  if (to.run.main && !from.run.main) return true;
  if (!has_had_its_turn) return false;
  // Or it would never find enough devices free at once.
  if (to.request().WantsSeveral() && to.slots() == 0 && !from.request().WantsSeveral()) return true;
  if (&from.run == &to.run) return false;
  const size_t theirs = slots_.ShareOf(to.run.id);
  return theirs == 0 || slots_.ShareOf(from.run.id) >= theirs + 2 * devices;
}

bool Allocator::GivesWay(const SlotRecord& slot, const ActiveLeg& to, double now) const {
  return Yields(*legs_.at(slot.leg), slot.devices.size(),
                slot.holdings.ready && now >= slot.turn_ends, to);
}

void Allocator::MakeRoom(ActiveLeg& active, const std::vector<ActiveLeg*>& holders, double now) {
  const SlotRequest& request = active.request();
  const auto yields = [&](const ActiveLeg* from) {
    return Yields(*from, 1, from->dispatcher.first_turn_ends() <= now, active);
  };
  if (!request.WantsSeveral() && std::ranges::none_of(holders, yields)) return;
  const bool patient = request.WantsSeveral() && active.slots() == 0;
  const auto cost = [&](const Fleet::Device& device) -> std::optional<int> {
    if (!Fleet::MayHave(request, device)) return std::nullopt;
    int price = 0;
    for (const SlotId id : device.slots) {
      const SlotRecord& slot = slots_.at(id);
      if (slot.leg == request.leg) return std::nullopt;
      price = std::max(price, slot.ending()                 ? kEnding
                              : GivesWay(slot, active, now) ? kWilling
                                                            : kUnwilling);
    }
    return price < kUnwilling || patient ? std::optional(price) : std::nullopt;
  };
  const auto set = active.placement.Cheapest(
      active.leg.summary(), Admits(active),
      request.WantsSeveral() ? Fleet::Cost{cost} : Fleet::Cost{cost, kWilling, kEnding});
  if (!set) return;
  fleet_.Reserve(*set, request);
  std::vector<SlotId> willing;
  for (const size_t device : set->devices) {
    std::ranges::copy_if(set->worker->devices[device].slots, std::back_inserter(willing),
                         [&](SlotId id) { return GivesWay(slots_.at(id), active, now); });
  }
  for (const SlotId id : willing) slots_.MoveOn(slots_.at(id), SlotRecord::Phase::kGivingWay);
}

v1::Lease& Allocator::NewLease(const ActiveLeg& active, const Fleet::DeviceSet& set, SlotId id) {
  const v1::RunSpec& spec = active.run.spec;
  v1::Lease& lease = *actions_.NewOrder(set.worker->id, id).mutable_open();
  lease.set_run(active.run.summary.id());
  lease.set_leg(active.leg.summary().index());
  *lease.mutable_suite() = active.leg.suite();
  lease.mutable_suite()->clear_only_tests();
  *lease.mutable_matrix() = MatrixValuesOf(active.leg.suite(), active.leg.summary());
  *lease.mutable_submitted() = active.run.summary.submitted();
  lease.set_directory(spec.directory());
  lease.set_snapshot(spec.snapshot());
  lease.set_root(spec.root());
  lease.set_root_alias(spec.root_alias());
  lease.set_project(spec.project());
  lease.set_main(active.run.main);
  *lease.mutable_hardware() = set.hardware();
  const uint32_t sharing = LimitOf(active, *set.worker, set.devices[0]);
  if (set.worker->IsGpu(set.devices[0])) {
    lease.mutable_gpus()->Add(set.devices.begin(), set.devices.end());
    lease.set_takes_processes(active.leg.sharing().takes_processes());
    // The worker counts MUSTER_SLOTS from this.
    if (sharing > 1) lease.mutable_suite()->mutable_resources()->set_slots_per_gpu(sharing);
  }
  lease.set_cores(CoresOf(set, active.request().resources, sharing));
  lease.set_only_worker(closed_fleet_ || spec.trial());
  *lease.mutable_seeds() = active.leg.summary().seeds();
  active.records.AddTo(lease);
  return lease;
}

bool Allocator::IsOnlySet(const ActiveLeg& active, const Fleet::DeviceSet& set) const {
  if (LimitOf(active, *set.worker, set.devices[0]) > 1) return false;
  const auto other = [&](const Fleet::Device& device) {
    const auto is_it = [&](size_t own) { return &set.worker->devices[own] == &device; };
    return std::ranges::any_of(set.devices, is_it) ? std::nullopt : std::optional(0);
  };
  const auto alike = [&](const Fleet::Worker&, const v1::Hardware& hardware) {
    return hardware.model() == set.hardware().model();
  };
  return !active.placement.Cheapest(active.leg.summary(), alike, {other});
}

void Allocator::Open(ActiveLeg& active, const Fleet::DeviceSet& set, double now) {
  const SlotId id = next_slot_++;
  v1::Lease& lease = NewLease(active, set, id);
  if (LegController& controller = active.controller; controller.GivesRoles(*set.worker)) {
    // With reuse even one slot has many processes, and none of them sees the whole session.
    lease.set_role(controller.AssignRole(!controller.has_nodes() && !active.leg.suite().reuse() &&
                                         IsOnlySet(active, set)));
  }
  lease.set_number(slots_.FreeNumber(set));
  RegisterSlot(active, set, id, lease.number(), now);
}

bool Allocator::OpenController(ActiveLeg& active) {
  // It sees the devices of a node, as xdist's does; or else it goes where the leg's files are.
  std::optional<Fleet::DeviceSet> set;
  const Fleet::Suits admits = Admits(active);
  const WorkerId avoided = active.controller.failed_on();
  for (const auto& [id, node] : active.dispatcher.slots()) {
    const Fleet::Worker* worker = fleet_.Find(node->worker);
    if (node->takes_roles && !node->ending() && !active.LacksSecrets() &&
        (!set || set->worker->id == avoided)) {
      set = {worker, node->devices};
    }
  }
  for (const bool choosy : {true, false}) {
    const auto suits = [&](const Fleet::Worker& worker, const v1::Hardware& hardware) {
      if (!active.controller.GivesRoles(worker) || active.LacksSecrets()) return false;
      // A worker that failed a runner is worth a try, since the leg could only wait otherwise.
      if (!choosy) return admits(worker, hardware) || active.dispatcher.Bars(worker.id);
      return admits(worker, hardware) && active.workspaces.contains(worker.id) &&
             worker.id != avoided;
    };
    if (!set) set = active.placement.Cheapest(active.leg.summary(), suits, Fleet::Any());
  }
  if (!set) return false;
  const SlotId id = next_slot_++;
  v1::Lease& lease = NewLease(active, *set, id);
  lease.set_role(v1::ROLE_CONTROLLER);
  lease.set_only_sums_up(active.leg.drained());
  active.workspaces.insert(set->worker->id);
  active.unserved_since.reset();
  active.controller.Add(slots_.AddController(id, active.leg.id(), *set->worker));
  return true;
}

SlotRecord& Allocator::RegisterSlot(ActiveLeg& active, const Fleet::DeviceSet& set, SlotId id,
                                    uint32_t number, double now) {
  const Labels& labels = set.worker->inventory.labels();
  SlotRecord& slot =
      slots_.Add(id, number, set, active.request(), policy_.PoolsOf(set.hardware(), labels));
  for (const Pool* pool : slot.pools) {
    if (active.pools.insert(pool).second) ++legs_in_pool_[pool][active.run.id];
  }
  active.run.newest_slot = id;
  active.workspaces.insert(slot.worker);
  active.unserved_since.reset();
  if (slot.gpus > 0) active.leg.tracker().sharing().Bind(HostOf(*set.worker, set.devices[0]));
  active.leg.Bind(slot.worker, set.hardware(), labels, now);
  active.dispatcher.Add(slot);
  if (set.worker->inventory.runners().empty()) {
    active.leg.log().AddWarning(slot.worker_name +
                                " runs an older muster, which can miss a runner's " +
                                "failing exit or a shared fixture's failing teardown; upgrade it");
  }
  for (const size_t device : set.devices) {
    if (!set.worker->IsGpu(device)) continue;
    const std::string& why = set.worker->inventory.gpus(static_cast<int>(device)).unchecked();
    if (why.empty()) continue;
    active.leg.log().AddWarning(
        absl::StrCat(slot.worker_name, "'s ", set.hardware().model(), " serves unchecked: ", why));
  }
  return slot;
}

void Allocator::Forget(const ActiveLeg& active) {
  for (const Pool* pool : active.pools) {
    if (--legs_in_pool_[pool][active.run.id] == 0) legs_in_pool_[pool].erase(active.run.id);
  }
}

bool Allocator::TryToOpen(ActiveLeg& active, const std::function<bool(WorkerId)>& may,
                          Fleet::Cost cost, double now) {
  const Fleet::Suits admits = Admits(active);
  const Fleet::Suits suits = [&](const Fleet::Worker& worker, const v1::Hardware& hardware) {
    return may(worker.id) && admits(worker, hardware);
  };
  if (!MaySpread(active)) {
    for (const auto& [worker, slots] : active.dispatcher.workers()) cost.among.push_back(worker);
  }
  const auto set = active.placement.Cheapest(active.leg.summary(), suits, cost);
  if (set) Open(active, *set, now);
  return set.has_value();
}

void Allocator::Allocate(const std::vector<ActiveLeg*>& legs, bool complete, double now) {
  if (complete) fleet_.DropReservations();
  const auto rank = [this](const ActiveLeg& active) {
    return std::tuple(!active.run.main, slots_.ShareOf(active.run.id), active.run.newest_slot,
                      active.slots(), !active.request().WantsSeveral(), active.leg.id());
  };
  using Rank = decltype(rank(*legs[0]));
  std::priority_queue<Rank, std::vector<Rank>, std::greater<>> wanting;
  std::vector<ActiveLeg*> holders;
  for (ActiveLeg* active : legs) {
    wanting.push(rank(*active));
    if (active->slots() > 0) holders.push_back(active);
  }
  while (!wanting.empty()) {
    const Rank queued = wanting.top();
    wanting.pop();
    ActiveLeg& active = *legs_.at(std::get<LegId>(queued));
    // A slot for one leg moves all the legs of its run back.
    if (rank(active) > queued) {
      wanting.push(rank(active));
      continue;
    }
    Leg& leg = active.leg;
    if (active.records.awaits_lists()) continue;
    if (active.slots() == 0 && !leg.has_list() && !leg.stopped()) leg.Unbind();
    while (const std::optional<WorkerId> suspect = active.dispatcher.WantsSlotOn()) {
      const auto there = [&](WorkerId worker) { return worker == *suspect; };
      if (!TryToOpen(active, there, IfFree(active), now)) leg.tracker().DropProbes(*suspect);
    }
    if (const std::optional<WorkerId> avoided = active.dispatcher.WantsSlotBeyond()) {
      const auto elsewhere = [&](WorkerId worker) { return worker != *avoided; };
      TryToOpen(active, elsewhere, IfFree(active), now);
    }
    if (active.controller.one_process() && active.slots() > 0) continue;
    const bool may_share = active.dispatcher.WantsSlot(now);
    if (!may_share && !active.dispatcher.WantsEmptyGpu()) continue;
    const auto anywhere = [](WorkerId) { return true; };
    if (TryToOpen(active, anywhere, may_share ? IfFree(active) : IfEmpty(active.request()), now)) {
      wanting.push(rank(active));
    } else if (complete && legs.size() > 1 && (leg.listed() || active.slots() == 0)) {
      // Until it has its list, one slot is all that it is known to need.
      MakeRoom(active, holders, now);
    }
  }
}

}  // namespace muster
