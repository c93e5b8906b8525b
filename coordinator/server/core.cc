#include "coordinator/server/core.h"

#include "absl/time/clock.h"
#include "common/log.h"
#include "common/names.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/server/abandon.h"
#include "coordinator/server/age.h"
#include "spdlog/spdlog.h"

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

}  // namespace

Core::Core(Store& store, Metrics& metrics, const Options& options, uint64_t term)
    : options_(options),
      store_(store),
      metrics_(metrics),
      scheduler_(
          {.policy = options.policy,
           .lease_seconds = options.lease_seconds,
           .closed_fleet = options.embedded,
           .term = term,
           .past = [this](const v1::Run& run, const v1::Leg& leg) { return ReadPast(run, leg); }}),
      journal_(store_),
      sessions_(scheduler_, term, options.allow_simulated, options.lease_seconds / 4),
      watchers_(store_, journal_) {}

Core::~Core() {
  const absl::Status status = absl::UnavailableError("the coordinator no longer leads");
  sessions_.EndAll(status);
  watchers_.EndAll(status);
}

Past Core::ReadPast(const v1::Run& run, const v1::Leg& leg) {
  auto past = store_.history().ReadPast(run, leg);
  if (past.ok()) return *std::move(past);
  LogWarning("scheduling without history: " + Message(past.status()), {run.id()});
  return {};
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
  uint64_t position = 0;
  HistoryBatches history;
  const auto log = [&]() -> absl::StatusOr<std::vector<v1::RunEvent>> {
    ASSIGN_OR_RETURN(auto events, store_.ReadEvents(id, position));
    std::vector<HistoryEntry> stored;
    for (const v1::RunEvent& event : events) {
      position = event.position();
      history.Add(event, stored);
    }
    return events;
  };
  ASSIGN_OR_RETURN(auto notes, store_.checkpoints().ReadNotes(id));
  RETURN_IF_ERROR(scheduler_.Resume(id, run, spec, std::move(notes), log, submitted_at, now));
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
      status = AbandonRun(store_, run);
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
  commit_status_ = journal_.Commit();
  metrics_.ObserveCommit(options_.clock() - now);
  commit_after_ =
      options_.clock() + (commit_status_.ok()
                              ? kCommitSeconds + scheduler_.fleet().ExtraGatherSeconds() / 8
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
  // If the coordinator stood still or turned them away, the absence was not the clients'.
  if (now - std::exchange(stepped_at_, now) > kLeastClientSeconds / 2 || !commit_status_.ok()) {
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
  if (options_.embedded) return;  // It has no successor.
  for (auto& [id, note] : actions.notes) journal_.Append(id, std::move(note));
  for (const auto& [worker, report] : sessions_.TakeReceipts()) journal_.Receive(worker, report);
  for (const WorkerId id : actions.changed_workers) {
    const auto& workers = scheduler_.fleet().workers();
    journal_.Update(id, workers.contains(id) ? std::optional(scheduler_.RecordOf(workers.at(id)))
                                             : std::nullopt);
  }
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
  Record(actions);
  if (!journal_.IsUrgent()) sessions_.Flush(now);  // These orders need not wait for the disk.
  if (journal_.HasPending() &&
      (now >= commit_after_ || (journal_.IsUrgent() && commit_status_.ok()))) {
    Commit(now);
  }
  if (!journal_.HasPending()) sessions_.MarkStored();
  if (!journal_.IsUrgent()) sessions_.Flush(now);
  watchers_.Feed();
  ExpireRuns(now);
  const bool busy = !scheduler_.runs().empty() || journal_.HasPending() || expire_after_ <= now;
  return busy ? kBusyStepSeconds : kIdleStepSeconds;
}

}  // namespace muster
