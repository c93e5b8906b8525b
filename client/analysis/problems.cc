#include "client/analysis/problems.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/reports/phrases.h"
#include "common/model/cause_line.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

using Legs = std::vector<const v1::Leg*>;
// Those on which one test failed, and those on which it passed.
using Spread = std::pair<Legs, Legs>;

// The empty axis is the hardware.
std::string ValueOf(const v1::Leg& leg, const std::string& axis) {
  return axis.empty() ? leg.on() : leg.matrix().at(axis);
}

// Empty unless these axes tell the failures from the passes.
std::string DescribeBy(const Spread& spread, const std::set<std::string>& axes) {
  std::map<std::string, std::set<std::string>> failing;
  for (const v1::Leg* leg : spread.first) {
    for (const std::string& axis : axes) failing[axis].insert(ValueOf(*leg, axis));
  }
  for (const v1::Leg* leg : spread.second) {
    if (std::ranges::all_of(
            axes, [&](const auto& axis) { return failing[axis].contains(ValueOf(*leg, axis)); })) {
      return "";
    }
  }
  std::string text = "only";
  for (const auto& [axis, values] : failing) {
    absl::StrAppend(&text, axis.empty() ? " on " : " with " + axis + "=",
                    absl::StrJoin(values, " or "));
  }
  return text;
}

std::string Describe(const Spread& spread) {
  if (spread.second.empty()) return "";
  std::set<std::string> axes = {""};
  for (const auto& entry : spread.first[0]->matrix()) axes.insert(entry.first);
  std::vector<std::set<std::string>> choices;
  for (const std::string& one : axes) {
    for (const std::string& other : axes) choices.push_back({one, other});
  }
  std::ranges::stable_sort(choices, {}, &std::set<std::string>::size);
  for (const std::set<std::string>& choice : choices) {
    if (std::string text = DescribeBy(spread, choice); !text.empty()) return text;
  }
  return "only in " + absl::StrJoin(spread.first, ", ", [](std::string* text, const v1::Leg* leg) {
           *text += leg->name();
         });
}

}  // namespace

std::string Problem::Title() const {
  const v1::Attempt& failure = *first().LastFailure();
  const std::string& text = failure.message();
  std::string title = TitleOf(text);
  // An exit code says little.
  if (text.empty() || text.starts_with("it exited with code")) {
    const std::string_view cause = CauseInOutput(failure.output());
    return title + (title.empty() || cause.empty() ? "" : ": ") + Headline(cause);
  }
  return title;
}

std::string Problem::Where() const {
  const bool agree = std::ranges::all_of(
      members, [&](const Member& one) { return one.where == members[0].where; });
  return agree ? members[0].where : "";
}

std::vector<Problem> FindProblems(const RunRecord& record) {
  std::vector<Problem> problems;
  std::map<std::pair<v1::Verdict, std::string>, size_t> index_of;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, Spread> spreads;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) {
      if (test.verdict == v1::VERDICT_UNSPECIFIED || test.LastFailure() == nullptr ||
          test.outcome == v1::OUTCOME_XFAILED) {
        continue;
      }
      const std::pair key(test.verdict, test.cause.empty() ? test.id : test.cause);
      const size_t index = index_of.try_emplace(key, problems.size()).first->second;
      if (index == problems.size()) problems.emplace_back();
      problems[index].members.push_back({&leg, &test});
      if (IsFailure(test.outcome)) {
        spreads[{leg.summary.suite(), test.id}].first.push_back(&leg.summary);
      }
    }
  }
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) {
      const auto spread = spreads.find({leg.summary.suite(), test.id});
      if (spread != spreads.end() && test.outcome == v1::OUTCOME_PASSED) {
        spread->second.second.push_back(&leg.summary);
      }
    }
  }
  std::map<Spread, std::string> described;
  for (Problem& problem : problems) {
    for (Problem::Member& member : problem.members) {
      if (!IsFailure(member.test->outcome)) continue;
      const Spread& spread = spreads.at({member.leg->summary.suite(), member.test->id});
      if (!described.contains(spread)) described[spread] = Describe(spread);
      member.where = described[spread];
    }
  }
  std::ranges::stable_sort(problems, {}, [](const Problem& problem) {
    const RunRecord::Test& test = problem.first();
    return std::tuple(test.verdict != v1::VERDICT_NEW, test.excused, test.verdict,
                      -std::ssize(problem.members));
  });
  return problems;
}

std::string DescribeEvidence(const Problem::Member& member) {
  const std::string& text = member.test->evidence.text();
  return member.where + (member.where.empty() || text.empty() ? "" : "; ") + text;
}

}  // namespace muster
