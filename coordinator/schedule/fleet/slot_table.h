#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/model/holdings.h"
#include "coordinator/policy/policy.h"
#include "coordinator/schedule/fleet/fleet.h"

namespace muster {

// The one record of a slot.
struct SlotRecord {
  // A slot only moves down this list.
  enum class Phase {
    kStarting,   // Its workspace and its runner are not ready yet.
    kWorking,    // It takes shards.
    kGivingWay,  // It closes after its running test, or after the groups that must stay whole.
    kClosing,    // It has been ordered to close.
  };

  bool gives_back() const { return holdings.ready && holdings.ready->gives_back(); }
  bool ending() const { return phase >= Phase::kGivingWay; }

  SlotId id = 0;
  LegId leg;
  WorkerId worker = 0;
  std::string worker_name;
  uint32_t number = 0;          // As in Lease.
  std::vector<size_t> devices;  // A controller has none.
  bool takes_roles = false;     // Its worker does.
  double gpus = 0;              // What it and its neighbours cost its pools.
  std::vector<const Pool*> pools;
  // The leg's other slots on its GPU, and whether it has had any since it was given work.
  std::vector<SlotRecord*> neighbours;
  bool had_neighbours = false;

  Phase phase = Phase::kStarting;  // Changed by SlotTable::MoveOn.
  Holdings holdings;
  bool recalling = false;    // It has yet to answer a recall.
  bool fleet_fault = false;  // It has reported a fault that is the worker's.
  double busy_since = 0;     // When the running test began, or else when the slot got work.
  double turn_ends = 0;      // From then on, its start-up has been a small part of its time.
};

// One leg's slots, which stay in the table.
using LegSlots = std::map<SlotId, SlotRecord*>;

// Owns every open slot, and keeps the fleet's devices in step with them.
class SlotTable {
 public:
  SlotTable(Fleet& fleet, Actions& actions) : fleet_(fleet), actions_(actions) {}

  // The reference holds until the slot is removed.
  SlotRecord& Add(SlotId id, uint32_t number, const Fleet::DeviceSet& set,
                  const SlotRequest& request, std::vector<const Pool*> pools);
  SlotRecord& AddController(SlotId id, LegId leg, const Fleet::Worker& worker);
  void Remove(const SlotRecord& slot);
  // Does nothing if the slot is already that far.
  void MoveOn(SlotRecord& slot, SlotRecord::Phase phase);

  // Null unless that worker holds the slot.
  SlotRecord* Find(SlotId id, WorkerId worker);
  SlotRecord& at(SlotId id) { return slots_.at(id); }
  const std::unordered_map<SlotId, SlotRecord>& all() const { return slots_; }
  // The devices that a run holds, but for those of slots that are ending.
  size_t ShareOf(RunId run) const;
  // For a new slot there: unique on its worker, and that of its first device unless that is shared.
  uint32_t FreeNumber(const Fleet::DeviceSet& set) const;

 private:
  Fleet& fleet_;
  Actions& actions_;
  std::unordered_map<SlotId, SlotRecord> slots_;
  std::unordered_map<RunId, size_t> shares_;  // None is 0.
};

}  // namespace muster
