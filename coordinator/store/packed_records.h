#pragma once

#include <span>

#include "common/blobs/blob.h"
#include "coordinator/store/record_store.h"
#include "muster/v1/job_files.pb.h"

// Moves records between a store and the files of CI jobs.
namespace muster {

// A blob that is damaged is left out, so that its tests run.
absl::Status UnpackRecords(const v1::PackedRecords& packed, RecordStore store, Blobs& blobs);

// With `only_run`, the lists that this run wrote and the blobs that it made; with 0, all.
absl::StatusOr<v1::PackedRecords> PackRecords(RecordStore store, Blobs& blobs, int64_t only_run);

// Each list has the sets that any of a run's jobs gave it.
v1::PackedRecords JoinRecords(std::span<const v1::JobRecord* const> jobs);

}  // namespace muster
