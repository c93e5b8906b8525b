#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "muster/v1/run.pb.h"

namespace muster {

// The file that the suite's command would run in `directory` on this machine.
absl::StatusOr<std::string> FindCommand(const v1::Suite& suite, const std::string& directory);

// Whether the command's words say that it is pytest.
bool StartsPytest(const v1::Suite& suite);

// Tells the runner from the command's words or its program's bytes. It never runs the command.
absl::StatusOr<v1::RunnerKind> RecogniseRunner(const v1::Suite& suite,
                                               const std::string& directory);

}  // namespace muster
