#pragma once

#include <string>

#include "coordinator/history.h"
#include "coordinator/store/database.h"
#include "coordinator/store/history_batches.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// What is remembered of tests beyond their runs: timings, flakes, and main's results.
class HistoryStore {
 public:
  // Where one leg's results go.
  struct Place {
    int64_t series = 0;
    int64_t rank = 0;    // Of its commit among main's; 0 for any other run.
    std::string commit;  // Or else the run's name.
  };

  explicit HistoryStore(Database& database) : database_(database) {}

  absl::StatusOr<Place> PlaceOf(int64_t id, const v1::Run& run, const v1::Leg& leg);
  absl::Status Record(const Place& place, const HistoryEntry& entry);
  // A `partial` one only amends the baseline that its commit has.
  absl::Status WriteBaseline(int64_t id, const v1::Run& run, const v1::Leg& leg,
                             v1::Baseline baseline, bool partial);

  absl::StatusOr<Past> ReadPast(const v1::Run& run, const v1::Leg& leg);
  absl::StatusOr<v1::GetHistoryResponse> Answer(const v1::GetHistoryRequest& request);

 private:
  absl::StatusOr<int64_t> QuerySeries(const char* statement, const HistoryKey& key);
  absl::Status ReadHistory(int64_t series, History& history);
  // It names no run if there is none.
  absl::StatusOr<v1::Baseline> QueryBaseline(const char* statement,
                                             std::initializer_list<Database::Value> values);

  Database& database_;
};

}  // namespace muster
