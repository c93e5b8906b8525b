#include "coordinator/schedule/leg/selection.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "common/blobs/set_digest.h"
#include "common/model/legs.h"
#include "common/model/runner_traits.h"
#include "coordinator/schedule/leg/job_split.h"
#include "coordinator/short_key.h"

namespace muster {
namespace {

// Shares a suite's tests between a leg and the legs of its needs.
class Needs {
 public:
  Needs(const v1::Suite& suite, const v1::Leg& leg) : suite_(suite), leg_(leg) {
    for (const v1::Need& need : suite.needs()) {
      if (!SelectorOfNeed(need, leg.on())) without_leg_.insert(&need);
    }
  }

  // A need that has no leg on this hardware leaves its tests here, to be skipped.
  bool Owns(const v1::ListedTest& test) const {
    const v1::Need* need = Of(test);
    if (!leg_.need().empty()) return need != nullptr && need->name() == leg_.need();
    return need == nullptr || without_leg_.contains(need);
  }

  std::optional<std::string> ReasonToSkip(const v1::ListedTest& test) const {
    if (test.hidden()) return "an error kept its file from being collected";
    if (test.has_skip()) return test.skip();
    const v1::Need* need = leg_.need().empty() ? Of(test) : nullptr;
    if (need == nullptr) return std::nullopt;
    return "needs " + (need->on().empty() ? Plural(need->resources().gpus(), "GPU") : need->on());
  }

  // Even if an earlier need takes the test.
  bool Matches(const v1::ListedTest& test) const {
    return leg_.need().empty() || std::ranges::any_of(suite_.needs(), [&](const v1::Need& need) {
             return need.name() == leg_.need() && Matches(need, test);
           });
  }

 private:
  static bool Matches(const v1::Need& need, const v1::ListedTest& test) {
    return std::ranges::count(test.markers(), need.marker()) > 0 ||
           std::ranges::any_of(need.tests(),
                               [&](const auto& one) { return MatchesText(one, test.id()); });
  }

  const v1::Need* Of(const v1::ListedTest& test) const {
    for (const v1::Need& need : suite_.needs()) {
      if (Matches(need, test)) return &need;
    }
    return nullptr;
  }

