// The part of the Core that answers calls.
#include <algorithm>

#include "absl/time/clock.h"
#include "common/blobs/blob.h"
#include "common/duration.h"
#include "common/names.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/server/core.h"
#include "coordinator/server/repetition.h"

namespace muster {
namespace {

constexpr uint32_t kMaxPageSize = 100;

}  // namespace

absl::StatusOr<v1::Run> Core::Plan(const Caller& caller, v1::RunSpec& spec) const {
  ASSIGN_OR_RETURN(const Belief belief, Believe(caller, spec));
  RETURN_IF_ERROR(CompleteSpec(spec));
  ExpireRules(absl::ToCivilDay(absl::Now(), absl::UTCTimeZone()), spec);
  v1::Run run = scheduler_.Plan(spec);
  run.set_trusted(belief.trusted);
  run.set_submitter(caller.name);
  run.mutable_warnings()->Add(belief.warnings.begin(), belief.warnings.end());
  return run;
}

absl::StatusOr<v1::Run> Core::Start(
    const Caller& caller, const std::string& request_id,
    const std::function<absl::StatusOr<v1::Run>(v1::RunSpec&)>& make) {
  const std::string request =
      request_id.empty() ? "" : DigestOf(DigestOf(caller.name) + request_id);
  ASSIGN_OR_RETURN(const RunId earlier, store_.RunOfRequest(request));
  if (earlier != 0) {
    ASSIGN_OR_RETURN(const auto events, store_.ReadEvents(earlier, 0));
    return events.empty() ? FindRun(caller, RunName(earlier)) : events[0].run();
  }
  if (scheduler_.runs().size() >= kMaxOpenRuns) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the coordinator already has ", kMaxOpenRuns, " runs"));
  }
  v1::RunSpec spec;
  ASSIGN_OR_RETURN(v1::Run plan, make(spec));
  plan.set_status(v1::STATUS_RUNNING);
  const timespec time = absl::ToTimespec(absl::Now());
  plan.mutable_submitted()->set_seconds(time.tv_sec);
  plan.mutable_submitted()->set_nanos(time.tv_nsec);
  ASSIGN_OR_RETURN(const RunId id, store_.CreateRun(plan, spec, options_.embedded, request));
  return Submit(id, std::move(plan), spec, options_.clock());
}

void Core::Watch(const Caller& caller, const v1::WatchRunRequest& request,
                 Watchers::Stream& stream) {
  const absl::StatusOr<v1::Run> run = FindRun(caller, request.run());
  if (!run.ok()) return stream.End(run.status());
  if (MayChange(caller, *run).ok()) {
    scheduler_.RestoreSecrets(*ParseRunName(run->id()), request.secret_env());
  }
  watchers_.Add(stream, request);
}

absl::StatusOr<v1::Run> Core::FindRun(const Caller& caller, const std::string& name) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName(name));
  ASSIGN_OR_RETURN(v1::Run run, store_.GetRun(id));
  RETURN_IF_ERROR(MaySee(caller, run));
  return run;
}

absl::Status Core::Handle(const Caller& caller, const v1::SubmitRunRequest& request,
                          v1::SubmitRunResponse& response) {
  const auto make = [&](v1::RunSpec& spec) { return Plan(caller, spec = request.spec()); };
  ASSIGN_OR_RETURN(*response.mutable_run(), Start(caller, request.request_id(), make));
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::PlanRunRequest& request,
                          v1::PlanRunResponse& response) {
  v1::RunSpec spec = request.spec();
  ASSIGN_OR_RETURN(*response.mutable_run(), Plan(caller, spec));
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::RepeatRunRequest& request,
                          v1::RepeatRunResponse& response) {
  const auto make = [&](v1::RunSpec& spec) -> absl::StatusOr<v1::Run> {
    ASSIGN_OR_RETURN(const v1::Run before, FindRun(caller, request.run()));
    RETURN_IF_ERROR(MayChange(caller, before));
    ASSIGN_OR_RETURN(spec, SpecToRepeat(store_, before, request));
    spec.set_attended(request.attended());
    v1::Run plan = scheduler_.Plan(spec);
    plan.set_trusted(before.trusted());
    plan.set_submitter(caller.name);
    plan.set_rerun_of(before.id());
    return plan;
  };
  ASSIGN_OR_RETURN(*response.mutable_run(), Start(caller, request.request_id(), make));
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::GetRunRequest& request,
                          v1::GetRunResponse& response) {
  ASSIGN_OR_RETURN(*response.mutable_run(), FindRun(caller, request.run()));
  ASSIGN_OR_RETURN(*response.mutable_spec(), store_.GetSpec(*ParseRunName(request.run())));
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::ListRunsRequest& request,
                          v1::ListRunsResponse& response) {
  const auto before = request.page_token().empty() ? INT64_MAX : ParseRunName(request.page_token());
  if (!before.ok()) return Invalid("that page token did not come from ListRuns");
  const int size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  ASSIGN_OR_RETURN(auto runs,
                   store_.ListRuns(caller.project.empty() ? request.project() : caller.project,
                                   *before, size + 1));
  size_t bytes = 0;
  for (v1::Run& run : runs) {
    if (response.runs_size() == size || bytes > kPageBytes) {
      response.set_next_page_token(response.runs().rbegin()->id());
      break;
    }
    bytes += run.ByteSizeLong();
    *response.add_runs() = std::move(run);
  }
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::CancelRunRequest& request,
                          v1::CancelRunResponse&) {
  ASSIGN_OR_RETURN(const v1::Run run, FindRun(caller, request.run()));
  RETURN_IF_ERROR(MayChange(caller, run));
  scheduler_.Cancel(*ParseRunName(run.id()));
  return Persist();
}

absl::Status Core::Handle(const Caller&, const v1::DrainWorkerRequest& request,
                          v1::DrainWorkerResponse&) {
  if (scheduler_.Drain(request.name(), !request.undo())) return Persist();
  return absl::NotFoundError("no worker is named \"" + request.name().substr(0, kMaxNameBytes) +
                             "\"");
}

absl::Status Core::Handle(const Caller&, const v1::ListWorkersRequest&,
                          v1::ListWorkersResponse& response) {
  for (v1::WorkerStatus& worker : scheduler_.fleet().Status()) {
    *response.add_workers() = std::move(worker);
  }
  return absl::OkStatus();
}

absl::Status Core::Handle(const Caller& caller, const v1::GetHistoryRequest& request,
                          v1::GetHistoryResponse& response) {
  v1::GetHistoryRequest own = request;
  if (!caller.project.empty()) own.set_project(caller.project);
  ASSIGN_OR_RETURN(response, store_.history().Answer(own));
  return absl::OkStatus();
}

}  // namespace muster
