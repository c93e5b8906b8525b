#include "coordinator/server/run_calls.h"

#include "common/base/status.h"
#include "coordinator/schedule/leg/running_tests.h"
#include "coordinator/server/queries.h"

namespace muster {

absl::Status RunCalls::OnLoop(const std::function<absl::Status(Core&)>& task) {
  absl::Status status;
  loop_.Call([&] {
    const absl::StatusOr<Core*> core = leadership_.core();
    status = core.ok() ? task(**core) : core.status();
  });
  return status;
}

absl::Status RunCalls::CheckLeading() {
  return leadership_.leading() ? absl::OkStatus() : OnLoop([](Core&) { return absl::OkStatus(); });
}

absl::StatusOr<NewRun> RunCalls::Check(const Caller& caller, const v1::RunSpec& spec,
                                       const std::string& request_id) {
  ASSIGN_OR_RETURN(NewRun run, CheckSubmission(caller, spec, request_id, branches_));
  if (!spec.fail_on_missing()) return run;
  RETURN_IF_ERROR(quick_.Call([&](Store& store) { return FindMissingLegs(store, run); }));
  return run;
}

absl::Status RunCalls::Start(NewRun run, v1::Run& started) {
  return OnLoop([&](Core& core) {
    ASSIGN_OR_RETURN(started, core.Start(std::move(run)));
    return absl::OkStatus();
  });
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::SubmitRunRequest& request,
                              v1::SubmitRunResponse& response) {
  ASSIGN_OR_RETURN(NewRun run, Check(caller, request.spec(), request.request_id()));
  return Start(std::move(run), *response.mutable_run());
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::PlanRunRequest& request,
                              v1::PlanRunResponse& response) {
  ASSIGN_OR_RETURN(const NewRun run, Check(caller, request.spec(), ""));
  return OnLoop([&](Core& core) {
    *response.mutable_run() = core.Plan(run);
    return absl::OkStatus();
  });
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::RepeatRunRequest& request,
                              v1::RepeatRunResponse& response) {
  NewRun run;
  RETURN_IF_ERROR(slow_.Call([&](Store& store) {
    ASSIGN_OR_RETURN(run, RunToRepeat(store, caller, request));
    return absl::OkStatus();
  }));
  return Start(std::move(run), *response.mutable_run());
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::GetRunRequest& request,
                              v1::GetRunResponse& response) {
  return quick_.Call(
      [&](Store& store) { return muster::Answer(store, caller, request, response); });
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::ListRunsRequest& request,
                              v1::ListRunsResponse& response) {
  return slow_.Call([&](Store& store) { return muster::Answer(store, caller, request, response); });
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::GetHistoryRequest& request,
                              v1::GetHistoryResponse& response) {
  return slow_.Call([&](Store& store) { return muster::Answer(store, caller, request, response); });
}

absl::Status RunCalls::Answer(const Caller& caller, const v1::CancelRunRequest& request,
                              v1::CancelRunResponse&) {
  RETURN_IF_ERROR(quick_.Call([&](Store& store) {
    ASSIGN_OR_RETURN(const v1::Run run, FindRun(store, caller, request.run()));
    return MayChange(caller, run);
  }));
  return OnLoop([&](Core& core) { return core.Cancel(*ParseRunName(request.run())); });
}

absl::Status RunCalls::Answer(const Caller&, const v1::DrainWorkerRequest& request,
                              v1::DrainWorkerResponse&) {
  return OnLoop([&](Core& core) { return core.Drain(request.name(), !request.undo()); });
}

absl::Status RunCalls::Answer(const Caller&, const v1::ListWorkersRequest&,
                              v1::ListWorkersResponse& response) {
  return OnLoop([&](Core& core) {
    for (v1::WorkerStatus& worker : core.scheduler().fleet().Status()) {
      *response.add_workers() = std::move(worker);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<v1::RunEvent>> RunCalls::ReadEvents(const v1::Run& run, uint64_t after) {
  std::vector<v1::RunEvent> events;
  RETURN_IF_ERROR(slow_.Call([&](Store& store) {
    ASSIGN_OR_RETURN(events, store.ReadEvents(*ParseRunName(run.id()), after));
    return absl::OkStatus();
  }));
  return events;
}

absl::StatusOr<std::vector<v1::RunEvent::Result>> RunCalls::ReadResults(const v1::Run& run,
                                                                        const std::string& test) {
  std::vector<v1::RunEvent::Result> results;
  RETURN_IF_ERROR(slow_.Call([&](Store& store) {
    ASSIGN_OR_RETURN(results, store.ReadResults(*ParseRunName(run.id()), test));
    return absl::OkStatus();
  }));
  return results;
}

absl::StatusOr<RunCalls::Activity> RunCalls::ActivityOf(const v1::Run& run) {
  Activity activity;
  RETURN_IF_ERROR(OnLoop([&](Core& core) {
    const auto found = core.scheduler().runs().find(*ParseRunName(run.id()));
    if (found == core.scheduler().runs().end()) return absl::OkStatus();
    const ActiveRun& active = found->second;
    activity.seconds = MonotonicSeconds() - active.submitted_at;
    for (const auto& own : active.legs) {
      activity.running.push_back(
          RunningTests(own->dispatcher.slots(), own->leg.tests(), active.submitted_at));
    }
    return absl::OkStatus();
  }));
  return activity;
}

}  // namespace muster
