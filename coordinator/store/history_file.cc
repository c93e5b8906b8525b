#include "coordinator/store/history_file.h"

#include <algorithm>
#include <bit>
#include <map>

#include "common/base/status.h"
#include "common/blobs/frame.h"

namespace muster {
namespace {

using File = v1::HistoryFile;

// A pull request that is based on an older commit is compared with the latest.
constexpr int kKeptCommits = 10;
// Coarse values are shared by more tests. A time is then right to 1%.
constexpr int kDroppedTimeBits = 17;
constexpr int64_t kMemoryStep = 64 << 20;

absl::Status Damaged() { return absl::DataLossError("the history file is damaged"); }

uint32_t PackTime(double seconds) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(std::max(seconds, 1e-4)));
  return (bits + (1 << (kDroppedTimeBits - 1))) >> kDroppedTimeBits;
}

double UnpackTime(uint32_t packed) { return std::bit_cast<float>(packed << kDroppedTimeBits); }

// Calls visit(place in `tests`, id, value) for each of them.
template <typename Values, typename Visit>
absl::Status ForEachTest(const File& file, const File::Tests& tests, const Values& values,
                         Visit visit) {
  if (tests.ids_size() != tests.values_size()) return Damaged();
  int64_t id = 0;
  for (int i = 0; i < tests.ids_size(); ++i) {
    id += tests.ids(i);
    if (id < 0 || id >= file.ids_size() || tests.values(i) >= static_cast<size_t>(values.size())) {
      return Damaged();
    }
    RETURN_IF_ERROR(visit(i, file.ids(static_cast<int>(id)), values[tests.values(i)]));
  }
  return absl::OkStatus();
}

