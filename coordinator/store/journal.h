#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "coordinator/schedule/actions.h"
#include "coordinator/store/history_batches.h"
#include "coordinator/store/store.h"

namespace muster {

// Numbers the runs' events and stores them in groups, together with what follows from them: each
// run's summary, the tests' history, and the checkpoints of the same moment. While commits fail,
// the tests of the open runs bound what it holds.
class Journal {
 public:
  explicit Journal(Store& store);

  // A run's first event must be a `run`, unless the run was resumed.
  void Append(RunId run, v1::RunEvent event);
  void Append(Actions::Baseline baseline) { baselines_.push_back(std::move(baseline)); }
  void Append(v1::RecordList list) {
    record_lists_.push_back(std::move(list));
    urgent_ = true;
  }
  // `history` has been given the log up to `position`.
  void Resume(RunId run, v1::Run summary, uint64_t position, HistoryBatches history = {});

  void Append(RunId run, v1::LegNote note);
  // Without a record, the worker has gone. If `urgent`, orders wait until it is stored.
  void Update(WorkerId worker, std::optional<v1::WorkerRecord> record, bool urgent);
  void Receive(WorkerId worker, uint64_t report) { receipts_[worker] = report; }

  bool HasPending() const {
    return urgent_ || !pending_runs_.empty() || !receipts_.empty() || !workers_.empty();
  }
  // Whether something pending is waited for: by a client, or by orders, as Actions says.
  bool IsUrgent() const { return urgent_; }
  // Those that have events to store.
  const std::set<RunId>& PendingRuns() const { return pending_runs_; }
  // After a failure everything is still pending.
  absl::Status Commit();

  // Null once the run's last event is stored.
  const v1::Run* Summary(RunId run) const;
  uint64_t StoredPosition(RunId run) const { return runs_.at(run).stored; }

  // What the last commit stored of the run, if that follows `position`; else nothing. It saves a
  // watcher that keeps up from reading it back.
  std::span<const EventRow> Latest(RunId run, uint64_t position) const;

 private:
  struct OpenRun {
    v1::Run summary;
    uint64_t position = 0;
    uint64_t stored = 0;
    bool summary_changed = false;
    std::vector<EventRow> pending;
    std::vector<EventRow> latest;
    uint64_t before_latest = 0;
    HistoryBatches history;
    std::vector<HistoryEntry> history_due;
  };
  absl::Status Write();
  absl::Status WriteCheckpoints();
  absl::Status WriteRun(RunId id, const OpenRun& run);

  Store& store_;
  const uint32_t writer_;  // As in RunEvent.
  std::map<RunId, OpenRun> runs_;

  std::vector<Actions::Baseline> baselines_;
  std::vector<v1::RecordList> record_lists_;
  std::vector<std::pair<RunId, v1::LegNote>> notes_;
  std::map<WorkerId, std::optional<v1::WorkerRecord>> workers_;
  std::map<WorkerId, uint64_t> receipts_;
  std::set<RunId> pending_runs_;
  bool urgent_ = false;
};

}  // namespace muster
