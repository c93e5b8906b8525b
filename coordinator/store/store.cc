#include "coordinator/store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/model/legs.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "coordinator/short_key.h"
#include "coordinator/store/sql.h"

namespace muster {
namespace {

absl::Status NoSuchRun(const std::string& name) {
  return absl::NotFoundError("there is no run \"" + name.substr(0, kMaxNameBytes) + "\"");
}

// Empty if the row is damaged.
v1::WatchRunResponse EventsOf(const Database::Row& row) {
  const absl::string_view body = row.Bytes(0);
  v1::WatchRunResponse stored;
  const bool intact = row.Integer(1) != 0
                          ? stored.ParseFromArray(body.data(), body.size())
                          : stored.add_events()->ParseFromArray(body.data(), body.size());
  if (!intact) stored.Clear();
  return stored;
}

absl::Status DamagedLog(int64_t run) {
  return absl::DataLossError("the stored log of " + RunName(run) + " is damaged");
}

}  // namespace

absl::StatusOr<int64_t> ParseRunName(const std::string& name) {
  int64_t run = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(name, "r-"), &run)) return run;
  return NoSuchRun(name);
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& directory) {
  RETURN_IF_ERROR(MakeStateDirectory(directory));
  // SQLite does not wait for a rival when it first switches a file to WAL.
  const Descriptor lock(open(directory.c_str(), O_RDONLY | O_CLOEXEC));
  flock(lock.get(), LOCK_EX);

  ASSIGN_OR_RETURN(auto database, OpenSqlite(directory + "/muster.db"));
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Open(std::move(database)));
  RETURN_IF_ERROR(store->Migrate());
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(std::unique_ptr<Database> database) {
  std::unique_ptr<Store> store(new Store(std::move(database)));
  RETURN_IF_ERROR(store->KnownVersion().status());
  return store;
}

absl::Status Store::BackUp(const std::string& directory, const std::string& file) {
  const std::string path = directory + "/muster.db";
  if (access(path.c_str(), F_OK) != 0) {
    return Invalid("there is no ", path, "; for PostgreSQL, use pg_dump");
  }
  const Descriptor copy(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!copy.valid()) return Invalid(absl::ErrnoToStatus(errno, "cannot make " + file).message());
  const auto database = OpenSqlite(path);
  const std::string whole = std::filesystem::absolute(file);
  const Database::Value target[] = {whole};
  absl::Status status =
      database.ok() ? (*database)->Execute("back_up", target, nullptr) : database.status();
  if (status.ok() && fsync(copy.get()) != 0) {
    status = absl::ErrnoToStatus(errno, "cannot write " + file);
  }
  if (!status.ok()) unlink(file.c_str());
  return status;
}

absl::StatusOr<int64_t> Store::KnownVersion() {
  ASSIGN_OR_RETURN(const int64_t version, database_->Version());
  if (version <= kVersion) return version;
  return Invalid("the database ", database_->name(), " is of version ", version,
                 ", and this muster knows only version ", kVersion, "; upgrade muster");
}

