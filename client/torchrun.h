#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Turns "torchrun --nproc-per-node 4 -m pytest" into a pytest suite with 4 ranks, whose command is
// that of one rank. Where only the worker can know the interpreter, the word "torchrun" stays in
// its place. The options that are ignored go to the worker in MUSTER_TORCHRUN_IGNORED, to become
// warnings of the leg.
//
// Unless the suite names pytest as its runner, it leaves a command that starts no pytest alone.
absl::Status TakeRanksFromTorchrun(v1::Suite& suite);

// A command that gives this suite's command and ranks again.
std::vector<std::string> CommandWithRanks(const v1::Suite& suite);

}  // namespace muster
