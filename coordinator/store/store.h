#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/policy/ledger.h"
#include "coordinator/run_name.h"
#include "coordinator/store/checkpoints.h"
#include "coordinator/store/database.h"
#include "coordinator/store/event_row.h"
#include "coordinator/store/history_store.h"
#include "coordinator/store/record_store.h"
#include "muster/v1/run.pb.h"

namespace muster {

// A name of no run is NotFound.
absl::StatusOr<int64_t> ParseRunName(const std::string& name);

// Runs, their logs and the tests' history. Embedded runs may share one SQLite file at once.
class Store {
 public:
  static constexpr int64_t kVersion = 5;

  // SQLite in that directory, which is created and migrated if need be.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& directory);
  // Both refuse a database of a newer version, untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(std::unique_ptr<Database> database);
  // Copies the database of that directory to a new file, while it may be in use.
  static absl::Status BackUp(const std::string& directory, const std::string& file);

  // See Database::Lead. Only the leader may migrate a database that coordinators share.
  absl::StatusOr<bool> Lead() { return database_->Lead(); }
  absl::Status Migrate();
  bool IsConnected() { return database_->IsConnected(); }

  // The values of secrets are left out. No two runs have the same `request`, unless that is empty.
  absl::StatusOr<int64_t> CreateRun(const v1::Run& run, const v1::RunSpec& spec, bool embedded,
                                    const std::string& request = "");
  // 0 if there is none.
  absl::StatusOr<int64_t> RunOfRequest(const std::string& request);

  absl::Status Transact(const std::function<absl::Status()>& writes) {
    return database_->Transact(writes);
  }
  absl::Status UpdateRun(int64_t id, const v1::Run& run);
  absl::Status AddEvents(int64_t run, const EventRow& row);

  absl::StatusOr<v1::Run> GetRun(int64_t id);
  absl::StatusOr<v1::RunSpec> GetSpec(int64_t id);
  // Newest first, from the run before `before`. An empty project is any.
  absl::StatusOr<std::vector<v1::Run>> ListRuns(const std::string& project, int64_t before,
                                                int64_t limit);
  // Those that a standalone coordinator started, or those that embedded ones did.
  absl::StatusOr<std::vector<v1::Run>> UnfinishedRuns(bool embedded = false);
  // Trusted pushes to main, but for the trigger's own commit: those at its base, and then the
  // latest.
  absl::StatusOr<std::vector<v1::Run>> RunsOfMain(const std::string& project,
                                                  const v1::Trigger& trigger);
  // About a page of the events that follow position `after`.
  absl::StatusOr<std::vector<v1::RunEvent>> ReadEvents(int64_t run, uint64_t after);
  // The results of one test in all legs, in order. `test` is its id, or the ShortKey of that.
  absl::StatusOr<std::vector<v1::RunEvent::Result>> ReadResults(int64_t run,
                                                                const std::string& test);
  // The whole log, in order, until `visit` fails.
  absl::Status ForEachEvent(int64_t run, const std::function<absl::Status(v1::RunEvent)>& visit);
  absl::StatusOr<int64_t> LastPosition(int64_t run);

  // Removes a part of what was last changed before that Unix time, but for the runs to `spare` and
  // the tests' history. Returns whether there may be more.
  absl::StatusOr<bool> Expire(int64_t before, bool only_embedded,
                              const std::function<bool(int64_t)>& spare);

  Checkpoints checkpoints() { return Checkpoints(*database_); }
  HistoryStore history() { return HistoryStore(*database_); }
  RecordStore records() { return RecordStore(*database_); }

  absl::StatusOr<Ledger> ReadLedger(int64_t day);
  absl::Status WriteLedger(int64_t day, const Ledger& ledger);

 private:
  explicit Store(std::unique_ptr<Database> database) : database_(std::move(database)) {}
  absl::StatusOr<int64_t> KnownVersion();
  absl::StatusOr<std::vector<v1::Run>> QueryRuns(const char* statement,
                                                 std::initializer_list<Database::Value> values);

  std::unique_ptr<Database> database_;
};

}  // namespace muster
