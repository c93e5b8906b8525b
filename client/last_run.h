#pragma once

#include <string>

#include "client/connection.h"

namespace muster {

// `name` itself, unless it is "last": that is the newest run of this folder's project that was
// started in this folder or below it. A fleet also has the runs of CI and of colleagues.
absl::StatusOr<std::string> ResolveRunName(const Connection& connection, const std::string& name);

}  // namespace muster
