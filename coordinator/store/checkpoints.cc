#include "coordinator/store/checkpoints.h"

#include <ctime>
#include <random>

#include "common/base/status.h"

namespace muster {

absl::StatusOr<Checkpoints::Term> Checkpoints::BeginTerm(const std::string& key) {
  Term term = {};
  // By the clock where that is ahead, so that terms rise even after a backup is restored.
  RETURN_IF_ERROR(database_.Query(
      "begin_term", {int64_t{time(nullptr)}, Database::Blob{key}}, [&](const Database::Row& row) {
        term = {static_cast<uint64_t>(row.Integer(0)) << 31, std::string(row.Bytes(1))};
        return true;
      }));
  // A coordinator that has lost its state may begin within the same second as the one before.
  term.first_number += std::random_device()() >> 3;
  return term;
}

absl::Status Checkpoints::WriteNote(RunId run, const v1::LegNote& note) {
  // A note replaces the last of its kind that is about the same worker or slot.
  const std::string key =
      absl::StrCat(note.kind_case(), " ", note.guilty() + note.journal().slot());
  return database_.Query("write_note",
                         {run, int64_t{note.leg()}, key, Database::Blob{note.SerializeAsString()}});
}

absl::StatusOr<std::vector<v1::LegNote>> Checkpoints::ReadNotes(RunId run) {
  std::vector<v1::LegNote> notes;
  bool intact = true;
  RETURN_IF_ERROR(database_.Query("read_notes", {run}, [&](const Database::Row& row) {
    return intact = notes.emplace_back().ParseFromArray(row.Bytes(0).data(), row.Bytes(0).size());
  }));
  if (!intact) return absl::DataLossError("a stored list of tests is damaged");
  return notes;
}

absl::Status Checkpoints::WriteWorker(WorkerId epoch, const v1::WorkerRecord& record) {
  return database_.Query("write_worker",
                         {static_cast<int64_t>(epoch), Database::Blob{record.SerializeAsString()}});
}

absl::Status Checkpoints::WriteReceipt(WorkerId epoch, uint64_t report) {
  return database_.Query("write_receipt",
                         {static_cast<int64_t>(epoch), static_cast<int64_t>(report)});
}

absl::Status Checkpoints::DropWorker(WorkerId epoch) {
  RETURN_IF_ERROR(database_.Query("drop_worker", {static_cast<int64_t>(epoch)}));
  return database_.Query("drop_receipt", {static_cast<int64_t>(epoch)});
}

absl::StatusOr<std::vector<Checkpoints::Worker>> Checkpoints::ReadWorkers() {
  std::vector<Worker> workers;
  RETURN_IF_ERROR(database_.Query("read_workers", {}, [&](const Database::Row& row) {
    Worker worker = {
        static_cast<WorkerId>(row.Integer(0)), {}, static_cast<uint64_t>(row.Integer(2))};
    // One that is left out joins afresh.
    if (worker.record.ParseFromArray(row.Bytes(1).data(), row.Bytes(1).size())) {
      workers.push_back(std::move(worker));
    }
    return true;
  }));
  return workers;
}

}  // namespace muster