  const v1::Suite& suite_;
  const v1::Leg& leg_;
  std::set<const v1::Need*> without_leg_;
};

bool AreOneGroup(const v1::ListedTest& a, const v1::ListedTest& b) {
  return a.together() == b.together() &&
         (!a.together().empty() || (!a.group().empty() && a.group() == b.group()));
}

// A test that is named may build on the earlier ones that share its process.
absl::flat_hash_set<absl::string_view> PredecessorsOf(
    const absl::flat_hash_map<absl::string_view, size_t>& named,
    const v1::Report::Listing& listing) {
  absl::flat_hash_set<absl::string_view> wanted, ids;
  for (auto test = listing.tests().rbegin(); test != listing.tests().rend(); ++test) {
    if (test->together().empty()) continue;
    if (wanted.contains(test->together())) ids.insert(test->id());
    if (named.contains(test->id())) wanted.insert(test->together());
  }
  return ids;
}

// Closes the gaps between the tests' values of that field, and keeps their order.
void Renumber(uint32_t TestOrder::Place::*field, std::vector<Selection::Test>& tests) {
  std::map<uint32_t, uint32_t> numbers;
  for (const Selection::Test& test : tests) numbers[test.place.*field] = 0;
  uint32_t next = 0;
  for (auto& [old, number] : numbers) number = next++;
  for (Selection::Test& test : tests) test.place.*field = numbers[test.place.*field];
}

}  // namespace

Selection::Selection(const v1::Report::Listing& listing, const v1::RunSpec& spec,
                     const v1::Suite& suite, const v1::Leg& leg, const RuleBook& rules) {
  const Needs needs(suite, leg);
  absl::flat_hash_map<absl::string_view, size_t> only, place_of, files;
  for (const std::string& id : suite.only_tests()) only.emplace(id, only.size());
  // A trial has an order of its own.
  if (!spec.trial() && (listing.keep_order() || TraitsOf(suite.runner()).keeps_order)) {
    sequences =
        listing.keep_order() ? TestOrder::Sequences::kWholeList : TestOrder::Sequences::kFiles;
    for (const absl::string_view id : PredecessorsOf(only, listing)) only.emplace(id, only.size());
  }
  // Until they are sorted, `group` is a test's place: those that belong together move up to the
  // first.
  for (const v1::ListedTest& test : listing.tests()) {
    if (!listed.insert(test.id()).second) {
      errors.push_back("two tests have the id " + test.id());
      continue;
    }
    any_match = any_match || needs.Matches(test);
    if (!(only.empty() || only.contains(test.id())) || !needs.Owns(test)) continue;
    Test chosen = {&test, needs.ReasonToSkip(test), rules.Covering(test.id())};
    if (spec.recheck() > 0 && chosen.rules.empty()) continue;
    if (!chosen.rules.empty() && spec.recheck() == 0 && !test.hidden() &&
        spec.rules(chosen.rules[0]).action() == v1::ACTION_SKIP) {
      chosen.skip = spec.rules(chosen.rules[0]).reason();
    }
    chosen.group = spec.trial() ? only[test.id()]
                   : test.together().empty()
                       ? tests.size()
                       : place_of.try_emplace(test.together(), tests.size()).first->second;
    chosen.whole = spec.trial() || suite.whole_groups() || !test.together().empty();
    chosen.place.file = files.try_emplace(test.group(), files.size()).first->second;
    chosen.place.rank = tests.size();
    tests.push_back(std::move(chosen));
  }
  std::ranges::stable_sort(tests, {}, &Test::group);
  for (uint32_t i = 0, group = 0; i < tests.size(); ++i) {
    if (i > 0 && !spec.trial() && !AreOneGroup(*tests[i - 1].listed, *tests[i].listed)) ++group;
    tests[i].group = group;
  }
  for (const std::string& id : suite.only_tests()) {
    v1::ListedTest named;
    named.set_id(id);
    if (!listed.contains(id) && needs.Owns(named)) errors.push_back("no test has the id " + id);
  }
}

v1::Leg::Whole Selection::KeepPartOf(const v1::RunSpec::Job& job, const v1::Leg& leg,
                                     const History& history) {
  std::vector<std::string_view> ids;
  std::vector<TestToSplit> all;
  std::set<std::string_view> polluted_files;
  for (const Test& test : tests) {
    const v1::ListedTest& listed_test = *test.listed;
    const auto past = history.find(ShortKey(listed_test.id()));
    const bool known = past != history.end();
    ids.push_back(listed_test.id());
    all.push_back({.id = listed_test.id(),
                   .file = listed_test.group(),
                   .group = listed_test.together().empty() && test.whole ? listed_test.group()
                                                                         : listed_test.together(),
                   .seconds = test.skip ? 0
                              : known   ? std::optional(past->second.seconds)
                                        : std::nullopt});
    if (known && past->second.polluted && past->second.failed_last_time) {
      polluted_files.insert(listed_test.group());
    }
  }
  // Or the test that another breaks could pass in a job of its own.
  for (TestToSplit& test : all) {
    if (test.group.empty() && polluted_files.contains(test.file)) test.group = test.file;
  }
  v1::Leg::Whole whole;
  whole.set_tests(ids.size());
  whole.set_digest(DigestOfSet(std::move(ids)));

  const std::vector<uint32_t> jobs = SplitBetweenJobs(all, job.count(), leg.index());
  size_t place = 0;
  uint32_t groups = 0, last_group = 0;
  for (Test& test : std::exchange(tests, {})) {
    if (jobs[place++] + 1 != job.index()) {
      rules_of_other_jobs.insert(test.rules.begin(), test.rules.end());
      continue;
    }
    if (std::exchange(last_group, test.group) != test.group && !tests.empty()) ++groups;
    test.group = groups;
    tests.push_back(std::move(test));
  }
  Renumber(&TestOrder::Place::file, tests);
  Renumber(&TestOrder::Place::rank, tests);
  return whole;
}

}  // namespace muster
