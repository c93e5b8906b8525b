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
  struct Destination {
    int64_t series = 0;
    int64_t rank = 0;    // Of its commit among main's; 0 for any other run.
    std::string commit;  // Or else the run's name.
  };

  explicit HistoryStore(Database& database) : database_(database) {}

  absl::StatusOr<Destination> DestinationOf(int64_t id, const v1::Run& run, const v1::Leg& leg);
  absl::Status Record(const Destination& destination, const HistoryEntry& entry);
  absl::Status Record(int64_t id, const v1::Run& run, const std::vector<HistoryEntry>& entries);
  // Tests that did not run this time keep what main knew of them before.
  absl::Status WriteBaseline(int64_t id, const v1::Run& run, const v1::Leg& leg,
                             v1::Baseline baseline, BaselineExtent extent);

  // Gives as much as can be read, and the error.
  LegHistory ReadLegHistory(const HistoryQuery& query);
  absl::StatusOr<v1::GetHistoryResponse> Answer(const v1::GetHistoryRequest& request);

 private:
  absl::StatusOr<int64_t> QuerySeries(const char* statement, const HistoryKey& key);
  absl::Status ReadHistory(int64_t series, const std::string& commit, History& history);
  absl::Status Read(const HistoryQuery& query, LegHistory& history);

  struct StoredBaseline {
    v1::Baseline baseline;  // It names no run if there is none.
    int64_t rank = 0;
  };
  // DataLoss for one that is damaged.
  absl::StatusOr<StoredBaseline> QueryBaseline(const char* statement,
                                               std::initializer_list<Database::Value> values);
  // Sets `earlier` in the tests that lack it, from the baselines before that rank.
  absl::Status FillEarlier(int64_t series, const std::string& need, int64_t rank,
                           v1::Baseline& baseline);

  Database& database_;
};

}  // namespace muster
