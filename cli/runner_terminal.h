#pragma once

#include "muster/v1/run.pb.h"

// What pytest's runners are told of the user's terminal.
namespace muster {

// For an embedded run, whose runners inherit this process's environment: whether to use colour, and
// which terminal a debugger may take. No thread may have been started before.
void ShareTerminal();

// For a fleet, which can only be asked for colour.
void AskForColour(v1::RunSpec& spec);

}  // namespace muster
