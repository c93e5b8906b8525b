#include "client/reports/junit.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/counted_failure.h"
#include "client/reports/phrases.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"

namespace muster {
namespace {

using Node = pugi::xml_node;
using Names = std::pair<std::string, std::string>;  // The class, and the name.

void Set(Node node, const char* name, const std::string& value) {
  node.append_attribute(name) = Printable(value).c_str();
}

void SetTime(Node node, double seconds) { Set(node, "time", absl::StrFormat("%.3f", seconds)); }

void AddText(Node parent, const char* name, const std::string& text) {
  if (!text.empty()) parent.append_child(name).text() = PlainText(text).c_str();
}

void AddProperties(Node parent, const std::map<std::string, std::string>& properties) {
  if (properties.empty()) return;
  Node list = parent.append_child("properties");
  for (const auto& [name, value] : properties) {
    const Node property = list.append_child("property");
    Set(property, "name", name);
    Set(property, "value", value);
  }
}

Node AddOutcome(Node test_case, const char* element, const std::string& type,
                const std::string& message) {
  const Node node = test_case.append_child(element);
  // The schema gives `skipped` no type.
  const bool typed = std::string_view(element) != "skipped";
  if (typed) Set(node, "type", type);
  Set(node, "message", (typed || type == "skipped" ? "" : type + ": ") + Uncoloured(message));
  return node;
}

Names NativeNames(const std::string& id, v1::RunnerKind runner) {
  if (TraitsOf(runner).junit == RunnerTraits::Junit::kSuiteDotName) {
    return absl::StrSplit(id, absl::MaxSplits('.', 1));
  }
  // Parameters, which may hold anything, stay whole.
  const size_t bracket = std::min(id.find('[', id.find("::")), id.size());
  std::vector<std::string> parts = absl::StrSplit(id.substr(0, bracket), "::");
  parts[0] = std::string(absl::StripSuffix(parts[0], ".py"));
  std::ranges::replace(parts[0], '/', '.');
  const std::string name = parts.back() + id.substr(bracket);
  parts.pop_back();
  return {absl::StrJoin(parts, "."), name};
}

const std::string& Detail(const v1::Attempt& attempt) {
  return attempt.traceback().empty() ? attempt.message() : attempt.traceback();
}

void DescribeTest(const RunRecord::Test& test, Node test_case, bool native) {
  const v1::Attempt* deciding = test.Deciding();
  const v1::Attempt& attempt = deciding == nullptr ? v1::Attempt::default_instance() : *deciding;
  std::map<std::string, std::string> properties(attempt.properties().begin(),
                                                attempt.properties().end());
  for (const auto& metric : attempt.metrics()) {
    properties[metric.first] = absl::StrCat(metric.second);
  }
  if (attempt.has_rank()) properties["rank"] = absl::StrCat(attempt.rank());
  if (test.reused) properties["reused_from"] = test.reused->run();
  if (native) AddProperties(test_case, std::exchange(properties, {}));

  const bool failed = IsFailure(test.outcome);
  if (failed && !test.excused) {
    AddOutcome(test_case, "failure", Name(test.outcome), test.Message()).text() =
        PlainText(Detail(attempt)).c_str();
  }
  for (const v1::Attempt& other : test.attempts()) {
    if (&other == deciding || !IsCountedFailure(other) || test.excused) continue;
    Node node = AddOutcome(test_case, failed ? "rerunFailure" : "flakyFailure",
                           Name(other.outcome()), other.message());
    node.append_child("stackTrace").text() = PlainText(Detail(other)).c_str();
    AddText(node, "system-out", other.output());
  }
  if (test.excused || (test.verdict == v1::VERDICT_KNOWN && test.outcome != v1::OUTCOME_PASSED)) {
    AddOutcome(test_case, "skipped", Name(test.verdict), test.evidence.text()).text() =
        PlainText(Detail(attempt)).c_str();
  } else if (!failed && test.outcome != v1::OUTCOME_PASSED) {
    AddOutcome(test_case, "skipped", Name(test.outcome), test.Message());
  }
  std::string output = failed ? attempt.output() : "";
  for (const auto& [name, value] : properties) absl::StrAppend(&output, "\n", name, "=", value);
  AddText(test_case, "system-out", output);
}

void AddFacts(const v1::Leg& leg, std::map<std::string, std::string>& properties) {
  const std::string prefix = leg.name() + ".";
  properties[prefix + "status"] = Name(leg.status());
  properties[prefix + "hardware"] = leg.hardware();
  properties[prefix + "simulated"] = leg.simulated() ? "true" : "false";
  for (const auto& [name, version] : leg.versions()) {
    properties[absl::StrCat(prefix, "version.", name)] = version;
  }
}

class LegWriter {
 public:
  LegWriter(const RunRecord::Leg& leg, Node suite)
      : leg_(leg), title_(LegTitle(leg.summary)), suite_(suite) {}

