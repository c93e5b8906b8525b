#include "coordinator/store/history_store.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/blobs/frame.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"
#include "coordinator/short_key.h"

namespace muster {
namespace {

// After so many results without a flake, a test no longer counts as flaky.
constexpr int64_t kCalmResults = 200;
constexpr uint32_t kMostRecords = 1000;

// Keeps the first few of many records, by some measure.
class Leaders {
 public:
  Leaders(size_t limit, double (v1::TestRecord::*measure)() const)
      : limit_(limit), measure_(measure) {}

  void Offer(const v1::TestRecord& record) {
    const double value = (record.*measure_)();
    if (value <= 0 || (best_.size() == limit_ && value <= best_.rbegin()->first)) return;
    best_.emplace(value, record);
    if (best_.size() > limit_) best_.erase(std::prev(best_.end()));
  }

  void CopyTo(google::protobuf::RepeatedPtrField<v1::TestRecord>& list) const {
    size_t bytes = 0;
    for (const auto& [value, record] : best_) {
      if ((bytes += record.ByteSizeLong()) < 2 * kPageBytes) *list.Add() = record;
    }
  }

 private:
  const size_t limit_;
  double (v1::TestRecord::*const measure_)() const;
  std::multimap<double, v1::TestRecord, std::greater<>> best_;
};

bool IsOf(const Database::Row& row, const v1::TestRecord& record) {
  return row.Bytes(0) == record.id() && row.Bytes(1) == record.suite() &&
         row.Bytes(2) == record.hardware() && (row.Integer(3) != 0) == record.simulated() &&
         row.Bytes(4) == record.matrix();
}

// A record has a row for main, which comes last, and one for all other runs.
void AddRow(const Database::Row& row, v1::TestRecord& record) {
  record.set_id(std::string(row.Bytes(0)));
  record.set_suite(std::string(row.Bytes(1)));
  record.set_hardware(std::string(row.Bytes(2)));
  record.set_simulated(row.Integer(3) != 0);
  record.set_matrix(std::string(row.Bytes(4)));
  record.set_passed(record.passed() + row.Integer(6));
  record.set_failed(record.failed() + row.Integer(7));
  record.set_skipped(record.skipped() + row.Integer(8));
  record.set_flaky(record.flaky() + row.Integer(9));
  record.set_flake_rate(
      static_cast<double>(record.flaky()) /
      static_cast<double>(std::max<uint64_t>(record.passed() + record.failed(), 1)));
  record.set_seconds(row.Real(10));
  *(row.Integer(5) != 0 ? record.mutable_recent_on_main() : record.mutable_recent_elsewhere()) =
      std::string(row.Bytes(11));
  record.set_last_good(std::string(row.Bytes(12)));
  record.set_first_bad(std::string(row.Bytes(13)));
}

bool LacksEarlier(const v1::Baseline::Test& test) {
  return test.outcome() == v1::OUTCOME_NOT_RUN && test.earlier() == v1::OUTCOME_UNSPECIFIED;
}

// Fills the gaps of a new baseline from the latest: its results, if they are of the same commit,
// and with `lacks_some` the tests that the new one has not even listed.
void TakeOver(const v1::Baseline& latest, bool same_commit, bool lacks_some,
              v1::Baseline& baseline) {
  absl::flat_hash_map<std::string, int> places;
  for (const v1::Baseline::Test& test : baseline.tests()) places.emplace(test.id(), places.size());
  for (const v1::Baseline::Test& old : latest.tests()) {
    const auto place = places.find(old.id());
    if (place == places.end() && !lacks_some) continue;
    v1::Baseline::Test& test =
        place == places.end() ? *baseline.add_tests() : *baseline.mutable_tests(place->second);
    if (place == places.end()) {
      test.set_id(old.id());
      test.set_outcome(v1::OUTCOME_NOT_RUN);
    }
    if (same_commit && test.outcome() == v1::OUTCOME_NOT_RUN) test = old;
  }
}

}  // namespace

absl::StatusOr<int64_t> HistoryStore::QuerySeries(const char* statement, const HistoryKey& key) {
  return database_.QueryInteger(statement, {key.project, key.suite, key.model,
                                            int64_t{key.simulated}, key.matrix, int64_t{key.main}});
}

absl::StatusOr<HistoryStore::Destination> HistoryStore::DestinationOf(int64_t id,
                                                                      const v1::Run& run,
                                                                      const v1::Leg& leg) {
  const HistoryKey key = HistoryKeyOf(run, leg);
  const std::string& commit = run.trigger().commit();
  Destination destination = {.commit = commit.empty() ? run.id() : commit};
  ASSIGN_OR_RETURN(destination.series, QuerySeries("find_series", key));
  if (!key.main) return destination;
  ASSIGN_OR_RETURN(destination.rank, database_.QueryInteger("rank_of", {run.project(), commit, id,
                                                                        MainRefOf(run.trigger())}));
  return destination;
}

absl::Status HistoryStore::Record(const Destination& destination, const HistoryEntry& entry) {
  const bool passed = entry.outcome == v1::OUTCOME_PASSED;
  const bool failed = !passed && (entry.has_cause || IsFailure(entry.outcome));
  const bool flaky = passed && entry.has_cause;
  // A commit at which it has failed at all is not a good one, or the next would get the blame.
  const int64_t good = passed && !flaky ? destination.rank : 0;
  const int64_t bad = failed || flaky ? destination.rank : 0;
  const absl::string_view commit = destination.commit, none = "";
  return database_.Query(
      "record_result",
      {destination.series, entry.test, entry.seconds,
       absl::string_view(flaky    ? "~"
                         : passed ? "P"
                         : failed ? "F"
                                  : "s"),
       int64_t{passed}, int64_t{failed}, int64_t{!passed && !failed}, int64_t{flaky}, good,
       good > 0 ? commit : none, bad, bad > 0 ? commit : none, failed || flaky ? commit : none,
       int64_t{entry.polluted}, static_cast<int64_t>(entry.gpu_memory_bytes),
       int64_t{entry.needs_whole_gpu}});
}

absl::Status HistoryStore::Record(int64_t id, const v1::Run& run,
                                  const std::vector<HistoryEntry>& entries) {
  std::map<uint32_t, Destination> destinations;
  for (const HistoryEntry& entry : entries) {
    Destination& destination = destinations[entry.leg];
    if (destination.series == 0) {
      ASSIGN_OR_RETURN(destination, DestinationOf(id, run, run.legs(entry.leg)));
    }
    RETURN_IF_ERROR(Record(destination, entry));
  }
  return absl::OkStatus();
}

absl::StatusOr<HistoryStore::StoredBaseline> HistoryStore::QueryBaseline(
    const char* statement, std::initializer_list<Database::Value> values) {
  StoredBaseline stored;
  bool intact = true;
  RETURN_IF_ERROR(database_.Query(statement, values, [&](const Database::Row& row) {
    const auto bytes = DecompressFrame({row.Bytes(0).data(), row.Bytes(0).size()});
    intact = bytes && stored.baseline.ParseFromString(*bytes) && !stored.baseline.run().empty();
    stored.rank = row.Integer(1);
    return false;
  }));
  if (!intact) return absl::DataLossError("a stored baseline is damaged");
  return stored;
}

absl::Status HistoryStore::FillEarlier(int64_t series, const std::string& need, int64_t rank,
                                       v1::Baseline& baseline) {
  absl::flat_hash_map<absl::string_view, v1::Baseline::Test*> open;
  for (v1::Baseline::Test& test : *baseline.mutable_tests()) {
    if (LacksEarlier(test)) {
      test.set_earlier(v1::OUTCOME_NOT_RUN);
      open[test.id()] = &test;
    }
  }
  // Release 0.1.0 set no `earlier`, so several of its baselines may have to be read.
  while (!open.empty()) {
    ASSIGN_OR_RETURN(const StoredBaseline older,
                     QueryBaseline("baseline_before", {series, need, rank}));
    rank = older.rank;
    const auto wanted = std::exchange(open, {});
    for (const v1::Baseline::Test& test : older.baseline.tests()) {
      const auto found = wanted.find(test.id());
      if (found == wanted.end()) continue;
      found->second->set_earlier(LastOutcomeOf(test));
      if (LacksEarlier(test)) open.insert(*found);
    }
  }
  return absl::OkStatus();
}

absl::Status HistoryStore::WriteBaseline(int64_t id, const v1::Run& run, const v1::Leg& leg,
                                         v1::Baseline baseline, BaselineExtent extent) {
  ASSIGN_OR_RETURN(const Destination destination, DestinationOf(id, run, leg));
  if (destination.rank == 0) return absl::OkStatus();
  const std::string& commit = run.trigger().commit();
  baseline.set_run(run.id());
  baseline.set_commit(commit);
  const auto not_run = [](const auto& test) { return test.outcome() == v1::OUTCOME_NOT_RUN; };
  if (extent != BaselineExtent::kWhole || std::ranges::any_of(baseline.tests(), not_run)) {
    auto latest =
        QueryBaseline("baseline_before", {destination.series, leg.need(), destination.rank + 1});
    if (absl::IsDataLoss(latest.status())) latest.emplace();
    RETURN_IF_ERROR(latest.status());
    const bool same_commit = latest->rank == destination.rank;
    if (extent == BaselineExtent::kAmendment && !same_commit) return absl::OkStatus();
    if (extent == BaselineExtent::kAmendment) baseline.set_run(latest->baseline.run());
    if (extent == BaselineExtent::kAmendment) {
      baseline.mutable_errors()->MergeFrom(latest->baseline.errors());
    }
    TakeOver(latest->baseline, same_commit, extent != BaselineExtent::kWhole, baseline);
    const absl::Status filled =
        FillEarlier(destination.series, leg.need(), destination.rank, baseline);
    if (!absl::IsDataLoss(filled)) RETURN_IF_ERROR(filled);
  }
  const std::string packed = CompressFrame(baseline.SerializeAsString(), 1);
  return database_.Query("write_baseline", {destination.series, leg.need(), destination.rank,
                                            commit, Database::Blob{packed}});
}

absl::Status HistoryStore::ReadHistory(int64_t series, const std::string& commit,
                                       History& history) {
  return database_.Query("read_history", {series}, [&](const Database::Row& row) {
    TestHistory& test = history[row.Bytes(0)];
    test.seconds = row.Real(1);
    test.failed_last_time = row.Bytes(2).back() == 'F' || row.Bytes(2).back() == '~';
    test.flakes += row.Integer(3);
    test.flaky_lately |= row.Integer(3) > 0 && row.Integer(4) < kCalmResults;
    test.last_good.append(row.Bytes(5).data(), row.Bytes(5).size());
    test.first_bad.append(row.Bytes(6).data(), row.Bytes(6).size());
    test.failed_at_commit |= !commit.empty() && row.Bytes(7) == commit;
    test.polluted |= row.Integer(8) != 0;
    if (row.Integer(9) > 0) test.gpu_memory_bytes = row.Integer(9);
    test.needs_whole_gpu |= row.Integer(10) != 0;
    return true;
  });
}

absl::Status HistoryStore::Read(const HistoryQuery& query, LegHistory& history) {
  HistoryKey key = query.key;
  key.main = true;
  ASSIGN_OR_RETURN(const int64_t main, QuerySeries("series_of", key));
  RETURN_IF_ERROR(ReadHistory(main, query.commit, history.history));
  if (!query.key.main) {
    ASSIGN_OR_RETURN(const int64_t others, QuerySeries("series_of", query.key));
    RETURN_IF_ERROR(ReadHistory(others, query.commit, history.history));
  }
  if (history.history.empty()) {
    ASSIGN_OR_RETURN(const int64_t similar, QuerySeries("similar_series", query.key));
    RETURN_IF_ERROR(database_.Query("read_times", {similar}, [&](const Database::Row& row) {
      history.borrowed_seconds[row.Bytes(0)] = row.Real(1);
      return true;
    }));
  }
  StoredBaseline found;
  if (!query.base.empty()) {
    ASSIGN_OR_RETURN(found, QueryBaseline("baseline_at_commit", {main, query.need, query.base}));
  }
  if (const std::string base = absl::AsciiStrToLower(query.base);
      found.rank == 0 && !base.empty()) {
    ASSIGN_OR_RETURN(found, QueryBaseline("baseline_at_abbreviation", {main, query.need, base}));
  }
  if (found.rank == 0) {
    ASSIGN_OR_RETURN(found, QueryBaseline("baseline_before", {main, query.need, INT64_MAX}));
  }
  if (!query.not_commit.empty() && found.baseline.commit() == query.not_commit) {
    ASSIGN_OR_RETURN(found, QueryBaseline("baseline_before", {main, query.need, found.rank}));
  }
  history.baseline = std::move(found.baseline);
  return FillEarlier(main, query.need, found.rank, history.baseline);
}

LegHistory HistoryStore::ReadLegHistory(const HistoryQuery& query) {
  LegHistory history;
  history.error = Message(Read(query, history));
  return history;
}

absl::StatusOr<v1::GetHistoryResponse> HistoryStore::Answer(const v1::GetHistoryRequest& request) {
  const uint32_t limit = request.limit() == 0 ? 20 : std::min(request.limit(), kMostRecords);
  const std::string pattern = request.test().empty() ? "*"
                              : request.test().find('*') == std::string::npos
                                  ? ShortKey(request.test())
                                  : request.test();
  const std::string least = pattern.substr(0, std::min(pattern.find('*'), kKeptKeyBytes - 4));
  v1::GetHistoryResponse answer;
  Leaders flakiest(limit, &v1::TestRecord::flake_rate), slowest(limit, &v1::TestRecord::seconds);
  v1::TestRecord record;
  size_t bytes = 0;
  const auto flush = [&] {
    if (record.id().empty()) return;
    flakiest.Offer(record);
    slowest.Offer(record);
    if (static_cast<uint32_t>(answer.tests_size()) < limit &&
        (bytes += record.ByteSizeLong()) < 2 * kPageBytes) {
      *answer.add_tests() = record;
    }
    record.Clear();
  };
  // No UTF-8 has that byte, so it ends the ids that begin so.
  RETURN_IF_ERROR(database_.Query(
      "read_records", {request.project(), least, least + "\xff"}, [&](const Database::Row& row) {
        if (!MatchesText(pattern, {row.Bytes(0).data(), row.Bytes(0).size()})) {
          return true;
        }
        if (!IsOf(row, record)) flush();
        AddRow(row, record);
        return true;
      }));
  flush();
  flakiest.CopyTo(*answer.mutable_flakiest());
  slowest.CopyTo(*answer.mutable_slowest());
  return answer;
}

}  // namespace muster
