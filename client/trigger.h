#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Gives an environment variable, or "" if it is not set.
using Variables = std::function<std::string(const char*)>;

// What the user gave, to override what is detected.
struct TriggerOptions {
  std::optional<std::string> event, ref, commit, base, change;
  std::vector<std::string> labels;
};

// Reads the event on GitHub Actions, GitLab and Buildkite. It is `other` on any other CI, and
// unspecified where nothing suggests CI and none is given. `directory` is in the checkout.
absl::StatusOr<v1::Trigger> DetectTrigger(const Variables& variables,
                                          const TriggerOptions& options = {},
                                          const std::string& directory = "/");

}  // namespace muster
