#pragma once

#include "absl/status/status.h"
#include "worker/runners/ranks/port.h"
#include "worker/runners/runner.h"

// What muster does in torchrun's place. client/torchrun.h has read its options.
namespace muster {

// Puts torchrun's interpreter in the place of a leading "torchrun", and warns of the options that
// are ignored.
absl::Status ReplaceTorchrun(RunnerSetup& setup, const Mailbox& mailbox);

// The variables that torchrun sets for one of `count` ranks on one machine.
Environment TorchrunVariables(uint32_t rank, uint32_t count, const Port& port);

}  // namespace muster
