#include "client/rerun.h"

#include <algorithm>

#include "client/base_commit.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace muster {

absl::StatusOr<v1::RepeatRunRequest> RequestToRepeat(const std::string& run,
                                                     const v1::RunSpec& spec,
                                                     const std::vector<std::string>& pass_env) {
  v1::RepeatRunRequest request;
  request.set_run(run);
  request.set_changed(spec.snapshot().empty() &&
                      HasLeftCommit(spec.directory(), spec.trigger().commit()));
  for (const v1::Suite& suite : spec.suites()) {
    for (const auto& [variable, nothing] : suite.secret_env()) {
      if (std::ranges::find(pass_env, variable) == pass_env.end()) {
        return Invalid(run, " was given the variable ", variable,
                       ", which was not kept; to send yours, add --pass-env ", variable);
      }
      (*request.mutable_secret_env())[variable] = ToUtf8(GetEnv(variable.c_str()));
    }
  }
  return request;
}

std::string DescribeTreeOf(const v1::RepeatRunRequest& request, const v1::RunSpec& spec) {
  if (!spec.snapshot().empty()) return "";
  return absl::StrCat(request.run(), " has no snapshot, so this tests its directory as it is now",
                      request.changed() ? ", which is no longer at that run's commit\n" : "\n");
}

}  // namespace muster
