#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <thread>

namespace muster {

// Keeps the label muster/leader of this process's Kubernetes pod equal to `leading`, for a Service
// to select. `folder` has the files token, ca.crt, name and namespace.
absl::StatusOr<std::jthread> KeepPodLabel(const std::string& folder, std::function<bool()> leading);

}  // namespace muster
