#include "client/rerun.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace muster {

absl::StatusOr<v1::RepeatRunRequest> RequestToRepeat(const std::string& run,
                                                     const v1::RunSpec& spec,
                                                     const std::vector<std::string>& pass_env) {
  v1::RepeatRunRequest request;
  request.set_run(run);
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

}  // namespace muster
