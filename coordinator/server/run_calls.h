#pragma once

#include <functional>

#include "coordinator/policy/main_branches.h"
#include "coordinator/server/leadership.h"
#include "coordinator/server/store_reader.h"

namespace muster {

// Answers the unary calls of RunService, on the caller's own thread. What needs the store goes to a
// reader, and only what needs the scheduler goes to the loop.
class RunCalls {
 public:
  // `quick` also serves the loop, so whatever can take long goes to `slow`.
  RunCalls(Leadership& leadership, Loop& loop, StoreReader& quick, StoreReader& slow,
           MainBranches branches)
      : leadership_(leadership),
        loop_(loop),
        quick_(quick),
        slow_(slow),
        branches_(std::move(branches)) {}

  // Unavailable, with the reason, unless this coordinator leads. Ask before any other call.
  absl::Status CheckLeading();

#define MUSTER_CALL(Call)                                                     \
  absl::Status Answer(const Caller& caller, const v1::Call##Request& request, \
                      v1::Call##Response& response)
  MUSTER_CALL(SubmitRun);
  MUSTER_CALL(PlanRun);
  MUSTER_CALL(RepeatRun);
  MUSTER_CALL(GetRun);
  MUSTER_CALL(ListRuns);
  MUSTER_CALL(CancelRun);
  MUSTER_CALL(ListWorkers);
  MUSTER_CALL(DrainWorker);
  MUSTER_CALL(GetHistory);
#undef MUSTER_CALL

  // These are for the pages, and take a run that the caller is known to be allowed to see.

  // About a page of the events that follow that position.
  absl::StatusOr<std::vector<v1::RunEvent>> ReadEvents(const v1::Run& run, uint64_t after);
  // As Store::ReadResults.
  absl::StatusOr<std::vector<v1::RunEvent::Result>> ReadResults(const v1::Run& run,
                                                                const std::string& test);
  struct Activity {
    double seconds = 0;                                  // Since the run was submitted.
    std::vector<std::vector<v1::Leg::Overdue>> running;  // By leg; none once the run is over.
  };
  absl::StatusOr<Activity> ActivityOf(const v1::Run& run);

 private:
  absl::Status OnLoop(const std::function<absl::Status(Core&)>& task);
  absl::StatusOr<NewRun> Check(const Caller& caller, const v1::RunSpec& spec,
                               const std::string& request_id);
  absl::Status Start(NewRun run, v1::Run& started);

  Leadership& leadership_;
  Loop& loop_;
  StoreReader& quick_;
  StoreReader& slow_;
  const MainBranches branches_;
};

}  // namespace muster
