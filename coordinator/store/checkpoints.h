#pragma once

#include <string>
#include <vector>

#include "coordinator/schedule/actions.h"
#include "coordinator/store/database.h"

namespace muster {

// What a coordinator stores for its successor, beside the runs' logs.
class Checkpoints {
 public:
  struct Term {
    uint64_t first_number;  // Above every epoch, slot and order of an earlier term.
    std::string run_token_key;
  };
  struct Worker {
    WorkerId epoch;
    v1::WorkerRecord record;
    uint64_t received;
  };

  explicit Checkpoints(Database& database) : database_(database) {}

  // `key` is only used if there is none yet.
  absl::StatusOr<Term> BeginTerm(const std::string& key);

  absl::Status WriteNote(RunId run, const v1::LegNote& note);
  absl::StatusOr<std::vector<v1::LegNote>> ReadNotes(RunId run);
  absl::Status DropNotes(RunId run) { return database_.Query("drop_notes", {run}); }

  absl::Status WriteWorker(WorkerId epoch, const v1::WorkerRecord& record);
  absl::Status WriteReceipt(WorkerId epoch, uint64_t report);
  absl::Status DropWorker(WorkerId epoch);
  absl::StatusOr<std::vector<Worker>> ReadWorkers();

 private:
  Database& database_;
};

}  // namespace muster
