#include "client/analysis/suggestion.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/analysis/problems.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "common/model/selector.h"

namespace muster {
namespace {

using Ids = std::set<std::string>;

std::set<std::string> AxesOf(const v1::Leg& leg) {
  std::set<std::string> axes;
  for (const auto& entry : leg.matrix()) axes.insert(entry.first);
  return axes;
}

// Whether the two differ in no more than these axes.
bool IsSibling(const v1::Leg& a, const v1::Leg& b, const std::set<std::string>& free) {
  return a.suite() == b.suite() && a.on() == b.on() && a.need() == b.need() &&
         std::ranges::all_of(AxesOf(a), [&](const std::string& axis) {
           return free.contains(axis) || a.matrix().at(axis) == b.matrix().at(axis);
         });
}

// Its model; with its own selector too, if that is all that tells it from another leg.
std::string SelectorOf(const v1::Leg& leg, const RunRecord& record) {
  const std::string model = (Selector::Parse(leg.hardware()).ok() ? "" : "model=") + leg.hardware();
  const bool shared = std::ranges::any_of(record.legs(), [&](const RunRecord::Leg& other) {
    const v1::Leg& that = other.summary;
    return that.suite() == leg.suite() && that.need() == leg.need() &&
           that.hardware() == leg.hardware() && that.on() != leg.on();
  });
  return shared ? model + "," + leg.on() : model;
}

// How many tests have each id, once its parameters are taken off.
using StemCounts = absl::flat_hash_map<std::string, size_t>;

std::string StemOf(const std::string& id) { return id.substr(0, id.find('[', id.find("::"))); }

// A test that fails with every parameter is named once.
void AddTests(const Ids& ids, const StemCounts& of_leg, v1::Rule& rule) {
  StemCounts failed;
  for (const std::string& id : ids) ++failed[StemOf(id)];
  Ids patterns;
  for (const std::string& id : ids) {
    const std::string stem = StemOf(id);
    if (failed[stem] == of_leg.at(stem) && failed[stem] > 2 && stem != id &&
        stem.find('*') == std::string::npos) {
      patterns.insert(stem + "[*]");
    } else if (id.find('*') == std::string::npos) {
      patterns.insert(id);
    } else {
      rule.add_ids(id);
    }
  }
  rule.mutable_tests()->Add(patterns.begin(), patterns.end());
}

// Whether it is a change's own: main was compared, and does not fail like this.
bool IsRegression(const v1::Run& run, const RunRecord::Test& test) {
  const v1::Trigger& trigger = run.trigger();
  const bool of_change = trigger.event() == v1::EVENT_PULL_REQUEST ||
                         trigger.event() == v1::EVENT_MERGE_QUEUE || !trigger.base().empty() ||
                         trigger.ref().starts_with("refs/tags/ciflow/");
  return of_change && test.verdict == v1::VERDICT_NEW && !test.evidence.run().empty();
}

}  // namespace

std::vector<v1::Rule> SuggestRules(const RunRecord& record) {
  std::map<const RunRecord::Leg*, StemCounts> stems;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) ++stems[&leg][StemOf(test.id)];
  }
  std::vector<v1::Rule> rules;
  for (const Problem& problem : FindProblems(record)) {
    if (problem.first().excused || !IsFailure(problem.first().outcome)) continue;
    std::map<const RunRecord::Leg*, Ids> ids_on;
    bool costly = false;
    for (const Problem::Member& member : problem.members) {
      if (IsRegression(record.run(), *member.test)) continue;
      ids_on[member.leg].insert(member.test->id);
      costly |=
          member.test->outcome != v1::OUTCOME_FAILED || member.test->LastFailure()->gpu_fault();
    }
    std::set<std::string> written;
    for (const auto& [leg, ids] : ids_on) {
      const v1::Leg& own = leg->summary;
      v1::Rule rule;
      rule.set_suite(own.suite());
      rule.set_on(SelectorOf(own, record));
      // An axis is left out if the same tests fail with each of its values.
      std::set<std::string> free;
      for (const std::string& axis : AxesOf(own)) {
        free.insert(axis);
        const bool matters =
            std::ranges::any_of(record.legs(), [&, &ids = ids](const RunRecord::Leg& other) {
              const auto theirs = ids_on.find(&other);
              return IsSibling(own, other.summary, free) &&
                     (theirs == ids_on.end() || theirs->second != ids);
            });
        if (!matters) continue;
        free.erase(axis);
        (*rule.mutable_matrix())[axis] = own.matrix().at(axis);
      }
      AddTests(ids, stems[leg], rule);
      rule.set_action(costly ? v1::ACTION_SKIP : v1::ACTION_XFAIL);
      rule.set_reason(absl::StrCat(Name(problem.first().outcome), " in ", record.run().id(), ": ",
                                   problem.Title()));
      if (written.insert(rule.DebugString()).second) rules.push_back(std::move(rule));
    }
  }
  return rules;
}

std::string DescribeUnsuggested(const RunRecord& record, bool no_rules) {
  size_t regressions = 0, errors = 0;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) {
      regressions += IsRegression(record.run(), test) ? 1 : 0;
    }
    errors += std::ranges::count(leg.errors, false, &v1::LegError::excused);
  }
  std::string text;
  if (regressions > 0) {
    absl::StrAppend(&text, "\n# No rule is offered for ", Plural(regressions, "failure"),
                    " that this change has and main does not.\n");
  } else if (no_rules) {
    absl::StrAppend(&text, "\n# No test blocks ", record.run().id(), ".\n");
  }
  if (errors > 0) {
    absl::StrAppend(&text, "\n# No rule is offered for its ", Plural(errors, "error"),
                    " outside any test.\n");
  }
  return text;
}

}  // namespace muster
