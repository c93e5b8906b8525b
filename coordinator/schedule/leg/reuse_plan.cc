#include "coordinator/schedule/leg/reuse_plan.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"
#include "coordinator/policy/reuse_scope.h"

namespace muster {
namespace {

constexpr int kMostMissesNamed = 100;
constexpr size_t kMostNameBytes = 200;

// What the coordinator knows against a test, whatever its inputs.
std::string Objection(const Selection::Test& test, const Judge& judge, const v1::RunSpec& spec,
                      const v1::Suite& suite) {
  const std::string& id = test.listed->id();
  if (NamesItsTests(spec, suite)) return "this run names its tests";
  if (!test.rules.empty()) return "the rule at " + spec.rules(test.rules[0]).place() + " covers it";
  const auto names = [&](const std::string& pattern) { return MatchesText(pattern, id); };
  if (std::ranges::any_of(suite.never_reuse(), names)) return "never_reuse names it";
  if (!test.listed->has_reusable()) {
    return test.listed->why().empty() ? "it has no record" : test.listed->why();
  }
  const v1::Outcome outcome = test.listed->reusable().attempt().outcome();
  if (outcome != v1::OUTCOME_PASSED && outcome != v1::OUTCOME_SKIPPED &&
      outcome != v1::OUTCOME_XFAILED) {
    return "its record is damaged";
  }
  if (!judge.history().error.empty()) return "its history could not be read";
  if (judge.RetriesEarned(id) > 0) return "it has been flaky lately";
  return judge.MayWellFail(id) ? "it failed in its last run, or on main" : "";
}

}  // namespace

void ReusePlan::FormUnits(const Selection& selection, bool by_file) {
  std::vector<TestNumber> above(tests_.size());
  std::iota(above.begin(), above.end(), 0);
  const auto find = [&](TestNumber test) {
    while (above[test] != test) test = above[test] = above[above[test]];
    return test;
  };
  absl::flat_hash_map<uint32_t, TestNumber> of_file, of_group;
  for (TestNumber number = 0; number < tests_.size(); ++number) {
    const Selection::Test& test = selection.tests[number];
    const auto join = [&](auto& firsts, uint32_t key) {
      const TestNumber first = find(firsts.try_emplace(key, number).first->second);
      above[find(number)] = first;
    };
    if (by_file) join(of_file, test.place.file);
    if (test.whole) join(of_group, test.group);
  }
  units_.resize(tests_.size());
  for (TestNumber test = 0; test < tests_.size(); ++test) {
    units_[tests_[test].unit = find(test)].push_back(test);
  }
}

ReusePlan::ReusePlan(const Selection& selection, const Judge& judge, const v1::RunSpec& spec,
                     const v1::Suite& suite)
    : tests_(selection.tests.size()), audits_(ClaimsMain(spec) && !NamesItsTests(spec, suite)) {
  FormUnits(selection, TraitsOf(suite.runner()).keeps_order);
  std::vector<TestNumber> causes;
  for (TestNumber number = 0; number < tests_.size(); ++number) {
    const Selection::Test& test = selection.tests[number];
    if (!test.skip) tests_[number].why = Objection(test, judge, spec, suite);
    if (!test.skip && tests_[number].why.empty()) {
      tests_[number].result = test.listed->reusable();
    } else if (!test.skip || test.listed->has_reusable()) {
      causes.push_back(number);  // If it is skipped now, the others had it before them then.
    }
  }
  Drag(causes, [&](TestNumber test) { return selection.tests[test].listed->id(); });
}

std::vector<TestNumber> ReusePlan::Drag(const std::vector<TestNumber>& causes,
                                        const std::function<std::string(TestNumber)>& name) {
  std::vector<TestNumber> dragged;
  for (const TestNumber cause : causes) {
    const std::string& own = tests_[cause].why;
    for (const TestNumber test : std::exchange(units_[tests_[cause].unit], {})) {
      if (!std::exchange(tests_[test].result, std::nullopt)) continue;
      tests_[test].why =
          absl::StrCat("it shares a process with ", ToUtf8(name(cause).substr(0, kMostNameBytes)),
                       own.empty() ? ", which is now skipped" : ", which runs: ", own);
      dragged.push_back(test);
    }
  }
  return dragged;
}

const v1::Reused* ReusePlan::ResultOf(TestNumber test) const {
  return test < tests_.size() && tests_[test].result && !audits_ ? &*tests_[test].result : nullptr;
}

std::string ReusePlan::WhyItRuns(TestNumber test) const {
  if (test >= tests_.size()) return "";
  if (!tests_[test].result || !audits_) return tests_[test].why;
  return "a push to main runs everything; its inputs are as in " + tests_[test].result->run();
}

std::vector<TestNumber> ReusePlan::Spoil(const std::vector<TestNumber>& tests,
                                         const std::string& why, const TestTable& table) {
  std::vector<TestNumber> spoiled;
  for (const TestNumber test : tests) {
    if (test >= tests_.size() || !std::exchange(tests_[test].result, std::nullopt)) continue;
    tests_[test].why = why;
    spoiled.push_back(test);
  }
  std::ranges::copy(Drag(spoiled, [&](TestNumber test) { return table[test].id; }),
                    std::back_inserter(spoiled));
  return spoiled;
}

std::optional<v1::Leg::Audit> ReusePlan::Audit(const TestTable& table) const {
  if (!audits_) return std::nullopt;
  v1::Leg::Audit audit;
  for (TestNumber test = 0; test < tests_.size(); ++test) {
    if (!tests_[test].result || table[test].outcome == v1::OUTCOME_NOT_RUN) continue;
    audit.set_tests(audit.tests() + 1);
    audit.set_seconds(audit.seconds() + table[test].tally.seconds);
    if (!IsFailure(table[test].outcome)) continue;
    audit.set_misses(audit.misses() + 1);
    if (audit.missed_size() < kMostMissesNamed) {
      audit.add_missed(ToUtf8(table[test].id.substr(0, 5 * kMostNameBytes)));
    }
  }
  return audit;
}

}  // namespace muster
