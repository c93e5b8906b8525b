#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/base/files.h"
#include "common/blobs/blob_directory.h"
#include "coordinator/store/store.h"
#include "muster/v1/job_files.pb.h"

namespace muster {

// A store that begins with a history file, and lasts for one CI job or for one merge.
class JobStore {
 public:
  static absl::StatusOr<JobStore> Create(const v1::HistoryFile& history,
                                         const v1::Trigger& trigger);

  // The state directory for the job's coordinator.
  const std::string& directory() const { return folder_.path(); }
  // Copies that run's spec, log, baselines and records.
  absl::Status Describe(const std::string& run, v1::JobRecord& record);

  // Adds the results of all the jobs of a run, and gives the history that follows.
  absl::StatusOr<v1::HistoryFile> Absorb(const v1::Run& run,
                                         std::span<const v1::JobRecord* const> jobs);

 private:
  JobStore(ScratchDirectory folder, std::unique_ptr<Store> store, Database& database)
      : folder_(std::move(folder)), store_(std::move(store)), database_(database) {}

  // Where the job's coordinator keeps them.
  BlobDirectory blobs() const;

  ScratchDirectory folder_;
  std::unique_ptr<Store> store_;
  Database& database_;  // The store's.
};

}  // namespace muster
