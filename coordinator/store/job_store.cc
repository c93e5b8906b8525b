#include "coordinator/store/job_store.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "common/base/status.h"
#include "common/model/suite_spec.h"
#include "coordinator/short_key.h"
#include "coordinator/store/history_file.h"
#include "coordinator/store/packed_records.h"

namespace muster {
namespace {

using Jobs = std::span<const v1::JobRecord* const>;

// One leg, as all jobs together have seen it.
struct WholeLeg {
  std::vector<std::string_view> ids;
  v1::Baseline baseline;
  bool has_baseline = false;
  bool complete = false;  // No test was left out of its list.
};

WholeLeg Gather(const v1::Leg& leg, Jobs jobs) {
  WholeLeg whole;
  std::set<std::string> errors;
  bool left_out = false;
  for (const v1::JobRecord* job : jobs) {
    absl::flat_hash_map<absl::string_view, const v1::Baseline::Test*> endings;
    if (const auto found = job->baselines().find(leg.index()); found != job->baselines().end()) {
      whole.has_baseline = true;
      for (const v1::Baseline::Test& test : found->second.tests()) endings[test.id()] = &test;
      for (const v1::Baseline::Error& error : found->second.errors()) {
        if (errors.insert(error.SerializeAsString()).second) *whole.baseline.add_errors() = error;
      }
    }
    for (const v1::RunEvent& event : job->events()) {
      if (LegOf(event) != leg.index()) continue;
      left_out |= !event.error().error().path().empty();
      for (const std::string& id : event.listed().ids()) {
        whole.ids.push_back(id);
        v1::Baseline::Test& test = *whole.baseline.add_tests();
        test.set_id(id);
        test.set_outcome(v1::OUTCOME_NOT_RUN);
        if (const auto found = endings.find(id); found != endings.end()) test = *found->second;
      }
    }
  }
  whole.complete = leg.has_whole() && whole.ids.size() == leg.whole().tests() && !left_out &&
                   !IsNarrowed(SuiteNamed(jobs[0]->spec(), leg.suite()));
  return whole;
}

// The tests that a push to main has listed. The others of the same legs are gone for good.
class LivingTests {
 public:
  void Add(const HistoryKey& key, const WholeLeg& leg) {
    Series& series = series_[Name(key)];
    series.complete &= key.main && leg.complete;
    for (const std::string_view id : leg.ids) series.ids.insert(ShortKey(id));
  }

  bool MayHave(const HistoryKey& key, const std::string& test) const {
    const auto found = series_.find(Name(key));
    return found == series_.end() || !found->second.complete || found->second.ids.contains(test);
  }

 private:
  struct Series {
    absl::flat_hash_set<std::string> ids;
    bool complete = true;
  };

  static std::string Name(const HistoryKey& key) {
    return absl::StrCat(key.project, "\n", key.suite, "\n", key.model, "\n", key.simulated, "\n",
                        key.matrix);
  }

  std::map<std::string, Series> series_;
};

}  // namespace

absl::StatusOr<JobStore> JobStore::Create(const v1::HistoryFile& history,
                                          const v1::Trigger& trigger) {
  ASSIGN_OR_RETURN(ScratchDirectory folder, ScratchDirectory::Create(TemporaryFolder()));
  ASSIGN_OR_RETURN(std::unique_ptr<Database> owned, OpenSqlite(folder.path() + "/muster.db"));
  Database& database = *owned;
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(std::move(owned)));
  RETURN_IF_ERROR(store->Migrate());
  RETURN_IF_ERROR(ImportHistory(history, MainRefOf(trigger), database));
  JobStore self(std::move(folder), std::move(store), database);
  BlobDirectory blobs = self.blobs();
  RETURN_IF_ERROR(UnpackRecords(history.reuse(), self.store_->records(), blobs));
  return self;
}

BlobDirectory JobStore::blobs() const { return {directory() + "/blobs", UINT64_MAX, 0}; }

absl::Status JobStore::Describe(const std::string& name, v1::JobRecord& record) {
  ASSIGN_OR_RETURN(const int64_t id, ParseRunName(name));
  ASSIGN_OR_RETURN(*record.mutable_spec(), store_->GetSpec(id));
  RETURN_IF_ERROR(store_->ForEachEvent(id, [&](v1::RunEvent event) {
    if (!event.has_output()) *record.add_events() = std::move(event);
    return absl::OkStatus();
  }));
  BlobDirectory own = blobs();
  ASSIGN_OR_RETURN(*record.mutable_reuse(), PackRecords(store_->records(), own, id));
  ASSIGN_OR_RETURN(const v1::Run run, store_->GetRun(id));
  for (const v1::Leg& leg : run.legs()) {
    const HistoryKey key = HistoryKeyOf(run, leg);
    if (!key.main) continue;
    LegHistory now = store_->history().ReadLegHistory({key, leg.need(), run.trigger().commit()});
    if (!now.error.empty()) return absl::DataLossError(now.error);
    if (now.baseline.run() != name) continue;
    (*record.mutable_baselines())[leg.index()] = std::move(now.baseline);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::HistoryFile> JobStore::Absorb(const v1::Run& run, Jobs jobs) {
  ASSIGN_OR_RETURN(const int64_t id, store_->CreateRun(run, {}, /*embedded=*/true));
  v1::Run named = run;
  named.set_id(RunName(id));
  LivingTests living;
  RETURN_IF_ERROR(store_->Transact([&] {
    for (const v1::JobRecord* job : jobs) {
      HistoryBatches batches;
      std::vector<HistoryEntry> entries;
      for (const v1::RunEvent& event : job->events()) batches.Add(event, entries);
      RETURN_IF_ERROR(store_->history().Record(id, named, entries));
    }
    for (const v1::Leg& leg : run.legs()) {
      WholeLeg whole = Gather(leg, jobs);
      living.Add(HistoryKeyOf(run, leg), whole);
      if (!whole.has_baseline) continue;
      RETURN_IF_ERROR(store_->history().WriteBaseline(
          id, named, leg, std::move(whole.baseline),
          whole.complete ? BaselineExtent::kWhole : BaselineExtent::kWithGaps));
    }
    return absl::OkStatus();
  }));
  const auto wanted = [&](const HistoryKey& key, const std::string& test) {
    return living.MayHave(key, test);
  };
  ASSIGN_OR_RETURN(v1::HistoryFile file, ExportHistory(database_, wanted));
  BlobDirectory own = blobs();
  RETURN_IF_ERROR(UnpackRecords(JoinRecords(jobs), store_->records(), own));
  ASSIGN_OR_RETURN(*file.mutable_reuse(), PackRecords(store_->records(), own, /*only_run=*/0));
  return file;
}

}  // namespace muster
