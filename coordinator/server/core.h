#pragma once

#include <memory>

#include "common/duration.h"
#include "coordinator/policy/caller.h"
#include "coordinator/schedule/scheduler.h"
#include "coordinator/server/metrics.h"
#include "coordinator/server/sessions.h"
#include "coordinator/server/watchers.h"
#include "coordinator/store/journal.h"

namespace muster {

// All the coordinator's state, and the step that carries out what the scheduler decides. Only the
// loop's thread may touch it.
class Core {
 public:
  struct Options {
    Policy policy;
    double lease_seconds = 30;
    bool allow_simulated = false;
    bool embedded = false;
    double retention_seconds = 90 * 24 * 3600;
    std::string site;  // Where the runs' pages are.
    std::function<double()> clock = MonotonicSeconds;
  };

  // `term` is from Checkpoints::BeginTerm.
  Core(Store& store, Metrics& metrics, const Options& options, uint64_t term);
  // Ends its streams.
  ~Core();
  // Takes up the runs and the workers that an earlier coordinator left.
  absl::Status Recover();

  // The unary calls of RunService.
  absl::Status Handle(const Caller& caller, const v1::SubmitRunRequest& request,
                      v1::SubmitRunResponse& response);
  absl::Status Handle(const Caller& caller, const v1::PlanRunRequest& request,
                      v1::PlanRunResponse& response);
  absl::Status Handle(const Caller& caller, const v1::RepeatRunRequest& request,
                      v1::RepeatRunResponse& response);
  absl::Status Handle(const Caller& caller, const v1::GetRunRequest& request,
                      v1::GetRunResponse& response);
  absl::Status Handle(const Caller& caller, const v1::ListRunsRequest& request,
                      v1::ListRunsResponse& response);
  absl::Status Handle(const Caller& caller, const v1::CancelRunRequest& request,
                      v1::CancelRunResponse& response);
  absl::Status Handle(const Caller& caller, const v1::ListWorkersRequest& request,
                      v1::ListWorkersResponse& response);
  absl::Status Handle(const Caller& caller, const v1::DrainWorkerRequest& request,
                      v1::DrainWorkerResponse& response);

  absl::Status Handle(const Caller& caller, const v1::GetHistoryRequest& request,
                      v1::GetHistoryResponse& response);
  void Watch(const Caller& caller, const v1::WatchRunRequest& request, Watchers::Stream& stream);
  // Refuses a run that does not exist, or is not the caller's to see.
  absl::StatusOr<v1::Run> FindRun(const Caller& caller, const std::string& name);

  Store& store() { return store_; }
  const Scheduler& scheduler() const { return scheduler_; }
  Sessions& sessions() { return sessions_; }
  Watchers& watchers() { return watchers_; }

  // Hands the sessions a worker's message, and logs what comes of it while that is in the cache.
  void Receive(Sessions::Stream& stream, v1::ServeRequest request);

  // Returns the most seconds to wait before the next step.
  double Step();

 private:
  Past ReadPast(const v1::Run& run, const v1::Leg& leg);
  absl::StatusOr<v1::Run> Plan(const Caller& caller, v1::RunSpec& spec) const;
  // Gives the run of that request, and only calls `make` for its plan and spec if there is none.
  absl::StatusOr<v1::Run> Start(const Caller& caller, const std::string& request_id,
                                const std::function<absl::StatusOr<v1::Run>(v1::RunSpec&)>& make);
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
  Metrics& metrics_;
  Scheduler scheduler_;
  Journal journal_;
  Sessions sessions_;
  Watchers watchers_;
  std::map<RunId, double> watched_at_;  // Of attended runs.
  absl::Status commit_status_;
  double expire_after_ = 0;
  double stepped_at_ = 0;
  double commit_after_ = 0;
  int64_t day_ = 0;
  double keep_ledger_after_ = 0;
  double kept_seconds_ = 0;
};

}  // namespace muster
