#pragma once

#include <functional>
#include <string>

#include "coordinator/history.h"
#include "coordinator/store/database.h"
#include "muster/v1/job_files.pb.h"

// Moves the tests' history between a database and the contents of a history file.
namespace muster {

// For a new database. Its runs are then numbered on from the file's, and are compared with the
// file's commits of that ref.
absl::Status ImportHistory(const v1::HistoryFile& file, const std::string& main_ref,
                           Database& database);

// Keeps the past of the tests that `wanted` accepts, and each leg's last few baselines.
using IsWanted = std::function<bool(const HistoryKey& key, const std::string& test)>;
absl::StatusOr<v1::HistoryFile> ExportHistory(Database& database, const IsWanted& wanted);

}  // namespace muster
