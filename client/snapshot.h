#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/config.h"
#include "common/blobs/tree.h"
#include "muster/v1/run.pb.h"

namespace muster {

// The default folder for what runs bring back, which is never sent again.
inline constexpr char kArtifactsFolder[] = "muster-artifacts";

// Stores the tree that the spec's directory is in, as it is now, and names it in the spec: what git
// does not ignore, or everything where there is no repository; the programs that the suites name;
// pytest's cache, for options such as --lf; and as `files` says. Any of that which cannot be read
// is an error.
absl::StatusOr<Packed> TakeSnapshot(const FileChoice& files, Blobs& blobs,
                                    const Cancelled& cancelled, v1::RunSpec& spec);

}  // namespace muster