absl::Status ImportSeries(const File& file, const File::Series& series, const std::string& main_ref,
                          Database& database) {
  ASSIGN_OR_RETURN(
      const int64_t id,
      database.QueryInteger(
          "find_series", {series.project(), series.suite(), series.model(),
                          int64_t{series.simulated()}, series.matrix(), int64_t{series.main()}}));
  if (series.times_size() != series.tests().ids_size()) return Damaged();
  const auto add_past = [&](int i, const std::string& test, const File::Past& past) {
    if (past.recent().empty()) return Damaged();
    return database.Query(
        "import_past",
        {id, test, UnpackTime(series.times(i)), past.recent(), past.passed(), past.failed(),
         past.skipped(), past.flaky(), past.since_flake(), past.good_rank(), past.good_commit(),
         past.bad_rank(), past.bad_commit(), past.failed_at(), int64_t{past.polluted()},
         past.gpu_memory_bytes(), int64_t{past.needs_whole_gpu()}});
  };
  RETURN_IF_ERROR(ForEachTest(file, series.tests(), file.pasts(), add_past));
  for (const File::Commit& commit : series.commits()) {
    v1::Baseline baseline = commit.baseline();
    const auto add_test = [&](int, const std::string& test, const v1::Baseline::Test& ending) {
      (*baseline.add_tests() = ending).set_id(test);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(ForEachTest(file, commit.tests(), file.endings(), add_test));
    RETURN_IF_ERROR(database.Query(
        "write_baseline", {id, commit.need(), commit.rank(), baseline.commit(),
                           Database::Blob{CompressFrame(baseline.SerializeAsString(), 1)}}));
    RETURN_IF_ERROR(database.Query("import_run",
                                   {commit.rank(), series.project(), main_ref, baseline.commit()}));
  }
  return absl::OkStatus();
}

File::Past PastOf(const Database::Row& row) {
  File::Past past;
  past.set_recent(std::string(row.Bytes(2)));
  past.set_passed(row.Integer(3));
  past.set_failed(row.Integer(4));
  past.set_skipped(row.Integer(5));
  past.set_flaky(row.Integer(6));
  past.set_since_flake(row.Integer(7));
  past.set_good_rank(row.Integer(8));
  past.set_good_commit(std::string(row.Bytes(9)));
  past.set_bad_rank(row.Integer(10));
  past.set_bad_commit(std::string(row.Bytes(11)));
  past.set_failed_at(std::string(row.Bytes(12)));
  past.set_polluted(row.Integer(13) != 0);
  past.set_gpu_memory_bytes((row.Integer(14) + kMemoryStep - 1) / kMemoryStep * kMemoryStep);
  past.set_needs_whole_gpu(row.Integer(15) != 0);
  return past;
}

// Fills a file, with each id and each value only once.
class FileWriter {
 public:
  explicit FileWriter(Database& database) : database_(database) {}

  absl::Status AddSeries(int64_t id, const HistoryKey& key, const IsWanted& wanted) {
    File::Series& series = *file_.add_series();
    series.set_project(key.project);
    series.set_suite(key.suite);
    series.set_model(key.model);
    series.set_simulated(key.simulated);
    series.set_matrix(key.matrix);
    series.set_main(key.main);
    RETURN_IF_ERROR(database_.Query("export_pasts", {id}, [&](const Database::Row& row) {
      const std::string test(row.Bytes(0));
      if (!wanted(key, test)) return true;
      Add(test, Place(PastOf(row), pasts_, *file_.mutable_pasts()), *series.mutable_tests());
      series.add_times(PackTime(row.Real(1)));
      return true;
    }));
    std::map<std::string, int> kept;
    bool intact = true;
    RETURN_IF_ERROR(database_.Query("export_baselines", {id}, [&](const Database::Row& row) {
      if (++kept[std::string(row.Bytes(0))] > kKeptCommits) return true;
      return intact = AddCommit(row, *series.add_commits());
    }));
    return intact ? absl::OkStatus() : Damaged();
  }

  File Take() { return std::move(file_); }

 private:
  using Places = absl::flat_hash_map<std::string, uint32_t>;

  template <typename Value, typename Values>
  static uint32_t Place(const Value& value, Places& places, Values& values) {
    const auto [found, added] = places.try_emplace(value.SerializeAsString(), values.size());
    if (added) *values.Add() = value;
    return found->second;
  }

  void Add(const std::string& test, uint32_t value, File::Tests& tests) {
    const auto [found, added] = ids_.try_emplace(test, file_.ids_size());
    if (added) file_.add_ids(test);
    if (tests.ids().empty()) last_id_ = 0;
    tests.add_ids(static_cast<int32_t>(found->second - std::exchange(last_id_, found->second)));
    tests.add_values(value);
  }

  bool AddCommit(const Database::Row& row, File::Commit& commit) {
    commit.set_need(std::string(row.Bytes(0)));
    commit.set_rank(row.Integer(1));
    v1::Baseline& baseline = *commit.mutable_baseline();
    const auto bytes = DecompressFrame({row.Bytes(2).data(), row.Bytes(2).size()});
    if (!bytes || !baseline.ParseFromString(*bytes)) return false;
    auto tests = std::exchange(*baseline.mutable_tests(), {});
    // In the order of the pasts, whatever order a plugin chose.
    std::sort(tests.pointer_begin(), tests.pointer_end(),
              [](const auto* a, const auto* b) { return a->id() < b->id(); });
    for (v1::Baseline::Test& test : tests) {
      const std::string id = std::exchange(*test.mutable_id(), {});
      Add(id, Place(test, endings_, *file_.mutable_endings()), *commit.mutable_tests());
    }
    return true;
  }

  Database& database_;
  File file_;
  Places ids_, pasts_, endings_;
  uint32_t last_id_ = 0;
};

}  // namespace

absl::Status ImportHistory(const File& file, const std::string& main_ref, Database& database) {
  return database.Transact([&] {
    for (const File::Series& series : file.series()) {
      RETURN_IF_ERROR(ImportSeries(file, series, main_ref, database));
    }
    const absl::string_view none = "";
    return database.Query("import_run", {file.runs(), none, none, none});
  });
}

absl::StatusOr<File> ExportHistory(Database& database, const IsWanted& wanted) {
  std::map<int64_t, HistoryKey> keys;
  RETURN_IF_ERROR(database.Query("export_series", {}, [&](const Database::Row& row) {
    keys[row.Integer(0)] = {std::string(row.Bytes(1)), std::string(row.Bytes(2)),
                            std::string(row.Bytes(3)), row.Integer(4) != 0,
                            std::string(row.Bytes(5)), row.Integer(6) != 0};
    return true;
  }));
  FileWriter writer(database);
  for (const auto& [id, key] : keys) RETURN_IF_ERROR(writer.AddSeries(id, key, wanted));
  File file = writer.Take();
  ASSIGN_OR_RETURN(const int64_t runs, database.QueryInteger("last_run"));
  file.set_runs(runs);
  return file;
}

}  // namespace muster
