#include "coordinator/schedule/allocator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace muster {
namespace {

// Of a place whose slot is ending anyway, would end if asked, or must be waited for.
constexpr int kEnding = 1;
constexpr int kWilling = 100;
constexpr int kUnwilling = 10'000;

bool WantsSeveral(const ActiveLeg& active) {
  const v1::Resources& resources = active.placement.claimant().resources;
  return std::max(resources.gpus(), resources.cores()) > 1;
}

// Whether a slot of `from`, with so many places, must give way.
bool Yields(const ActiveLeg& from, size_t places, bool has_had_its_turn, const ActiveLeg& to) {
  if (&from == &to || !from.leg.listed() || (from.run.main && !to.run.main)) return false;
  if (to.run.main && !from.run.main) return true;
  if (!has_had_its_turn) return false;
  // Or it would never find enough places free at once.
  if (WantsSeveral(to) && to.sharder.slots() == 0 && !WantsSeveral(from)) return true;
  if (&from.run == &to.run) return false;
  return to.run.places == 0 || from.run.places >= to.run.places + 2 * places;
}

}  // namespace

ActiveLeg* Allocator::OwnerOf(SlotId slot, WorkerId worker) const {
  const auto found = slots_.find(slot);
  return found == slots_.end() || found->second.worker != worker ? nullptr : found->second.owner;
}

void Allocator::Release(SlotId id) {
  const OpenSlot slot = std::move(slots_.extract(id).mapped());
  if (!slot.giving_way) slot.owner->run.places -= slot.places;
  if (slot.giving_way) --giving_way_;
  fleet_.Release(slot.worker, id);
  actions_.changed_workers.insert(slot.worker);
}

void Allocator::GiveWay(SlotId id) {
  OpenSlot& slot = slots_.at(id);
  if (std::exchange(slot.giving_way, true)) return;
  slot.owner->run.places -= slot.places;
  slot.owner->sharder.GiveWay(id);
  ++giving_way_;
}

void Allocator::Drain(const Fleet::Worker& worker) {
  for (const auto& [slot, number] : worker.numbers) GiveWay(slot);
}

void Allocator::Charge(double seconds) {
  if (policy_.pools().empty()) return;
  for (const auto& [id, slot] : slots_) {
    for (const Pool* pool : slot.pools) {
      if (slot.gpus == 0) continue;
      Usage& usage = ledger_[pool->name];
      (slot.owner->run.main ? usage.main : usage.other) += slot.gpus * seconds;
    }
  }
}

bool Allocator::IsFull(const Pool& pool, const ActiveLeg& active) const {
  if (active.pools.contains(&pool)) return false;
  const auto runs = runs_in_pool_.find(&pool);
  return IsSpent(pool, ledger_, active.run.main) ||
         (pool.max_runs > 0 && runs != runs_in_pool_.end() &&
          runs->second.size() >= pool.max_runs && !runs->second.contains(active.run.id));
}

Fleet::Suits Allocator::Admits(const ActiveLeg& active) const {
  return [this, &active](const Fleet::Worker& worker, const v1::Hardware& hardware) {
    return !active.LacksSecrets() && !active.sharder.Bars(worker.id) &&
           !active.leg.inquiry().IsGuilty(worker.id) &&
           std::ranges::none_of(policy_.PoolsOf(hardware, worker.inventory.labels()),
                                [&](const Pool* pool) { return IsFull(*pool, active); });
  };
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
  const v1::Resources& resources = active.placement.claimant().resources;
  if (!active.placement.Cheapest(leg, Admits(active), Fleet::Any()) && !resources.lock().empty()) {
    return "waiting for the lock " + resources.lock();
  }
  if (resources.gpus() > 1) {
    return absl::StrCat("waiting for ", resources.gpus(), " free GPUs on one worker");
  }
  return "waiting for a free slot";
}

bool Allocator::GivesWay(SlotId id, const ActiveLeg& to, double now) const {
  const OpenSlot& slot = slots_.at(id);
  return Yields(*slot.owner, slot.places, slot.owner->sharder.HasHadItsTurn(id, now), to);
}

void Allocator::MakeRoom(ActiveLeg& active, const std::vector<ActiveLeg*>& legs, double now) {
  const auto yields = [&](const ActiveLeg* from) {
    return from->sharder.slots() > 0 &&
           Yields(*from, 1, from->sharder.first_turn_ends() <= now, active);
  };
  if (!WantsSeveral(active) && std::ranges::none_of(legs, yields)) return;
  const Claimant& claimant = active.placement.claimant();
  const bool patient = WantsSeveral(active) && active.sharder.slots() == 0;
  const auto cost = [&](const Fleet::Place& place) -> std::optional<int> {
    int price = 0;
    for (const SlotId slot : place.slots) {
      const OpenSlot& open = slots_.at(slot);
      if (open.owner == &active) return std::nullopt;
      price = std::max(price, open.giving_way               ? kEnding
                              : GivesWay(slot, active, now) ? kWilling
                                                            : kUnwilling);
    }
    if (!Fleet::MayHave(claimant, place) || (price == kUnwilling && !patient)) return std::nullopt;
    return price;
  };
  const int least = WantsSeveral(active) ? 0 : giving_way_ > reservations_ ? kEnding : kWilling;
  const auto room = active.placement.Cheapest(active.leg.summary(), Admits(active), {cost, least});
  if (!room) return;
  ++reservations_;
  fleet_.Reserve(*room, claimant);
  std::vector<SlotId> willing;
  for (const size_t place : room->places) {
    std::ranges::copy_if(room->worker->places[place].slots, std::back_inserter(willing),
                         [&](SlotId slot) { return GivesWay(slot, active, now); });
  }
  for (const SlotId slot : willing) GiveWay(slot);
}