  void Write(v1::RunnerKind native, bool as_native) {
    const v1::Leg& summary = leg_.summary;
    for (const RunRecord::Test& test : leg_.tests) {
      const v1::Attempt* deciding = test.Deciding();
      const Names names = as_native ? NativeNames(test.id, native) : Names(title_, test.id);
      const double seconds = deciding == nullptr || test.reused ? 0 : deciding->seconds();
      DescribeTest(test, AddCase(names, seconds), as_native);
    }
    for (const v1::LegError& error : leg_.errors) {
      const std::string kind = Name(error.kind());
      const std::string name = "(" + kind + " error" + (error.path().empty() ? "" : " in ");
      const Node test_case = AddCase({title_, name + error.path() + ")"});
      Node outcome = error.excused() ? AddOutcome(test_case, "skipped", Name(error.verdict()),
                                                  error.evidence().text())
                                     : AddOutcome(test_case, "error", kind, error.message());
      outcome.text() = PlainText(error.output()).c_str();
    }
    // A leg that did not run, or not to its end, must not look like one that passed.
    const bool explained =
        summary.status() == v1::STATUS_FAILED &&
        (Blocking(leg_.counts) > 0 || !std::ranges::all_of(leg_.errors, &v1::LegError::excused));
    if (summary.status() != v1::STATUS_PASSED && !explained) {
      const bool cut_short = summary.status() == v1::STATUS_INCOMPLETE ||
                             summary.status() == v1::STATUS_CANCELLED ||
                             summary.status() == v1::STATUS_FAILED;
      AddOutcome(AddCase({title_, "(leg " + Name(summary.status()) + ")"}),
                 cut_short ? "error" : "skipped", Name(summary.status()), summary.reason());
    }
  }

 private:
  // GitLab shows only the first of two cases with the same names.
  Node AddCase(Names names, double seconds = 0) {
    names = {Printable(names.first), Printable(names.second)};
    if (const int seen = ++seen_[names]; seen > 1) absl::StrAppend(&names.second, " #", seen);
    const Node test_case = suite_.append_child("testcase");
    Set(test_case, "classname", names.first);
    Set(test_case, "name", names.second);
    SetTime(test_case, seconds);
    return test_case;
  }

  const RunRecord::Leg& leg_;
  const std::string title_;
  Node suite_;
  std::map<Names, int> seen_;
};

void SetTotals(const Node suite) {
  const std::pair<const char*, const char*> totals[] = {
      {"tests", nullptr}, {"failures", "failure"}, {"errors", "error"}, {"skipped", "skipped"}};
  for (const auto& [name, element] : totals) {
    unsigned count = 0;
    for (const Node test_case : suite.children("testcase")) {
      count += element == nullptr || !test_case.child(element).empty() ? 1 : 0;
    }
    Set(suite, name, absl::StrCat(count));
  }
}

}  // namespace

std::string FormatJunit(const std::vector<const RunRecord::Leg*>& legs, v1::RunnerKind native) {
  pugi::xml_document document;
  Node declaration = document.append_child(pugi::node_declaration);
  Set(declaration, "version", "1.0");
  Set(declaration, "encoding", "UTF-8");
  const bool as_native = TraitsOf(native).junit != RunnerTraits::Junit::kNone;
  const Node suite =
      (as_native ? document.append_child("testsuites") : document.root()).append_child("testsuite");
  Set(suite, "name", legs.size() == 1 ? LegTitle(legs[0]->summary) : "muster");
  std::map<std::string, std::string> properties;
  double seconds = 0;
  for (const RunRecord::Leg* leg : legs) {
    AddFacts(leg->summary, properties);
    seconds = std::max(seconds, leg->summary.seconds());
  }
  SetTime(suite, seconds);
  AddProperties(suite, properties);
  for (const RunRecord::Leg* leg : legs) LegWriter(*leg, suite).Write(native, as_native);
  SetTotals(suite);
  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

}  // namespace muster
