#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/hardware.pb.h"

namespace muster {

// The arguments that run muster's kernel checks for that hardware, from the programs in `folder`,
// which may be relative to `directory`.
absl::StatusOr<std::vector<std::string>> KernelCommand(const v1::Hardware& hardware,
                                                       const std::string& folder,
                                                       const std::string& directory);
// The build of the kernels that a GPU of this architecture would run; empty if there can be none.
// Whether a program holds that build is for the program to say.
std::string KernelTarget(const std::string& architecture);

}  // namespace muster
