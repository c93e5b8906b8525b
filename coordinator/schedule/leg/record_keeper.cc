#include "coordinator/schedule/leg/record_keeper.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/escaping.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/blob.h"
#include "common/model/limits.h"
#include "coordinator/policy/reuse_scope.h"

namespace muster {
namespace {

constexpr int64_t kDefaultMaxAgeSeconds = int64_t{7} * 24 * 3600;
constexpr int kMostBlobsInSet = 2048;

std::string ModelOf(const std::string& model, bool simulated) {
  return simulated ? model + " simulated" : model;
}

}  // namespace

int64_t RecordKeeper::MaxAgeSeconds() const {
  const v1::Suite& suite = leg_.suite();
  return suite.has_reuse_max_age() ? suite.reuse_max_age().seconds() : kDefaultMaxAgeSeconds;
}

RecordQuery RecordKeeper::Query() const {
  const v1::Suite& suite = leg_.suite();
  std::vector<std::string> words = {suite.name(), MatrixKey(leg_.summary().matrix()),
                                    leg_.summary().need()};
  for (const auto* list : {&suite.command(), &suite.narrowing()}) {
    for (const std::string& word : *list) {
      words.push_back(ReplacePath(word, leg_.spec().directory(), "."));
    }
  }
  return {run_.project(), absl::BytesToHexString(DigestOf(ShellJoin(words))),
          ScopeOf(run_, leg_.spec())};
}

void RecordKeeper::ReceiveLists(const absl::StatusOr<std::vector<v1::RecordList>>& lists) {
  awaited_ = false;
  if (!lists.ok()) {
    leg_.log().AddWarning("its records could not be read: " + Message(lists.status()));
  }
  lists_ = lists.value_or(std::vector<v1::RecordList>());
}

void RecordKeeper::AddTo(v1::Lease& lease) const {
  if (!leg_.suite().reuse()) return;
  *lease.mutable_own_files() = leg_.spec().own_files();
  for (const v1::RecordList& list : lists_) {
    if (list.model() != ModelOf(lease.hardware().model(), lease.hardware().simulated())) continue;
    for (const v1::RecordSetName& set : list.sets()) {
      (*lease.add_records() = set)
          .set_too_old(run_.submitted().seconds() - set.made() >= MaxAgeSeconds());
    }
  }
}

void RecordKeeper::Store() { *leg_.log().NewNote().mutable_reuse() = note_; }

void RecordKeeper::Apply(const v1::LegNote::Reuse::Spoiled& spoiled) {
  std::vector<TestNumber> tests(spoiled.tests().begin(), spoiled.tests().end());
  if (tests.empty()) {  // That stands for all.
    tests.resize(leg_.tests().size());
    std::iota(tests.begin(), tests.end(), 0);
  }
  leg_.tracker().Spoil(tests, spoiled.why());
}

void RecordKeeper::ApplySpoiled() {
  for (const v1::LegNote::Reuse::Spoiled& spoiled : note_.spoiled()) Apply(spoiled);
}

void RecordKeeper::ReceiveSpoiled(const v1::Report::Spoiled& report) {
  v1::LegNote::Reuse::Spoiled spoiled;
  spoiled.set_why(report.why());
  for (TestNumber test = numbers_.size(); test < leg_.tests().size(); ++test) {
    numbers_.emplace(leg_.tests()[test].id, test);
  }
  for (const std::string& id : report.tests()) {
    if (const auto found = numbers_.find(id); found != numbers_.end()) {
      spoiled.add_tests(found->second);
    }
  }
  if (spoiled.tests().empty() && !report.all()) return;
  Apply(*note_.add_spoiled() = std::move(spoiled));
  Store();
}

void RecordKeeper::Observe(const v1::Report& report, bool of_controller) {
  if (!leg_.suite().reuse()) return;
  used_.insert(report.listing().records_used().begin(), report.listing().records_used().end());
  if (report.has_spoiled()) ReceiveSpoiled(report.spoiled());
  if (const auto& blobs = report.records().blobs();
      !blobs.empty() && blobs.size() <= kMostBlobsInSet &&
      static_cast<size_t>(note_.sets_size()) < kMaxRecordSets) {
    v1::RecordSetName& set = *note_.add_sets();
    *set.mutable_blobs() = blobs;
    set.set_run(run_.id());
    set.set_made(run_.submitted().seconds());
    Store();
  }
  // A plugin may have failed the session for what it heard of any test.
  if (of_controller && report.has_error() && report.error().kind() != v1::ERROR_KIND_FLEET) {
    note_.set_unsound(true);
    Store();
  }
}

void RecordKeeper::Finish() {
  if (!leg_.suite().reuse() || awaited_ || note_.unsound() || note_.sets().empty() ||
      !leg_.listed() || leg_.aborted() || NamesItsTests(leg_.spec(), leg_.suite())) {
    return;
  }
  const RecordQuery query = Query();
  if (query.scope.empty()) return;
  v1::RecordList next;
  next.set_project(query.project);
  next.set_leg(query.leg);
  next.set_scope(query.scope);
  next.set_model(ModelOf(leg_.summary().hardware(), leg_.summary().simulated()));
  next.set_run(leg_.id().first);
  next.set_expires(run_.submitted().seconds() + MaxAgeSeconds());
  *next.mutable_sets() = note_.sets();
  for (const v1::RecordList& list : lists_) {
    // Main has run everything again.
    if (list.scope() != next.scope() || list.model() != next.model() || ClaimsMain(leg_.spec())) {
      continue;
    }
    for (const v1::RecordSetName& set : list.sets()) {
      const bool has_room = static_cast<size_t>(next.sets_size()) < kMaxRecordSets;
      if (has_room && used_.contains(set.blobs(0))) *next.add_sets() = set;
    }
  }
  actions_.record_lists.push_back(std::move(next));
}

void RecordKeeper::Restore(const std::vector<v1::LegNote>& notes) {
  for (const v1::LegNote& note : notes) {
    if (note.has_reuse()) note_ = note.reuse();
    const auto& used = note.listed().listing().records_used();
    used_.insert(used.begin(), used.end());
  }
}

}  // namespace muster
