#include "coordinator/schedule/fleet/slot_table.h"

#include <algorithm>

namespace muster {
namespace {

// What the slot adds to its run's share. A GPU counts once, however many slots are on it.
size_t OwnShare(const SlotRecord& slot) {
  return std::ranges::all_of(slot.neighbours, &SlotRecord::ending) ? slot.devices.size() : 0;
}

}  // namespace

SlotRecord& SlotTable::Add(SlotId id, uint32_t number, const Fleet::DeviceSet& set,
                           const SlotRequest& request, std::vector<const Pool*> pools) {
  const Fleet::Worker& worker = *set.worker;
  fleet_.Occupy(set, request, id);
  actions_.changed_workers.insert(worker.id);
  const size_t gpus = worker.IsGpu(set.devices[0]) ? set.devices.size() : 0;
  SlotRecord& slot = slots_[id] = {.id = id,
                                   .leg = request.leg,
                                   .worker = worker.id,
                                   .worker_name = worker.name,
                                   .number = number,
                                   .devices = set.devices,
                                   .takes_roles = worker.abilities.takes_roles(),
                                   .gpus = static_cast<double>(gpus),
                                   .pools = std::move(pools)};
  for (const SlotId other : worker.devices[set.devices[0]].slots) {
    if (other == id) continue;
    SlotRecord& neighbour = *slot.neighbours.emplace_back(&at(other));
    neighbour.neighbours.push_back(&slot);
    neighbour.had_neighbours = slot.had_neighbours = true;
  }
  shares_[request.leg.first] += OwnShare(slot);
  return slot;
}

SlotRecord& SlotTable::AddController(SlotId id, LegId leg, const Fleet::Worker& worker) {
  fleet_.Occupy({&worker}, {leg}, id);
  actions_.changed_workers.insert(worker.id);
  return slots_[id] = {.id = id,
                       .leg = leg,
                       .worker = worker.id,
                       .worker_name = worker.name,
                       .number = UINT32_MAX};
}

void SlotTable::MoveOn(SlotRecord& slot, SlotRecord::Phase phase) {
  const bool was_ending = slot.ending();
  slot.phase = std::max(slot.phase, phase);
  if (slot.ending() == was_ending) return;
  ++fleet_.Find(slot.worker)->ending_slots;
  if ((shares_[slot.leg.first] -= OwnShare(slot)) == 0) shares_.erase(slot.leg.first);
}

void SlotTable::Remove(const SlotRecord& slot) {
  MoveOn(at(slot.id), SlotRecord::Phase::kClosing);
  --fleet_.Find(slot.worker)->ending_slots;
  for (SlotRecord* neighbour : slot.neighbours) std::erase(neighbour->neighbours, &slot);
  fleet_.Release(slot.worker, slot.devices, slot.id);
  actions_.freed_workers.insert(slot.worker);
  slots_.erase(SlotId{slot.id});
}

SlotRecord* SlotTable::Find(SlotId id, WorkerId worker) {
  const auto found = slots_.find(id);
  return found == slots_.end() || found->second.worker != worker ? nullptr : &found->second;
}

size_t SlotTable::ShareOf(RunId run) const {
  const auto found = shares_.find(run);
  return found == shares_.end() ? 0 : found->second;
}

uint32_t SlotTable::FreeNumber(const Fleet::DeviceSet& set) const {
  std::set<uint32_t> taken;
  for (const SlotId id : set.worker->slots) taken.insert(slots_.at(id).number);
  uint32_t number = set.devices[0];
  while (taken.contains(number)) number += set.worker->devices.size();
  return number;
}

}  // namespace muster
