#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "client/rerun_command.h"
#include "client/run_record.h"

namespace muster {

// The files that `run` and `plan` were asked to write.
struct ReportFiles {
  std::optional<std::string> json;  // "-" for standard output.
  std::optional<std::string> junit;
  std::optional<std::string> html;

  // Makes their folders, so that a bad path is found before the run and not after it.
  absl::Status Prepare() const;
  // One file that fails does not stop the others. `rerun` is needed if a test has run.
  absl::Status Write(const RunRecord& record, const v1::RunSpec& spec,
                     const RerunCommand& rerun = nullptr) const;
};

// Writes the JUnit files that the suites' own arguments ask for, where their framework has not.
// `returned` are the files that came back from a snapshot.
absl::Status WriteSuitesJunit(const RunRecord& record, const v1::RunSpec& spec,
                              const std::set<std::string>& returned);

}  // namespace muster
