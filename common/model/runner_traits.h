#pragma once

#include <string_view>

#include "muster/v1/run.pb.h"

namespace muster {

// What differs between runners, outside their own adapters in worker/runners.
struct RunnerTraits {
  // Where its tests come from: Suite.command, Suite.commands, or muster's kernel executables.
  enum class Source { kProgram, kCommands, kKernels } source = Source::kProgram;
  bool python = false;       // It runs in the users' interpreter, and so can preload modules.
  bool has_session = false;  // Its plugins expect one session for a whole leg: see v1::Role.
  bool keeps_order = false;  // A process never runs a test before an earlier one of its group.
  bool compiled = false;     // It runs programs that were built, beside their shared libraries.
  bool reads_cmake = false;  // Its list is in CMake's files, with their absolute paths.
  bool test_is_process =
      false;  // Each test's process gives its result, by its exit and its output.
  // Its messages quote no code, so only their line numbers tell two like assertions apart.
  bool line_numbers_count = false;
  std::string_view test_begins;  // In its output, the mark before each test's own, if it has one.
  // How its framework names a test in JUnit, if that writes JUnit itself.
  enum class Junit { kNone, kNodeIds, kSuiteDotName } junit = Junit::kNone;
};

const RunnerTraits& TraitsOf(v1::RunnerKind runner);

}  // namespace muster
