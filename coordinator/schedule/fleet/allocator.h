#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/policy/ledger.h"
#include "coordinator/schedule/active_run.h"

namespace muster {

// Shares the fleet between legs: opens their slots, has slots give way, and keeps the pools' books.
//
// Main comes first, and then the run that holds least. A slot gives way between two tests: to main
// at once, and to an equal once it has run for ten times its start-up.
class Allocator {
 public:
  Allocator(const Policy& policy, const ActiveLegs& legs, Fleet& fleet, SlotTable& slots,
            Actions& actions, SlotId first_slot, bool closed_fleet)
      : policy_(policy),
        legs_(legs),
        fleet_(fleet),
        slots_(slots),
        actions_(actions),
        closed_fleet_(closed_fleet),
        next_slot_(first_slot) {}

  // Gives free devices to those legs that want them. If `complete`, these are all the legs that
  // have hardware, and it also decides afresh which slots give way and what is reserved.
  void Allocate(const std::vector<ActiveLeg*>& legs, bool complete, double now);
  // Enters a slot in the books, whether it is new or an earlier coordinator opened it.
  SlotRecord& RegisterSlot(ActiveLeg& active, const Fleet::DeviceSet& set, SlotId id,
                           uint32_t number, double now);
  // Returns whether there was a worker for it. It need not have a free device.
  bool OpenController(ActiveLeg& active);
  // For a leg that has finished.
  void Forget(const ActiveLeg& active);

  // The hardware on which the leg may open a slot now, free or not.
  Fleet::Suits Admits(const ActiveLeg& active) const;
  // The devices that the leg can have now: empty ones, and those of its GPUs that have room.
  Fleet::Cost IfFree(const ActiveLeg& active) const;
  // Whether a pool's max_runs or its budget keeps the leg out.
  bool IsFull(const Pool& pool, const ActiveLeg& active) const;
  // Why a leg that has hardware has no slot.
  std::string WhatHolds(const ActiveLeg& active) const;

  // Today's; its keeper replaces it when the day changes.
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  // Adds so many seconds of every open slot to the ledger.
  void Charge(double seconds);

 private:
  bool Yields(const ActiveLeg& from, size_t devices, bool has_had_its_turn,
              const ActiveLeg& to) const;
  bool GivesWay(const SlotRecord& slot, const ActiveLeg& to, double now) const;
  // `holders` are the legs that have slots.
  void MakeRoom(ActiveLeg& active, const std::vector<ActiveLeg*>& holders, double now);
  // Returns whether there was a free set of devices on a worker that `may` serve.
  bool TryToOpen(ActiveLeg& active, const std::function<bool(WorkerId)>& may, Fleet::Cost cost,
                 double now);
  v1::Lease& NewLease(const ActiveLeg& active, const Fleet::DeviceSet& set, SlotId id);
  // Whether the fleet has no hardware for a second slot of the leg.
  bool IsOnlySet(const ActiveLeg& active, const Fleet::DeviceSet& set) const;
  void Open(ActiveLeg& active, const Fleet::DeviceSet& set, double now);

  const Policy& policy_;
  const ActiveLegs& legs_;
  Fleet& fleet_;
  SlotTable& slots_;
  Actions& actions_;
  const bool closed_fleet_;
  std::map<const Pool*, std::map<RunId, size_t>> legs_in_pool_;  // No count is 0.
  SlotId next_slot_;
  Ledger ledger_;
};

}  // namespace muster
