#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/run_record.h"
#include "client/submission.h"

namespace muster {

// Gives a shell command that runs one test again.
using RerunCommand = std::function<std::string(const v1::Leg&, const RunRecord::Test&)>;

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

// What of the context another process needs in order to give the same commands.
v1::RunSpec::Invocation InvocationOf(const RerunContext& context, const v1::RunSpec& spec);
// The commands that the client of a fleet's run gives, whichever process asks.
RerunCommand RerunCommandsOfClient(const v1::RunSpec& spec);

}  // namespace muster