absl::Status Store::Migrate() {
  ASSIGN_OR_RETURN(int64_t version, KnownVersion());
  while (++version <= kVersion) {
    RETURN_IF_ERROR(
        database_->Migrate(SqlFile(absl::StrCat("migration-", version, ".sql")), version));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Run>> Store::QueryRuns(
    const char* statement, std::initializer_list<Database::Value> values) {
  std::vector<v1::Run> runs;
  RETURN_IF_ERROR(database_->Query(statement, values, [&](const Database::Row& row) {
    // One that is damaged must not take the others with it.
    if (v1::Run run; run.ParseFromArray(row.Bytes(1).data(), row.Bytes(1).size())) {
      run.set_id(RunName(row.Integer(0)));
      runs.push_back(std::move(run));
    }
    return true;
  }));
  return runs;
}

absl::StatusOr<int64_t> Store::CreateRun(const v1::Run& run, const v1::RunSpec& spec, bool embedded,
                                         const std::string& request) {
  v1::RunSpec kept = spec;
  for (v1::Suite& suite : *kept.mutable_suites()) {
    for (auto& secret : *suite.mutable_secret_env()) secret.second.clear();
  }
  const v1::Trigger& trigger = run.trigger();
  return database_->QueryInteger(
      "create_run",
      {run.project(), Name(trigger.event()), trigger.ref(), trigger.commit(), trigger.base(),
       trigger.change(), int64_t{run.trusted()}, int64_t{embedded}, run.submitted().seconds(),
       Database::Blob{kept.SerializeAsString()}, Database::Blob{run.SerializeAsString()}, request});
}

absl::StatusOr<int64_t> Store::RunOfRequest(const std::string& request) {
  return database_->QueryInteger("run_of_request", {request});
}

absl::StatusOr<int64_t> Store::LastPosition(int64_t run) {
  return database_->QueryInteger("last_position", {run});
}

absl::StatusOr<bool> Store::Expire(int64_t before, bool only_embedded,
                                   const std::function<bool(int64_t)>& spare) {
  int64_t run = 0;
  RETURN_IF_ERROR(
      database_->Query("old_runs", {before, int64_t{only_embedded}}, [&](const Database::Row& row) {
        if (!spare(row.Integer(0))) run = row.Integer(0);
        return run == 0;
      }));
  if (run == 0) return false;
  RETURN_IF_ERROR(Transact([&] {
    for (const char* statement : {"hide_run", "drop_some_events", "drop_notes",
                                  "drop_run_without_events", "drop_baselines"}) {
      RETURN_IF_ERROR(database_->Query(statement, {run}));
    }
    return database_->Query("drop_usage", {before / (24 * 3600)});
  }));
  return true;
}

absl::Status Store::UpdateRun(int64_t id, const v1::Run& run) {
  return database_->Query(
      "update_run",
      {Name(run.status()), Database::Blob{run.SerializeAsString()}, int64_t{time(nullptr)}, id});
}

absl::Status Store::AddEvents(int64_t run, const EventRow& row) {
  return database_->Query(
      "add_events", {run, static_cast<int64_t>(row.last_position), Database::Blob{row.bytes}});
}

absl::StatusOr<v1::Run> Store::GetRun(int64_t id) {
  ASSIGN_OR_RETURN(auto runs, QueryRuns("get_run", {id}));
  if (!runs.empty()) return std::move(runs[0]);
  ASSIGN_OR_RETURN(const int64_t stored, database_->QueryInteger("get_run", {id}));
  return stored == 0 ? NoSuchRun(RunName(id))
                     : absl::DataLossError("the stored run " + RunName(id) + " is damaged");
}

absl::StatusOr<std::vector<v1::Run>> Store::ListRuns(const std::string& project, int64_t before,
                                                     int64_t limit) {
  return QueryRuns("list_runs", {before, project, limit});
}

absl::StatusOr<std::vector<v1::Run>> Store::UnfinishedRuns(bool embedded) {
  return QueryRuns(embedded ? "unfinished_embedded_runs" : "unfinished_runs", {});
}

absl::StatusOr<std::vector<v1::Run>> Store::RunsOfMain(const std::string& project,
                                                       const v1::Trigger& trigger) {
  return QueryRuns(
      "runs_of_main",
      {project, trigger.base(), IsPushToMain(trigger) ? trigger.commit() : "", MainRefOf(trigger)});
}

absl::Status Store::ForEachEvent(int64_t run,
                                 const std::function<absl::Status(v1::RunEvent)>& visit) {
  for (uint64_t position = 0;;) {
    ASSIGN_OR_RETURN(auto events, ReadEvents(run, position));
    if (events.empty()) return absl::OkStatus();
    position = events.back().position();
    for (v1::RunEvent& event : events) RETURN_IF_ERROR(visit(std::move(event)));
  }
}

absl::StatusOr<std::vector<v1::RunEvent>> Store::ReadEvents(int64_t run, uint64_t after) {
  std::vector<v1::RunEvent> events;
  size_t bytes = 0;
  bool intact = true;
  const auto position = static_cast<int64_t>(std::min<uint64_t>(after, INT64_MAX));
  RETURN_IF_ERROR(database_->Query("read_events", {run, position}, [&](const Database::Row& row) {
    v1::WatchRunResponse stored = EventsOf(row);
    intact = !stored.events().empty();
    for (v1::RunEvent& event : *stored.mutable_events()) {
      if (event.position() > after) events.push_back(std::move(event));
    }
    bytes += row.Bytes(0).size();
    return intact && bytes < kPageBytes;
  }));
  if (!intact) return DamagedLog(run);
  return events;
}

absl::StatusOr<std::vector<v1::RunEvent::Result>> Store::ReadResults(int64_t run,
                                                                     const std::string& test) {
  std::vector<v1::RunEvent::Result> results;
  bool intact = true;
  const std::string key = ShortKey(test);
  // The database picks the few rows that have the id's first bytes, so the rest are never parsed.
  const Database::Blob start = {absl::string_view(test).substr(0, kKeptKeyBytes - 4)};
  RETURN_IF_ERROR(database_->Query("events_with", {run, start}, [&](const Database::Row& row) {
    v1::WatchRunResponse stored = EventsOf(row);
    for (v1::RunEvent& event : *stored.mutable_events()) {
      if (event.has_result() && ShortKey(event.result().id()) == key) {
        results.push_back(std::move(*event.mutable_result()));
      }
    }
    intact = !stored.events().empty();
    return intact;
  }));
  if (!intact) return DamagedLog(run);
  return results;
}

absl::StatusOr<v1::RunSpec> Store::GetSpec(int64_t id) {
  absl::StatusOr<v1::RunSpec> spec = NoSuchRun(RunName(id));
  RETURN_IF_ERROR(database_->Query("get_spec", {id}, [&](const Database::Row& row) {
    if (spec.emplace().ParseFromArray(row.Bytes(0).data(), row.Bytes(0).size())) return true;
    spec = absl::DataLossError("the stored run " + RunName(id) + " is damaged");
    return true;
  }));
  return spec;
}

absl::StatusOr<Ledger> Store::ReadLedger(int64_t day) {
  Ledger ledger;
  RETURN_IF_ERROR(database_->Query("read_usage", {day}, [&](const Database::Row& row) {
    ledger[std::string(row.Bytes(0))] = {row.Real(1), row.Real(2)};
    return true;
  }));
  return ledger;
}

absl::Status Store::WriteLedger(int64_t day, const Ledger& ledger) {
  for (const auto& [pool, usage] : ledger) {
    RETURN_IF_ERROR(database_->Query("write_usage", {day, pool, usage.main, usage.other}));
  }
  return absl::OkStatus();
}

}  // namespace muster
