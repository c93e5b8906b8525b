#pragma once

#include <memory>

#include "common/base/duration.h"
#include "coordinator/policy/caller.h"
#include "coordinator/schedule/scheduler.h"
#include "coordinator/server/metrics.h"
#include "coordinator/server/new_run.h"
#include "coordinator/server/sessions.h"
#include "coordinator/server/watchers.h"
#include "coordinator/store/journal.h"

namespace muster {

// All the coordinator's state, and the step that carries out what the scheduler decides. Only the
// loop's thread may touch it. It writes to the store, but has the reader do its reading, except
// while it recovers.
class Core {
 public:
  struct Options {
    Policy policy;
    double lease_seconds = 30;
    bool allow_simulated = false;
    bool embedded = false;
    // It is embedded, but its workers are on other hosts. They can be lost, and are not replaced.
    bool remote_workers = false;
    bool keeps_gauges = false;  // For a scrape, which never waits for the loop.
    double retention_seconds = 90 * 24 * 3600;
    uint64_t embedded_lock = 0;  // See RunSpec.embedded_lock.
    std::string site;            // Where the runs' pages are.
    std::function<double()> clock = MonotonicSeconds;
  };

  // `term` is from Checkpoints::BeginTerm.
  Core(Store& store, Reader& reader, Metrics& metrics, const Options& options, uint64_t term);
  // Ends its streams.
  ~Core();
  // Takes up the runs and the workers that an earlier coordinator left.
  absl::Status Recover();

  v1::Run Plan(const NewRun& run) const;
  // Returns once the run is stored. A request that was seen before gives its earlier run.
  absl::StatusOr<v1::Run> Start(NewRun run);
  // These two return once what they decide is stored.
  absl::Status Cancel(RunId run);
  absl::Status Drain(const std::string& worker, bool draining);
  void Watch(const Caller& caller, const v1::WatchRunRequest& request, Watchers::Stream& stream);

  const Scheduler& scheduler() const { return scheduler_; }
  Sessions& sessions() { return sessions_; }
  Watchers& watchers() { return watchers_; }

  // Hands the sessions a worker's message, and logs what comes of it while that is in the cache.
  void Receive(Sessions::Stream& stream, v1::ServeRequest request);

  // Returns the most seconds to wait before the next step.
  double Step();

 private:
  // These have the reader fetch it, and hand it to the scheduler when it comes.
  void FetchHistory(LegId leg);
  void FetchRecords(LegId leg, RecordQuery query);
  v1::Run Submit(RunId id, v1::Run plan, const v1::RunSpec& spec, double submitted_at);
  absl::Status Resume(const v1::Run& run);
  // Steps, and returns whether what was decided is stored.
  absl::Status Persist();
  void LogEvents();
  void Record(Actions& actions);
  void Commit(double now);
  void KeepLedger(double now);
  void CancelForsakenRuns(double now);
  void ExpireRuns(double now);

  const Options options_;
  Store& store_;
  Reader& reader_;
  Metrics& metrics_;
  Scheduler scheduler_;
  // The reader's answers may come after this object has gone.
  const std::shared_ptr<Scheduler*> alive_ = std::make_shared<Scheduler*>(&scheduler_);
  Journal journal_;
  Sessions sessions_;
  Watchers watchers_;
  std::map<RunId, double> watched_at_;  // Of attended runs.
  absl::Status commit_status_;
  double expire_after_ = 0;
  double clients_checked_at_ = 0;
  double commit_after_ = 0;
  int64_t day_ = 0;
  double keep_ledger_after_ = 0;
  double kept_seconds_ = 0;
};

}  // namespace muster
