#include "coordinator/server/core.h"

#include "absl/time/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "coordinator/server/abandon.h"
#include "coordinator/server/age.h"

namespace muster {
namespace {

// Results gather for this long, so that one sync of the disk serves many.
constexpr double kCommitSeconds = 0.05;
constexpr double kRetryCommitSeconds = 1;
constexpr double kLedgerSeconds = 1;
constexpr double kBusyStepSeconds = 0.02;
constexpr double kIdleStepSeconds = 0.25;
// A client needs this long to notice that its connection is dead, and to find another.
constexpr double kLeastClientSeconds = 10;
constexpr double kClientCheckSeconds = 0.5;
// How many of a project's runs are searched for a new leg's last time.
constexpr int64_t kRunsLookedBack = 3;

}  // namespace

Core::Core(Store& store, Reader& reader, Metrics& metrics, const Options& options, uint64_t term)
    : options_(options),
      store_(store),
      reader_(reader),
      metrics_(metrics),
      scheduler_({.policy = options.policy,
                  .lease_seconds = options.lease_seconds,
                  .closed_fleet = options.embedded && !options.remote_workers,
                  .term = term}),
      journal_(store_),
      sessions_(scheduler_, term, options.allow_simulated, options.lease_seconds / 4),
      watchers_(reader_, journal_) {}

Core::~Core() {
  const absl::Status status = absl::UnavailableError("the coordinator no longer leads");
  sessions_.EndAll(status);
  watchers_.EndAll(status);
  metrics_.DropGauges();
}

void Core::FetchHistory(LegId id) {
  const auto run = scheduler_.runs().find(id.first);
  if (run == scheduler_.runs().end()) return;
  const ActiveRun& active = run->second;
  reader_.Post(
      [alive = std::weak_ptr(alive_), id,
       query = QueryOf(active.summary, active.spec, active.legs[id.second]->leg.summary())](
          const absl::StatusOr<Store*>& store) {
        const auto history =
            std::make_shared<LegHistory>(store.ok() ? (*store)->history().ReadLegHistory(query)
                                                    : LegHistory{.error = Message(store.status())});
        return [alive, id, history] {
          if (const auto scheduler = alive.lock()) {
            (*scheduler)->ReceiveHistory(id, std::move(*history));
          }
        };
      });
}

void Core::FetchRecords(LegId leg, RecordQuery query) {
  reader_.Post([alive = std::weak_ptr(alive_), leg,
                query = std::move(query)](const absl::StatusOr<Store*>& store) {
    return [alive, leg, lists = store.ok() ? (*store)->records().Read(query) : store.status()] {
      if (const auto scheduler = alive.lock()) (*scheduler)->ReceiveRecords(leg, lists);
    };
  });
}

v1::Run Core::Plan(const NewRun& run) const {
  v1::Run plan = scheduler_.Plan(run.spec);
  plan.MergeFrom(run.facts);
  for (v1::Leg& leg : *plan.mutable_legs()) {
    if (run.seeds.contains(leg.name())) *leg.mutable_seeds() = run.seeds.at(leg.name());
  }
  return plan;
}

absl::StatusOr<v1::Run> Core::Start(NewRun run) {
  ASSIGN_OR_RETURN(const RunId earlier, store_.RunOfRequest(run.request));
  if (earlier != 0) {
    ASSIGN_OR_RETURN(const auto events, store_.ReadEvents(earlier, 0));
    return events.empty() ? store_.GetRun(earlier) : events[0].run();
  }
  if (scheduler_.runs().size() >= kMaxOpenRuns) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the coordinator already has ", kMaxOpenRuns, " runs"));
  }
  v1::Run plan = Plan(run);
  plan.set_status(v1::STATUS_RUNNING);
  const timespec time = absl::ToTimespec(absl::Now());
  plan.mutable_submitted()->set_seconds(time.tv_sec);
  plan.mutable_submitted()->set_nanos(time.tv_nsec);
  run.spec.set_embedded_lock(options_.embedded_lock);
  ASSIGN_OR_RETURN(const RunId id,
                   store_.CreateRun(plan, run.spec, options_.embedded, run.request));
  if (options_.remote_workers) run.spec.mutable_queue_timeout()->Clear();  // No more will come.
  const auto latest = store_.ListRuns(plan.project(), id, kRunsLookedBack);
  const v1::Run started = Submit(id, std::move(plan), run.spec, options_.clock());
  if (latest.ok()) scheduler_.LearnFrom(id, *latest);  // It only saves work.
  return started;
}

absl::Status Core::Cancel(RunId run) {
  scheduler_.Cancel(run);
  return Persist();
}

absl::Status Core::Drain(const std::string& worker, bool draining) {
  if (scheduler_.Drain(worker, draining)) return Persist();
  return absl::NotFoundError("no worker is named \"" + worker.substr(0, kMaxNameBytes) + "\"");
}

