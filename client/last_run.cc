#include "client/last_run.h"

#include <filesystem>

#include "client/submission.h"
#include "common/base/status.h"

namespace muster {

absl::StatusOr<std::string> ResolveRunName(const Connection& connection, const std::string& name) {
  constexpr uint32_t kMostSearched = 100;
  if (name != "last") return name;
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored) / "";
  ASSIGN_OR_RETURN(const std::string project, ProjectHere());
  ASSIGN_OR_RETURN(const v1::ListRunsResponse runs, connection.ListRuns(project, kMostSearched));
  for (const v1::Run& run : runs.runs()) {
    if (run.trial()) continue;
    ASSIGN_OR_RETURN(const v1::GetRunResponse found, connection.GetRun(run.id()));
    if ((found.spec().directory() + "/").starts_with(here)) return run.id();
  }
  return Invalid("no recent run of ", project,
                 " was started in this folder; `muster runs` lists them all");
}

}  // namespace muster
