#include "coordinator/schedule/leg/selection.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/runner_traits.h"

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
  bool Owns(const std::string& id) const {
    const v1::Need* need = Of(id);
    if (!leg_.need().empty()) return need != nullptr && need->name() == leg_.need();
    return need == nullptr || without_leg_.contains(need);
  }

  std::optional<std::string> ReasonToSkip(const v1::ListedTest& test) const {
    if (test.hidden()) return "an error kept its file from being collected";
    if (test.has_skip()) return test.skip();
    const v1::Need* need = leg_.need().empty() ? Of(test.id()) : nullptr;
    if (need == nullptr) return std::nullopt;
    return "needs " + (need->on().empty() ? Plural(need->resources().gpus(), "GPU") : need->on());
  }

  // Even if an earlier need takes the test.
  bool Matches(const std::string& id) const {
    return leg_.need().empty() || std::ranges::any_of(suite_.needs(), [&](const v1::Need& need) {
             return need.name() == leg_.need() && Matches(need, id);
           });
  }

 private:
  static bool Matches(const v1::Need& need, const std::string& id) {
    return std::ranges::any_of(need.tests(), [&](const auto& one) { return MatchesText(one, id); });
  }

  const v1::Need* Of(const std::string& id) const {
    for (const v1::Need& need : suite_.needs()) {
      if (Matches(need, id)) return &need;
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
    any_match = any_match || needs.Matches(test.id());
    if (!(only.empty() || only.contains(test.id())) || !needs.Owns(test.id())) continue;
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
    if (!listed.contains(id) && needs.Owns(id)) errors.push_back("no test has the id " + id);
  }
}

}  // namespace muster