void Core::Watch(const Caller& caller, const v1::WatchRunRequest& request,
                 Watchers::Stream& stream) {
  watchers_.Add(stream, caller, request, [this, secrets = request.secret_env()](RunId run) {
    scheduler_.RestoreSecrets(run, secrets);
  });
}

v1::Run Core::Submit(RunId id, v1::Run plan, const v1::RunSpec& spec, double submitted_at) {
  plan.set_id(RunName(id));
  if (!options_.site.empty()) plan.set_url(options_.site + "/runs/" + plan.id());
  LogInfo(absl::StrCat("run ", plan.id(), " of ", plan.project(), " started with ",
                       Plural(plan.legs_size(), "leg")),
          {plan.id()});
  return scheduler_.Submit(id, std::move(plan), spec, submitted_at);
}

absl::Status Core::Resume(const v1::Run& run) {
  const RunId id = *ParseRunName(run.id());
  const double now = options_.clock();
  const double submitted_at = now - AgeOf(run);
  ASSIGN_OR_RETURN(const v1::RunSpec spec, store_.GetSpec(id));
  ASSIGN_OR_RETURN(const int64_t last, store_.LastPosition(id));
  if (last == 0) {
    Submit(id, run, spec, submitted_at);
    scheduler_.ForgetSecrets(id);
    return absl::OkStatus();
  }
  Scheduler::StoredRun stored = {id, run, spec, submitted_at};
  ASSIGN_OR_RETURN(auto notes, store_.checkpoints().ReadNotes(id));
  for (v1::LegNote& note : notes) {
    if (note.leg() >= static_cast<uint32_t>(run.legs_size())) {
      return absl::DataLossError("its notes speak of a leg that it lacks");
    }
    if (note.has_listed()) {
      v1::Leg leg = run.legs(note.leg());
      leg.set_hardware(note.listed().hardware().model());
      leg.set_simulated(note.listed().hardware().simulated());
      stored.histories[note.leg()] = store_.history().ReadLegHistory(QueryOf(run, spec, leg));
    }
    stored.notes[note.leg()].push_back(std::move(note));
  }
  scheduler_.Resume(std::move(stored));
  HistoryBatches history;
  absl::Status status = store_.ForEachEvent(id, [&](v1::RunEvent event) {
    std::vector<HistoryEntry> already_stored;
    history.Add(event, already_stored);
    return scheduler_.Replay(id, std::move(event));
  });
  if (!status.ok()) {
    scheduler_.Discard(id);
    return status;
  }
  scheduler_.EndReplay(id, now);
  journal_.Resume(id, run, last, std::move(history));
  LogInfo("run " + run.id() + " goes on", {run.id()});
  return absl::OkStatus();
}

absl::Status Core::Recover() {
  ASSIGN_OR_RETURN(const std::vector<v1::Run> runs, store_.UnfinishedRuns());
  for (const v1::Run& run : runs) {
    absl::Status status = Resume(run);
    if (absl::IsDataLoss(status)) {
      LogError("run " + run.id() + " cannot go on: " + Message(status), {run.id()});
      status = AbandonRun(store_, run,
                          "the coordinator stopped during the run, and could not resume it");
    }
    RETURN_IF_ERROR(status);
  }
  ASSIGN_OR_RETURN(const auto workers, store_.checkpoints().ReadWorkers());
  for (const Checkpoints::Worker& worker : workers) {
    sessions_.Resume(worker.epoch, worker.record.name(), worker.received);
    scheduler_.Resume(worker.epoch, worker.record, options_.clock());
  }
  return absl::OkStatus();
}

void Core::Commit(double now) {
  for (const RunId run : journal_.PendingRuns()) watchers_.Stored(run);
  commit_status_ = journal_.Commit();
  metrics_.ObserveCommit(options_.clock() - now);
  commit_after_ =
      options_.clock() + (commit_status_.ok() ? kCommitSeconds + scheduler_.fleet().RoundSeconds()
                                              : kRetryCommitSeconds);
  if (commit_status_.ok()) return;
  LogError("cannot store results, and will try again: " + Message(commit_status_));
  watchers_.EndAll(commit_status_);
}

absl::Status Core::Persist() {
  Step();
  return commit_status_;
}

void Core::KeepLedger(double now) {
  if (options_.embedded || now < keep_ledger_after_) return;
  keep_ledger_after_ = now + kLedgerSeconds;
  Ledger& ledger = scheduler_.ledger();
  double seconds = 0;
  for (const auto& [pool, usage] : ledger) seconds += usage.main + usage.other;
  absl::Status status;
  if (std::exchange(kept_seconds_, seconds) != seconds) status = store_.WriteLedger(day_, ledger);
  if (const int64_t day = absl::ToUnixSeconds(absl::Now()) / (24 * 3600);
      std::exchange(day_, day) != day) {
    const absl::StatusOr<Ledger> stored = store_.ReadLedger(day);
    status.Update(stored.status());
    ledger = stored.value_or(Ledger());
  }
  if (!status.ok()) LogError("cannot keep the pools' GPU hours: " + Message(status));
}

