#include "coordinator/schedule/scheduler.h"

#include <algorithm>

#include "common/base/duration.h"
#include "common/model/legs.h"

namespace muster {
namespace {

// A broken stream nearly always means a dead worker; a live one reconnects well within this.
constexpr double kReconnectSeconds = 3;
constexpr double kTakenOutSeconds = 600;
// A budget can run out while a leg waits for hardware.
constexpr double kBudgetLookSeconds = 30;

}  // namespace

Scheduler::Scheduler(Options options) : options_(std::move(options)), next_epoch_(options_.term) {}

v1::Run Scheduler::Plan(const v1::RunSpec& spec) const {
  return PlanRun(spec, options_.policy, allocator_.ledger(), fleet_);
}

ActiveRun& Scheduler::AddRun(RunId id, v1::Run summary, v1::RunSpec spec, double submitted_at) {
  const bool main = IsPushToMain(spec.trigger());
  ActiveRun& run = runs_[id] = {id, std::move(summary), std::move(spec), submitted_at, main};
  run.summary.set_status(v1::STATUS_RUNNING);
  for (v1::Leg& leg : *run.summary.mutable_legs()) {
    if (leg.status() == v1::STATUS_PLANNED) leg.set_status(v1::STATUS_QUEUED);
    run.legs.push_back(
        std::make_unique<ActiveLeg>(run, leg, options_.policy, fleet_, slots_, actions_));
  }
  return run;
}

void Scheduler::Activate(ActiveRun& run) {
  for (const auto& active : run.legs) {
    if (active->leg.finished()) continue;
    legs_[active->leg.id()] = active.get();
    agenda_.Wake(active->leg.id());
    ++run.unfinished;
    if (active->records.awaits_lists()) {
      actions_.records_wanted.emplace_back(active->leg.id(), active->records.Query());
    }
  }
  if (run.unfinished == 0) ended_.push_back(run.id);
}

ActiveLeg* Scheduler::FindLeg(LegId id) const {
  const auto found = legs_.find(id);
  return found == legs_.end() ? nullptr : found->second;
}

void Scheduler::Wake(const std::vector<ActiveLeg*>& legs) {
  for (const ActiveLeg* active : legs) agenda_.Wake(active->leg.id());
}

v1::Run Scheduler::Submit(RunId id, v1::Run summary, const v1::RunSpec& spec, double now) {
  for (const auto& [other, older] : runs_) {
    if (Supersedes(summary, older.summary)) {
      Cancel(other, "a newer push, " + summary.id() + ", took its place");
    }
  }
  ActiveRun& run = AddRun(id, std::move(summary), spec, now);
  Activate(run);
  return *actions_.NewEvent(id).mutable_run() = run.summary;
}

void Scheduler::LearnFrom(RunId id, const std::vector<v1::Run>& earlier) {
  for (const auto& active : runs_.at(id).legs) {
    const auto same = [&](const v1::Leg& leg) {
      return leg.name() == active->leg.summary().name() && leg.status() == v1::STATUS_PASSED;
    };
    for (const v1::Run& run : earlier) {
      const auto leg = std::ranges::find_if(run.legs(), same);
      if (leg == run.legs().end()) continue;
      if (leg->seconds() < kQuickLegSeconds) active->dispatcher.ExpectToBeQuick();
      break;
    }
  }
}

void Scheduler::Cancel(RunId id, const std::string& reason) {
  const auto run = runs_.find(id);
  if (run == runs_.end()) return;
  for (const auto& active : run->second.legs) {
    if (active->leg.finished()) continue;
    active->leg.Stop(reason, v1::STATUS_CANCELLED);
    active->dispatcher.Abort();
    agenda_.Wake(active->leg.id());
  }
}

void Scheduler::ReceiveHistory(LegId leg, LegHistory history) {
  ActiveLeg* active = FindLeg(leg);
  if (active == nullptr) return;
  active->leg.ReceiveHistory(std::move(history), std::max<size_t>(active->slots(), 1));
  active->records.ApplySpoiled();
  agenda_.Wake(leg);
  agenda_.DevicesFreed();  // From now on its slots may give way.
  Wake(active->run.StopAtMaxTests());
}

void Scheduler::ReceiveRecords(LegId leg,
                               const absl::StatusOr<std::vector<v1::RecordList>>& lists) {
  ActiveLeg* active = FindLeg(leg);
  if (active == nullptr) return;
  active->records.ReceiveLists(lists);
  agenda_.Wake(leg);
}

void Scheduler::Resume(StoredRun stored) {
  ActiveRun& run =
      AddRun(stored.id, std::move(stored.summary), std::move(stored.spec), stored.submitted_at);
  run.lacks_secrets = true;
  for (const auto& active : run.legs) {
    const uint32_t index = active->leg.summary().index();
    active->controller.Restore(stored.notes[index]);
    active->records.Restore(stored.notes[index]);
    active->leg.Restore(std::move(stored.notes[index]), std::move(stored.histories[index]));
    active->records.ApplySpoiled();
    active->dispatcher.BeginRecovery(options_.term);
  }
}

absl::Status Scheduler::Replay(RunId id, v1::RunEvent event) {
  const ActiveRun& run = runs_.at(id);
  const uint32_t leg = LegOf(event);
  if (leg >= run.legs.size()) return absl::DataLossError("its log speaks of a leg that it lacks");
  return run.legs[leg]->leg.Replay(std::move(event));
}

void Scheduler::EndReplay(RunId id, double now) {
  ActiveRun& run = runs_.at(id);
  for (const auto& active : run.legs) {
    active->leg.EndReplay(run.summary.legs(active->leg.summary().index()), now);
  }
  Activate(run);
}

void Scheduler::Resume(WorkerId id, const v1::WorkerRecord& record, double now) {
  Fleet::Worker& worker =
      fleet_.Add(id, record.name(), record.inventory(), now + options_.lease_seconds);
  worker.connected = false;
  worker.leaving = record.leaving();
  worker.draining = record.draining();
  if (worker.draining) draining_.insert(worker.name);
  for (const v1::WorkerRecord::Slot& slot : record.slots()) {
    ActiveLeg* active = FindLeg({slot.run(), slot.leg()});
    if (active != nullptr && slot.places().empty()) {
      active->controller.Add(slots_.AddController(slot.id(), active->leg.id(), worker));
      active->workspaces.insert(id);
      actions_.NewOrder(id, slot.id()).set_account(options_.term);
    } else if (active != nullptr) {
      allocator_.RegisterSlot(*active, {&worker, {slot.places().begin(), slot.places().end()}},
                              slot.id(), slot.number(), now);
    }
    if (active == nullptr || active->leg.aborted()) {
      actions_.NewOrder(id, slot.id()).mutable_close()->set_abort(true);
    }
  }
  WorkerChanged(worker);
  actions_.NewOrder(id, 0).set_account(options_.term);
}

v1::WorkerRecord Scheduler::RecordOf(const Fleet::Worker& worker) const {
  v1::WorkerRecord record;
  record.set_name(worker.name);
  *record.mutable_inventory() = worker.inventory;
  record.set_draining(worker.draining);
  record.set_leaving(worker.leaving);
  for (const SlotId id : worker.slots) {
    const SlotRecord& slot = slots_.all().at(id);
    v1::WorkerRecord::Slot& stored = *record.add_slots();
    stored.set_id(id);
    stored.set_run(slot.leg.first);
    stored.set_leg(slot.leg.second);
    stored.set_number(slot.number);
    stored.mutable_places()->Add(slot.devices.begin(), slot.devices.end());
  }
  return record;
}

void Scheduler::RestoreSecrets(RunId id,
                               const google::protobuf::Map<std::string, std::string>& values) {
  const auto run = runs_.find(id);
  if (run == runs_.end() || !run->second.RestoreSecrets(values)) return;
  for (const auto& active : run->second.legs) {
    if (!active->leg.finished()) agenda_.Wake(active->leg.id());
  }
}

void Scheduler::WorkerChanged(const Fleet::Worker& worker) {
  for (const SlotId id : worker.slots) {
    SlotRecord& slot = slots_.at(id);
    const ActiveLeg& active = *legs_.at(slot.leg);
    const auto quarantined = [&](size_t device) { return worker.IsQuarantined(device); };
    if (!worker.Serves(active.run.main) || active.leg.tracker().detector().IsBad(worker.id) ||
        std::ranges::any_of(slot.devices, quarantined)) {
      slots_.MoveOn(slot, SlotRecord::Phase::kGivingWay);
      agenda_.Wake(slot.leg);  // A leg that has only a controller may be asleep.
    }
  }
  actions_.changed_workers.insert(worker.id);
  agenda_.HardwareChanged();
}

const Fleet::Worker& Scheduler::AddWorker(const std::string& name, const v1::Inventory& inventory,
                                          double now) {
  Fleet::Worker& worker = fleet_.Add(next_epoch_++, name, inventory, now + options_.lease_seconds);
  fleet_.MakeNameUnique(worker);
  worker.draining = draining_.contains(name) || draining_.contains(worker.name);
  WorkerChanged(worker);
  return worker;
}

bool Scheduler::Drain(const std::string& name, bool draining) {
  bool known = draining_.erase(name) > 0;
  for (auto& [id, worker] : fleet_.workers()) {
    if (worker.name != name) continue;
    known = true;
    worker.draining = draining;
    worker.taken_out.reset();
    WorkerChanged(worker);
  }
  if (known && draining) draining_.insert(name);
  return known;
}

void Scheduler::Heard(WorkerId id, double now) {
  Fleet::Worker* worker = fleet_.Find(id);
  if (worker == nullptr) return;
  worker->expires_at = now + options_.lease_seconds;
  if (std::exchange(worker->connected, true)) return;
  agenda_.DevicesFreed();
  if (fleet_.MakeNameUnique(*worker)) WorkerChanged(*worker);
}

void Scheduler::Disconnected(WorkerId id, double now) {
  if (Fleet::Worker* worker = fleet_.Find(id)) {
    // A coordinator that is stopping must leave a drained worker's record for the next.
    const bool kept = !worker->slots.empty() || worker->draining;
    worker->expires_at = std::min(worker->expires_at, now + (kept ? kReconnectSeconds : 0));
    worker->connected = false;
  }
}

void Scheduler::ReceiveWithoutSlot(Fleet::Worker& worker, const v1::Report& report) {
  if (report.has_workspace()) {
    const auto run = std::ranges::find(runs_, report.workspace().run(),
                                       [](const auto& entry) { return entry.second.summary.id(); });
    ActiveLeg* active =
        run == runs_.end() ? nullptr : FindLeg({run->first, report.workspace().leg()});
    if (active != nullptr) {
      active->workspaces.insert(worker.id);
    } else {
      *actions_.NewOrder(worker.id, 0).mutable_forget() = report.workspace();
    }
    return;
  }
  worker.leaving |= report.has_leaving();
  if (const uint32_t gpu = report.health().gpu(); report.has_health() && worker.IsGpu(gpu)) {
    worker.inventory.mutable_gpus(gpu)->set_quarantine(report.health().quarantine());
  }
  WorkerChanged(worker);
}

void Scheduler::Receive(WorkerId id, v1::Report report, double now) {
  if (SlotRecord* slot = slots_.Find(report.slot(), id)) {
    const LegId leg = slot->leg;
    const bool closed = report.has_closed(), returned = report.has_returned();
    if (closed) agenda_.DevicesFreed();
    ActiveLeg& active = *legs_.at(leg);
    active.records.Observe(report, active.controller.Has(*slot));
    if (active.controller.Has(*slot)) {
      agenda_.Wake(leg);
      pressing_.insert(leg);
      return active.controller.Receive(report);
    }
    active.controller.Observe(*slot, report, options_.closed_fleet);
    active.dispatcher.Receive(*slot, std::move(report), now);
    if (closed || returned || slot->holdings.Idle()) pressing_.insert(leg);
    return;
  }
  Fleet::Worker* worker = fleet_.Find(id);
  if (worker == nullptr) return;
  if (report.slot() == 0) return ReceiveWithoutSlot(*worker, report);
  // It was opened after the backup from which this coordinator was restored.
  if (report.has_ready()) actions_.NewOrder(id, report.slot()).mutable_close()->set_abort(true);
}

void Scheduler::TakeOutBadWorkers(ActiveLeg& active, double now) {
  for (const auto& [id, witnesses] : active.leg.tracker().TakeBadWorkers()) {
    Fleet::Worker* worker = fleet_.Find(id);
    active.leg.log().AddWarning(
        absl::StrCat(worker != nullptr ? worker->name : "a worker",
                     " was taken out, and its failures do not count: tests failed on it in fresh ",
                     "processes, and passed elsewhere: ", witnesses));
    if (worker == nullptr) continue;
    const bool by_main = active.run.main || (worker->taken_out && worker->taken_out->by_main);
    // Any client may list the workers, so this names no project's tests.
    worker->taken_out = {
        "tests of " + active.run.summary.id() + " failed on it and passed elsewhere",
        now + kTakenOutSeconds, by_main};
    WorkerChanged(*worker);
  }
}

void Scheduler::ExpireLeases(double now) {
  // If the coordinator itself stood still, the silence was not the workers'.
  const double pause = now - std::exchange(round_at_, now).value_or(now);
  const bool stood_still = pause > std::max(options_.lease_seconds / 2, 1.0);
  allocator_.Charge(pause);
  const size_t before = actions_.expired.size();
  for (auto& [id, worker] : fleet_.workers()) {
    if (stood_still) {
      worker.expires_at = std::min(worker.expires_at + pause, now + options_.lease_seconds);
    }
    if (worker.taken_out && worker.taken_out->until <= now) {
      worker.taken_out.reset();
      agenda_.HardwareChanged();
    }
    if (worker.expires_at > now) continue;
    actions_.lost_leases += worker.slots.size();
    while (!worker.slots.empty()) {
      const SlotRecord& slot = slots_.at(*worker.slots.begin());
      ActiveLeg& active = *legs_.at(slot.leg);
      agenda_.Wake(slot.leg);
      active.controller.Has(slot) ? active.controller.LoseWorker()
                                  : active.dispatcher.LoseWorker(id);
    }
    WorkerChanged(worker);
    actions_.expired.push_back(id);
  }
  for (size_t i = before; i < actions_.expired.size(); ++i) fleet_.Remove(actions_.expired[i]);
}

void Scheduler::WaitOrStop(ActiveLeg& active, double now) {
  Leg& leg = active.leg;
  const v1::RunSpec& spec = active.run.spec;
  if (!leg.begun()) {
    if (const auto reason = options_.policy.Withholding(active.placement.selector(), spec.trigger(),
                                                        allocator_.ledger())) {
      return leg.Stop(*reason, v1::STATUS_WITHHELD);
    }
  }
  const auto absence_of = [&](bool barred_too) {
    return active.placement.Absence(leg.summary(),
                                    [&](const Fleet::Worker& worker, const v1::Hardware&) {
                                      return !leg.tracker().detector().IsBad(worker.id) &&
                                             (barred_too || !active.dispatcher.Bars(worker.id));
                                    });
  };
  std::optional<std::string> absence = absence_of(/*barred_too=*/false);
  if (absence && !absence_of(/*barred_too=*/true)) {
    const std::string& fault = active.dispatcher.fleet_fault();
    if (!fault.empty()) leg.log().AddError(v1::ERROR_KIND_FLEET, fault);
    return leg.Stop(fault.empty() ? "its runner could not start" : "no worker could serve it");
  }
  if (absence && leg.OnlyOwesExits()) {
    return leg.Stop(absl::StrCat(kExitNotSeen, ", and ", *absence));
  }
  if (active.LacksSecrets()) {
    absence = "the coordinator has restarted, and no client has sent its pass_env values again";
  }
  if (!absence) {
    active.unserved_since.reset();
    agenda_.SleepUntilFreed(leg.id());
    return leg.Wait(allocator_.WhatHolds(active));
  }
  if (!active.unserved_since) active.unserved_since = now;
  const double patience = options_.closed_fleet ? 0 : ToSeconds(spec.queue_timeout());
  if (const double deadline = *active.unserved_since + patience; now < deadline) {
    agenda_.SleepUntilHardware(leg.id(), std::min(deadline, now + kBudgetLookSeconds));
    return leg.Wait("waiting: " + *absence);
  }
  const std::string reason = *absence + (patience > 0 ? ", after " + FormatSeconds(patience) : "");
  // --available only forgives a leg that had no hardware from the start.
  if (!leg.begun() && !spec.available_only()) return leg.Stop(reason, v1::STATUS_UNAVAILABLE);
  leg.log().AddError(v1::ERROR_KIND_FLEET, "its workers went away: " + reason);
  leg.Stop(reason);
}

void Scheduler::FinishLeg(ActiveLeg& active, double now) {
  if (active.controller.ended()) active.records.Finish();
  active.leg.Finish(active.controller.ended(), now);
  for (const WorkerId worker : active.workspaces) {
    v1::Order::Forget& forget = *actions_.NewOrder(worker, 0).mutable_forget();
    forget.set_run(active.run.summary.id());
    forget.set_leg(active.leg.summary().index());
  }
  allocator_.Forget(active);
  legs_.erase(active.leg.id());
  agenda_.Remove(active.leg.id());
  agenda_.DevicesFreed();  // Its reservations, and its place in its pools.
  if (--active.run.unfinished == 0) ended_.push_back(active.run.id);
}

void Scheduler::AdvanceController(ActiveLeg& active, double now) {
  if (active.controller.WantsSlot() && !allocator_.OpenController(active)) {
    if (!active.unserved_since) active.unserved_since = now;
    // Only a leg that may yet be green is worth the wait.
    const bool patient = !options_.closed_fleet && !active.leg.stopped() &&
                         !active.leg.has_failed() && !active.leg.log().errors().has_fleets();
    if (!patient || now >= *active.unserved_since + ToSeconds(active.run.spec.queue_timeout())) {
      active.controller.GiveUp("no worker could serve one");
    } else if (active.slots() == 0) {
      active.leg.Wait("waiting for a worker to end its session on");
    }
  }
  active.controller.Advance(now);
}

void Scheduler::AdvanceLeg(ActiveLeg& active, double now) {
  if (active.leg.StopIfOverdue(now)) active.dispatcher.Abort();
  TakeOutBadWorkers(active, now);
  active.dispatcher.Advance(now, fleet_.ExtraGatherSeconds());
  if (active.slots() == 0) {
    if (!active.dispatcher.recovering() && !active.leg.stopped()) active.leg.tracker().Reuse();
    // A leg that waits for its history may turn out to need no slot.
    if (!active.leg.drained() && !active.leg.awaits_history() && !active.records.awaits_lists()) {
      WaitOrStop(active, now);
    }
    if (active.leg.AskForHistory()) actions_.histories_wanted.push_back(active.leg.id());
  }
  AdvanceController(active, now);
  if (active.slots() == 0 && active.leg.drained() && active.controller.over() &&
      (!active.leg.awaits_history() || active.leg.aborted())) {
    return FinishLeg(active, now);
  }
  active.leg.Publish(active.dispatcher.slots(), now);
}

void Scheduler::Advance(double now) {
  const std::set<LegId> pressing = std::exchange(pressing_, {});
  owes_round_ = round_at_ && now < *round_at_ + fleet_.RoundSeconds();
  if (!owes_round_) return MakeRound(now);
  for (const LegId& id : pressing) {
    ActiveLeg& active = *legs_.at(id);
    Wake(active.run.StopWith(active));
    TakeOutBadWorkers(active, now);
    active.dispatcher.Advance(now, fleet_.ExtraGatherSeconds());
  }
}

void Scheduler::MakeRound(double now) {
  ExpireLeases(now);
  std::vector<ActiveLeg*> due;
  for (const LegId& id : agenda_.Due(now)) due.push_back(legs_.at(id));
  for (ActiveLeg* active : due) Wake(active->run.StopWith(*active));
  allocator_.Allocate(due, agenda_.complete(), now);
  for (ActiveLeg* active : due) AdvanceLeg(*active, now);
  for (const RunId id : std::exchange(ended_, {})) {
    ActiveRun& run = runs_.at(id);
    run.Finish(now);
    *actions_.NewEvent(id).mutable_run() = run.summary;
    runs_.erase(id);
  }
}

}  // namespace muster
