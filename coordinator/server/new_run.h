#pragma once

#include <map>
#include <string>

#include "coordinator/policy/caller.h"
#include "coordinator/store/store.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// A checked submission, for the Core to plan or start. All the reading that it takes is done, away
// from the loop.
struct NewRun {
  v1::RunSpec spec;     // Complete.
  v1::Run facts;        // What its summary says beside the plan, such as who submitted it.
  std::string request;  // Equal for two submissions that must make one run; else empty.
  // For a run that repeats another: the seeds that its legs had, by their names.
  std::map<std::string, google::protobuf::Map<std::string, std::string>> seeds;
};

absl::StatusOr<NewRun> CheckSubmission(const Caller& caller, v1::RunSpec spec,
                                       const std::string& request_id,
                                       const MainBranches& branches = {});

// For --fail-on-missing: adds the legs that main's configuration has, and the run's lacks.
absl::Status FindMissingLegs(Store& store, NewRun& run);

// A stored run, narrowed to the tests that kept it from being green. A leg that failed in some
// other way is repeated whole.
absl::StatusOr<NewRun> RunToRepeat(Store& store, const Caller& caller,
                                   const v1::RepeatRunRequest& request);

}  // namespace muster