void Core::CancelForsakenRuns(double now) {
  if (now < clients_checked_at_ + kClientCheckSeconds) return;
  // If the coordinator stood still or turned them away, the absence was not the clients'.
  if (now - std::exchange(clients_checked_at_, now) > kLeastClientSeconds / 2 ||
      !commit_status_.ok()) {
    watched_at_.clear();
  }
  const double patience = std::max(2 * options_.lease_seconds, kLeastClientSeconds);
  std::erase_if(watched_at_,
                [&](const auto& entry) { return !scheduler_.runs().contains(entry.first); });
  for (const auto& [id, run] : scheduler_.runs()) {
    if (!run.spec.attended()) continue;
    double& watched_at = watched_at_.try_emplace(id, now).first->second;
    const bool forsaken = !watchers_.HasOwner(id) && now - watched_at > patience;
    if (forsaken) scheduler_.Cancel(id, "its client has been gone for " + FormatSeconds(patience));
    if (forsaken || watchers_.HasOwner(id)) watched_at = now;
  }
}

void Core::ExpireRuns(double now) {
  if (now < expire_after_) return;
  const absl::StatusOr<bool> more =
      store_.Expire(absl::ToUnixSeconds(absl::Now() - absl::Seconds(options_.retention_seconds)),
                    options_.embedded, [this](RunId run) { return watchers_.Watches(run); });
  if (!more.ok()) LogWarning("cannot remove old runs: " + Message(more.status()));
  expire_after_ = now + (more.value_or(false) ? 0 : std::min(options_.retention_seconds / 4, 60.0));
}

void Core::LogEvents() {
  for (auto& [id, event] : scheduler_.events()) {
    if (const v1::Run* run = journal_.Summary(id)) metrics_.Observe(*run, event);
    if (IsFinal(event.run().status())) {
      LogInfo("run " + event.run().id() + " ended: " + Name(event.run().status()),
              {event.run().id()});
    }
    journal_.Append(id, std::move(event));
  }
  scheduler_.events().clear();
}

void Core::Receive(Sessions::Stream& stream, v1::ServeRequest request) {
  sessions_.Receive(stream, std::move(request), options_.clock());
  LogEvents();
}

void Core::Record(Actions& actions) {
  for (Actions::Baseline& baseline : actions.baselines) journal_.Append(std::move(baseline));
  for (v1::RecordList& list : actions.record_lists) journal_.Append(std::move(list));
  if (options_.embedded) return;  // It has no successor.
  for (auto& [id, note] : actions.notes) journal_.Append(id, std::move(note));
  for (const auto& [worker, report] : sessions_.TakeReceipts()) journal_.Receive(worker, report);
  const auto update = [&, &workers = scheduler_.fleet().workers()](WorkerId id, bool urgent) {
    std::optional<v1::WorkerRecord> record;
    if (workers.contains(id)) record = scheduler_.RecordOf(workers.at(id));
    journal_.Update(id, std::move(record), urgent);
  };
  for (const WorkerId id : actions.freed_workers) update(id, /*urgent=*/false);
  for (const WorkerId id : actions.changed_workers) update(id, /*urgent=*/true);
}

double Core::Step() {
  const double now = options_.clock();
  KeepLedger(now);
  CancelForsakenRuns(now);
  scheduler_.Advance(now);
  LogEvents();
  Actions actions = scheduler_.TakeActions();
  for (WorkerId worker : actions.expired) sessions_.Expire(worker);
  metrics_.ObserveLostLeases(actions.lost_leases);
  for (auto& [worker, order] : actions.orders) sessions_.Send(worker, std::move(order));
  for (const LegId& leg : actions.histories_wanted) FetchHistory(leg);
  for (auto& [leg, query] : actions.records_wanted) FetchRecords(leg, std::move(query));
  Record(actions);
  if (!journal_.IsUrgent()) sessions_.Flush(now);  // These orders need not wait for the disk.
  if (options_.keeps_gauges) metrics_.RefreshGauges(scheduler_, now, journal_.IsUrgent());
  if (journal_.HasPending() &&
      (now >= commit_after_ || (journal_.IsUrgent() && commit_status_.ok()))) {
    Commit(now);
  }
  if (!journal_.HasPending()) sessions_.MarkStored();
  if (!journal_.IsUrgent()) sessions_.Flush(now);
  watchers_.Feed(now);
  ExpireRuns(now);
  const bool busy = scheduler_.busy() || journal_.HasPending() || expire_after_ <= now;
  return busy ? kBusyStepSeconds : kIdleStepSeconds;
}

}  // namespace muster
