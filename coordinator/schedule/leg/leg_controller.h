#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "coordinator/schedule/leg/dispatcher.h"

namespace muster {

// Sees to it that a leg whose framework has a session, as pytest does, has exactly one: see
// v1::Role. It talks to the leg's controller slot, which holds no device and is not the
// Dispatcher's. That slot is only open while nodes may need it, and a lost one is replaced.
class LegController {
 public:
  LegController(Leg& leg, Dispatcher& dispatcher, SlotTable& table, Actions& actions)
      : leg_(leg), dispatcher_(dispatcher), table_(table), actions_(actions) {}

  // Whether the leg's slots on that worker are given a role.
  bool GivesRoles(const Fleet::Worker& worker) const;
  // Once a leg has had nodes, all its later slots are nodes too.
  bool has_nodes() const { return note_.role() == v1::ROLE_NODE; }
  // The command asks for what only works in one process, so the leg has one slot at a time.
  bool one_process() const { return note_.one_process(); }
  // The role of a slot that is about to open. `only` if the fleet could hold no other beside it.
  v1::Role AssignRole(bool only);
  // Takes each report of the leg's other slots, before the Dispatcher does.
  void Observe(const SlotRecord& slot, const v1::Report& report, bool only_worker);

  // Whether a controller slot should be opened now, and where the last one failed.
  bool WantsSlot() const;
  WorkerId failed_on() const { return failed_on_; }
  // Takes on a controller slot of the table that has been ordered open.
  void Add(SlotRecord& slot) { slot_ = &slot; }
  bool Has(const SlotRecord& slot) const { return slot_ == &slot; }
  // A `closed` report removes the slot from the table.
  void Receive(const v1::Report& report);
  void LoseWorker();
  // For when no worker can give it a slot.
  void GiveUp(const std::string& reason);
  // Gives the orders that are due.
  void Advance(double now);
  // For a drained leg with no other slot: whether it can be judged, and if so, whether the session
  // ended as it must.
  bool over() const { return slot_ == nullptr && !OwesEnd(); }
  bool ended() const { return !CanEnd() || leg_.log().has_session_end(); }

  // For a leg that an earlier coordinator began.
  void Restore(const std::vector<v1::LegNote>& notes);

 private:
  // Whether there is a session to end, and whether that is still to be tried.
  bool CanEnd() const;
  bool OwesEnd() const;
  bool Awaits(const SlotRecord& node) const;
  void Store();
  void StoreJournal(SlotId slot, const std::string& tree);
  bool LacksJournals() const;

  void ReceiveError(v1::LegError error);
  void ReceiveOneProcess(const std::string& reason);
  void ReceiveClosed(const v1::Report::Closed& closed);
  // `counts` if the controller itself may be the cause.
  void Lose(bool counts);
  // Opens no more, and stops the leg if it has tests left.
  void Abandon(const std::string& reason);
  void SumUp();
  void Close(bool abort);
  void Remove();

  Leg& leg_;
  Dispatcher& dispatcher_;
  SlotTable& table_;
  Actions& actions_;
  v1::LegNote::Controller note_;
  // Of each slot that has run a test, and is empty until it has come.
  std::map<SlotId, std::string> journals_;
  WorkerId failed_on_ = 0;
  std::optional<double> cancelled_at_;

  // These are of the open controller.
  SlotRecord* slot_ = nullptr;
  std::set<SlotId> prepared_;
  bool summing_up_ = false;
};

}  // namespace muster
