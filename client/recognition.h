#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/run.pb.h"

namespace muster {

// The command that "uv run" or its like starts. These hand on the environment and the open
// descriptors, which are how muster's plugin gets in and reports.
std::vector<std::string> WithoutLauncher(std::vector<std::string> words);

// The name of the tool that the suite runs, whether as a program or as a module.
std::string ToolOf(const v1::Suite& suite);

// The file that the suite's command would run in `directory` on this machine.
absl::StatusOr<std::string> FindCommand(const v1::Suite& suite, const std::string& directory);

// Whether the command's words say that it is pytest.
bool StartsPytest(const v1::Suite& suite);

// Turns "env X=1 pytest" into "pytest" with that variable. env itself would set it after muster has
// set its own, and so could undo those.
void MoveAssignmentsToEnv(v1::Suite& suite);

// For a tool whose tests muster cannot reach, such as tox: an error that says what to type.
absl::Status CheckCanBeSharded(const v1::Suite& suite);

// Tells the runner from the command's words or its program's bytes. It never runs the command.
absl::StatusOr<v1::RunnerKind> RecogniseRunner(const v1::Suite& suite,
                                               const std::string& directory);

}  // namespace muster
