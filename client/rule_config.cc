#include "client/rule_config.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/rules.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace muster {
namespace {

using nlohmann::json;

absl::StatusOr<v1::Rule> ReadRule(const TomlTable& table) {
  RETURN_IF_ERROR(table.Expect(
      {"tests", "ids", "errors", "suite", "on", "matrix", "action", "reason", "until"}));
  v1::Rule rule;
  rule.set_place(ToUtf8(table.Place()));
  for (const auto& [key, field] : {std::pair("tests", rule.mutable_tests()),
                                   {"ids", rule.mutable_ids()},
                                   {"errors", rule.mutable_errors()}}) {
    ASSIGN_OR_RETURN(const auto texts, table.Strings(key));
    field->Add(texts.begin(), texts.end());
  }
  for (const auto& [key, field] : {std::pair("suite", rule.mutable_suite()),
                                   {"on", rule.mutable_on()},
                                   {"reason", rule.mutable_reason()}}) {
    ASSIGN_OR_RETURN(const auto text, table.String(key));
    *field = std::string(absl::StripAsciiWhitespace(text.value_or("")));
    if (text && field->empty()) return table.Error(key, absl::StrCat("\"", key, "\" is empty"));
  }
  ASSIGN_OR_RETURN(const auto matrix, table.StringMap("matrix"));
  rule.mutable_matrix()->insert(matrix.begin(), matrix.end());
  ASSIGN_OR_RETURN(const auto action, table.String("action"));
  if (action) {
    const auto parsed = ParseName<v1::Action>("action", *action);
    if (!parsed.ok()) return table.Error("action", parsed.status().message());
    rule.set_action(*parsed);
  }
  ASSIGN_OR_RETURN(*rule.mutable_until(), table.Date("until"));
  const absl::Status status = CheckRule(rule);
  if (!status.ok()) return table.Error("", status.message());
  return rule;
}

absl::Status CheckNames(const TomlTable& table, const v1::Rule& rule,
                        const std::vector<v1::Suite>& suites) {
  std::vector<std::string> axes;
  for (const v1::Suite& suite : suites) {
    for (const v1::Suite::Axis& axis : suite.matrix()) axes.push_back(axis.name());
  }
  for (const auto& entry : rule.matrix()) {
    if (suites.empty() || std::ranges::find(axes, entry.first) != axes.end()) continue;
    return table.Error(
        "matrix", "no suite has the axis \"" + entry.first + "\"" + DidYouMean(entry.first, axes));
  }
  return absl::OkStatus();
}

// PyTorch's file maps "test_name (__main__.Suite)" to [issue, url, [platforms]].
absl::Status AddDisabledTests(const std::string& text, const std::string& name,
                              std::vector<v1::Rule>& rules) {
  const json file = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!file.is_object()) return Invalid(name, " is not a JSON object in UTF-8");
  for (const auto& entry : file.items()) {
    const json& facts = entry.value();
    if (!facts.is_array() || facts.size() < 2 || !facts.back().is_array() ||
        !facts[facts.size() - 2].is_string()) {
      return Invalid(name, ": \"", entry.key(), "\" must map to [issue, url, [platforms]]");
    }
    std::string test, suite;
    // Its keys are the titles of issues, some of which name no test.
    if (!RE2::FullMatch(entry.key(), R"(\s*([^\s*]+)\s*\((?:[\w.]*\.)?(\w+)\).*)", &test, &suite)) {
      continue;
    }
    const auto names = [&](const char* platform) {
      return std::any_of(facts.back().begin(), facts.back().end(), [&](const json& word) {
        return word.is_string() && absl::AsciiStrToLower(word.get<std::string>()) == platform;
      });
    };
    const bool everywhere = facts.back().empty() || names("linux");
    if (!everywhere && !names("rocm")) continue;
    v1::Rule& rule = rules.emplace_back();
    rule.set_place(name);
    rule.add_tests(absl::StrCat("*::", suite, "::", test));
    rule.set_on(everywhere ? "" : "rocm");
    rule.set_action(v1::ACTION_SKIP);
    rule.set_reason("disabled by " + facts[facts.size() - 2].get<std::string>());
    rule.set_imported(true);
  }
  return absl::OkStatus();
}

// TOML's strings are JSON's, but for one more control character.
std::string Quoted(const std::string& text) {
  return absl::StrReplaceAll(json(text).dump(), {{"\x7f", "\\u007f"}});
}

}  // namespace

absl::StatusOr<std::vector<v1::Rule>> ReadRules(const TomlTable& file,
                                                const std::vector<v1::Suite>& suites,
                                                const std::string& folder) {
  std::vector<v1::Rule> rules;
  ASSIGN_OR_RETURN(const auto tables, file.Tables("rule"));
  for (const TomlTable& table : tables) {
    ASSIGN_OR_RETURN(rules.emplace_back(), ReadRule(table));
    RETURN_IF_ERROR(CheckNames(table, rules.back(), suites));
  }
  ASSIGN_OR_RETURN(const auto name, file.String("disabled_tests"));
  if (!name) return rules;
  const auto text = ReadFile(std::filesystem::path(folder) / *name, 8 * kMaxConfigBytes);
  const absl::Status status = text.ok() ? AddDisabledTests(*text, *name, rules) : text.status();
  if (!status.ok()) return file.Error("disabled_tests", status.message());
  return rules;
}

std::string FormatRules(const std::vector<v1::Rule>& rules) {
  std::string text;
  for (const v1::Rule& rule : rules) {
    text += "\n[[rule]]\n";
    for (const auto& [key, ids] : {std::pair("tests", &rule.tests()), {"ids", &rule.ids()}}) {
      std::string lines;
      for (const std::string& id : *ids) lines += "  " + Quoted(id) + ",\n";
      if (!ids->empty()) {
        absl::StrAppend(&text, key, " = ",
                        ids->size() == 1 ? Quoted(ids->Get(0)) : "[\n" + lines + "]", "\n");
      }
    }
    absl::StrAppend(&text, "suite = ", Quoted(rule.suite()), "\non = ", Quoted(rule.on()), "\n");
    for (const auto& [axis, value] :
         std::map<std::string, std::string>(rule.matrix().begin(), rule.matrix().end())) {
      absl::StrAppend(&text, "matrix.", axis, " = ", Quoted(value), "\n");
    }
    absl::StrAppend(&text, "action = ", Quoted(Name(rule.action())),
                    "\nreason = ", Quoted(rule.reason()), "\n");
  }
  return text;
}

std::string FormatRulesJson(const std::vector<v1::Rule>& rules) {
  using Texts = std::vector<std::string>;
  json list = json::array();
  for (const v1::Rule& rule : rules) {
    list.push_back(
        {{"tests", Texts(rule.tests().begin(), rule.tests().end())},
         {"ids", Texts(rule.ids().begin(), rule.ids().end())},
         {"suite", rule.suite()},
         {"on", rule.on()},
         {"matrix", std::map<std::string, std::string>(rule.matrix().begin(), rule.matrix().end())},
         {"action", Name(rule.action())},
         {"reason", rule.reason()}});
  }
  return json{{"rules", list}}.dump(1) + "\n";
}

}  // namespace muster
