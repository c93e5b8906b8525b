#pragma once

#include <string>
#include <vector>

#include "client/run_record.h"
#include "client/submission.h"

namespace muster {

// What the client knows of a run beyond its spec.
struct RerunContext {
  SubmissionOptions submission;            // Empty for a run that was submitted earlier.
  std::vector<std::string> fleet_options;  // Those that reach its coordinator; none if embedded.
  std::vector<std::string> simulate;
};

// A shell command that runs one test again as it ran, when pasted in this process's folder. It is
// the framework's own if that alone would do, and else muster's.
std::string RerunCommandOf(const RerunContext& context, const v1::RunSpec& spec, const v1::Leg& leg,
                           const RunRecord::Test& test);

}  // namespace muster
