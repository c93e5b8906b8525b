#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/policy/ledger.h"
#include "coordinator/schedule/active.h"

namespace muster {

// Shares the fleet between legs: opens their slots, has slots give way, and keeps the pools' books.
//
// Main comes first, and then the run that holds least. A slot gives way between two tests: to main
// at once, and to an equal once it has run for ten times its start-up.
class Allocator {
 public:
  Allocator(const Policy& policy, Fleet& fleet, Actions& actions, SlotId first_slot)
      : policy_(policy), fleet_(fleet), actions_(actions), next_slot_(first_slot) {}

  void Allocate(const std::vector<ActiveLeg*>& legs, double now);
  // Null unless that worker holds the slot.
  ActiveLeg* OwnerOf(SlotId slot, WorkerId worker) const;
  // Enters a slot in the books, whether it is new or an earlier coordinator opened it.
  void Seat(ActiveLeg& active, const Fleet::Room& room, SlotId slot, uint32_t number, double now);
  void Release(SlotId slot);
  void GiveWay(SlotId slot);
  void Drain(const Fleet::Worker& worker);

  // Whether a pool's max_runs or its budget keeps the leg out.
  bool IsFull(const Pool& pool, const ActiveLeg& active) const;
  // For a leg that has hardware and no slot.
  std::string WhatHolds(const ActiveLeg& active) const;

  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  void Charge(double seconds);

 private:
  struct OpenSlot {
    WorkerId worker;
    ActiveLeg* owner;
    size_t places;
    double gpus;
    std::vector<const Pool*> pools;
    bool giving_way = false;
  };

  Fleet::Suits Admits(const ActiveLeg& active) const;
  bool GivesWay(SlotId slot, const ActiveLeg& to, double now) const;
  void MakeRoom(ActiveLeg& active, const std::vector<ActiveLeg*>& legs, double now);
  void Open(ActiveLeg& active, const Fleet::Room& room, double now);

  const Policy& policy_;
  Fleet& fleet_;
  Actions& actions_;
  std::unordered_map<SlotId, OpenSlot> slots_;
  std::map<const Pool*, std::set<RunId>> runs_in_pool_;

  SlotId next_slot_;
  size_t giving_way_ = 0;
  size_t reservations_ = 0;
  Ledger ledger_;
};

}  // namespace muster
