#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "muster/v1/job_files.pb.h"

// Reads and writes the files of --history and --record. Each is a line that names its kind and its
// version, and then a message in Zstandard. A write replaces the file as a whole, or not at all.
namespace muster {

struct LoadedHistory {
  v1::HistoryFile contents;
  std::string digest;  // Empty for a first run, whose file is absent or empty.
};

absl::StatusOr<LoadedHistory> ReadHistoryFile(const std::string& path);
absl::Status WriteHistoryFile(const std::string& path, const v1::HistoryFile& history);

struct LoadedRecord {
  std::string path;
  v1::JobRecord contents;
  std::string digest;
};

absl::StatusOr<LoadedRecord> ReadRecordFile(const std::string& path);
absl::Status WriteRecordFile(const std::string& path, const v1::JobRecord& record);

}  // namespace muster