void Allocator::Open(ActiveLeg& active, const Fleet::Room& room, double now) {
  const SlotId slot = next_slot_++;
  const WorkerId worker = room.worker->id;
  const v1::RunSpec& spec = active.run.spec;
  v1::Lease& lease = *actions_.NewOrder(worker, slot).mutable_open();
  lease.set_run(active.run.summary.id());
  lease.set_leg(active.leg.summary().index());
  *lease.mutable_suite() = active.leg.suite();
  lease.mutable_suite()->clear_only_tests();
  *lease.mutable_matrix() = active.leg.summary().matrix();
  *lease.mutable_submitted() = active.run.summary.submitted();
  lease.set_directory(spec.directory());
  lease.set_snapshot(spec.snapshot());
  lease.set_root(spec.root());
  lease.set_root_alias(spec.root_alias());
  lease.set_project(spec.project());
  lease.set_main(active.run.main);
  Fleet::Describe(room, active.placement.claimant(), lease);
  Seat(active, room, slot, lease.number(), now);
}

void Allocator::Seat(ActiveLeg& active, const Fleet::Room& room, SlotId slot, uint32_t number,
                     double now) {
  const WorkerId worker = room.worker->id;
  const Claimant& claimant = active.placement.claimant();
  fleet_.Occupy(room, claimant, slot, number);
  actions_.changed_workers.insert(worker);
  const size_t whole_gpus = room.worker->IsGpu(room.places[0]) ? room.places.size() : 0;
  const double gpus =
      static_cast<double>(whole_gpus) / std::max(claimant.resources.slots_per_gpu(), 1U);
  const OpenSlot& open =
      slots_[slot] = {worker, &active, room.places.size(), gpus,
                      policy_.PoolsOf(room.hardware(), room.worker->inventory.labels())};
  for (const Pool* pool : open.pools) {
    active.pools.insert(pool);
    runs_in_pool_[pool].insert(active.run.id);
  }
  active.run.places += open.places;
  active.run.newest_slot = slot;
  active.workers.insert(worker);
  active.leg.Bind(worker, room.hardware(), room.worker->inventory.labels(), now);
  active.sharder.Add(slot, worker, room.worker->name, number);
  active.unserved_since.reset();
}

void Allocator::Allocate(const std::vector<ActiveLeg*>& legs, double now) {
  runs_in_pool_.clear();

  for (const ActiveLeg* active : legs) {
    for (const Pool* pool : active->pools) runs_in_pool_[pool].insert(active->run.id);
  }

  const auto rank = [](const ActiveLeg* active) {
    const size_t slots = active->sharder.slots();
    return std::tuple(!active->run.main, active->run.places, active->run.newest_slot, slots,
                      !WantsSeveral(*active));
  };
  for (std::vector<ActiveLeg*> wanting = legs; !wanting.empty();) {
    const auto next = std::ranges::min_element(wanting, {}, rank);
    ActiveLeg& active = **next;
    if (active.sharder.slots() == 0 && !active.leg.listed() && !active.leg.stopped()) {
      active.leg.Unbind();
    }
    const Fleet::Cost if_free = Fleet::IfFree(active.placement.claimant());
    if (const std::optional<WorkerId> avoided = active.sharder.WantsSlotBeyond()) {
      const Fleet::Suits elsewhere = [&](const Fleet::Worker& worker,
                                         const v1::Hardware& hardware) {
        return worker.id != *avoided && Admits(active)(worker, hardware);
      };
      if (const auto room = active.placement.Cheapest(active.leg.summary(), elsewhere, if_free)) {
        Open(active, *room, now);
      }
    }
    if (active.sharder.WantsSlot(now)) {
      if (const auto room =
              active.placement.Cheapest(active.leg.summary(), Admits(active), if_free)) {
        Open(active, *room, now);
        continue;
      }
      // Until it has its list, one slot is all that it is known to need.
      if (legs.size() > 1 && (active.leg.listed() || active.sharder.slots() == 0)) {
        MakeRoom(active, legs, now);
      }
    }
    wanting.erase(next);
  }
  fleet_.DropReservations();
  reservations_ = 0;
}

}  // namespace muster
