#include "coordinator/store/journal.h"

#include <random>

#include "common/base/status.h"
#include "common/model/outcomes.h"

namespace muster {

Journal::Journal(Store& store) : store_(store), writer_(std::random_device()() | 1) {}

void Journal::Resume(RunId run, v1::Run summary, uint64_t position, HistoryBatches history) {
  runs_[run] = {.summary = std::move(summary),
                .position = position,
                .stored = position,
                .history = std::move(history)};
}

void Journal::Append(RunId id, v1::RunEvent event) {
  OpenRun& run = runs_[id];
  event.set_position(++run.position);
  event.set_writer(writer_);
  if (event.has_run()) run.summary = event.run();
  if (event.has_leg()) *run.summary.mutable_legs(event.leg().index()) = event.leg();
  run.summary_changed |= event.has_run() || event.has_leg();
  urgent_ |= event.has_run() ||
             (event.has_result() && event.result().outcome() == v1::OUTCOME_UNSPECIFIED);
  if (!run.summary.trial()) run.history.Add(event, run.history_due);
  if (run.pending.empty() || run.pending.back().full()) run.pending.emplace_back();
  run.pending.back().Add(event);
  pending_runs_.insert(id);
}

void Journal::Append(RunId run, v1::LegNote note) {
  notes_.emplace_back(run, std::move(note));
  urgent_ = true;
}

void Journal::Update(WorkerId worker, std::optional<v1::WorkerRecord> record, bool urgent) {
  workers_[worker] = std::move(record);
  urgent_ |= urgent;
}

absl::Status Journal::WriteCheckpoints() {
  Checkpoints checkpoints = store_.checkpoints();
  for (const auto& [run, note] : notes_) RETURN_IF_ERROR(checkpoints.WriteNote(run, note));
  for (const auto& [worker, report] : receipts_) {
    RETURN_IF_ERROR(checkpoints.WriteReceipt(worker, report));
  }
  for (const auto& [worker, record] : workers_) {
    RETURN_IF_ERROR(record ? checkpoints.WriteWorker(worker, *record)
                           : checkpoints.DropWorker(worker));
  }
  return absl::OkStatus();
}

absl::Status Journal::WriteRun(RunId id, const OpenRun& run) {
  for (const EventRow& row : run.pending) RETURN_IF_ERROR(store_.AddEvents(id, row));
  RETURN_IF_ERROR(store_.history().Record(id, run.summary, run.history_due));
  if (run.summary_changed) RETURN_IF_ERROR(store_.UpdateRun(id, run.summary));
  return IsFinal(run.summary.status()) ? store_.checkpoints().DropNotes(id) : absl::OkStatus();
}

absl::Status Journal::Write() {
  RETURN_IF_ERROR(WriteCheckpoints());
  for (const RunId id : pending_runs_) RETURN_IF_ERROR(WriteRun(id, runs_.at(id)));
  HistoryStore history = store_.history();
  for (const Actions::Baseline& baseline : baselines_) {
    const v1::Run& run = runs_.at(baseline.run).summary;
    RETURN_IF_ERROR(history.WriteBaseline(baseline.run, run, run.legs(baseline.leg), baseline.tests,
                                          baseline.extent));
  }
  for (const v1::RecordList& list : record_lists_) RETURN_IF_ERROR(store_.records().Write(list));
  return absl::OkStatus();
}

absl::Status Journal::Commit() {
  RETURN_IF_ERROR(store_.Transact([this] { return Write(); }));
  urgent_ = false;
  notes_.clear();
  workers_.clear();
  receipts_.clear();
  baselines_.clear();
  record_lists_.clear();
  for (const RunId id : std::exchange(pending_runs_, {})) {
    OpenRun& run = runs_.at(id);
    run.before_latest = std::exchange(run.stored, run.position);
    run.summary_changed = false;
    run.latest = std::exchange(run.pending, {});
    run.history_due = {};
    if (IsFinal(run.summary.status())) runs_.erase(id);
  }
  return absl::OkStatus();
}

std::span<const EventRow> Journal::Latest(RunId id, uint64_t position) const {
  const OpenRun& run = runs_.at(id);
  return run.before_latest == position ? run.latest : std::span<const EventRow>();
}

const v1::Run* Journal::Summary(RunId run) const {
  const auto found = runs_.find(run);
  return found == runs_.end() ? nullptr : &found->second.summary;
}

}  // namespace muster
