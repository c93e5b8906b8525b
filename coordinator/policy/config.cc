#include "coordinator/policy/config.h"

#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "common/model/main_branch.h"
#include "common/model/names.h"

namespace muster {
namespace {

absl::StatusOr<std::string> ReadCondition(const TomlTable& table, const std::string& key) {
  ASSIGN_OR_RETURN(const auto value, table.String(key));
  if (!value) return "";
  std::string text(absl::StripAsciiWhitespace(*value));
  // Taken for no condition, it would admit more than was meant.
  if (text.empty()) return table.Error(key, "\"" + key + "\" is empty");
  if (text.starts_with("refs/")) {
    return table.Error(key, "give \"" + key + "\" by its short name, without refs/");
  }
  return text;
}

absl::StatusOr<AllowRule> ReadRule(const TomlTable& table) {
  RETURN_IF_ERROR(table.Expect({"event", "branch", "main_branch", "tag", "label"}));
  AllowRule rule;
  ASSIGN_OR_RETURN(const std::string event, ReadCondition(table, "event"));
  ASSIGN_OR_RETURN(rule.branch, ReadCondition(table, "branch"));
  ASSIGN_OR_RETURN(rule.tag, ReadCondition(table, "tag"));
  ASSIGN_OR_RETURN(rule.label, ReadCondition(table, "label"));
  ASSIGN_OR_RETURN(const auto main_branch, table.Bool("main_branch"));
  if (main_branch && (!*main_branch || !rule.branch.empty() || !rule.tag.empty())) {
    return table.Error("main_branch", "write main_branch = true, in place of a branch or a tag");
  }
  rule.main_branch = main_branch.has_value();
  if (!event.empty()) {
    const auto parsed = ParseName<v1::Event>("event", event);
    if (!parsed.ok()) return table.Error("event", parsed.status().message());
    rule.event = *parsed;
  }
  if (!rule.branch.empty() && !rule.tag.empty()) {
    return table.Error("tag", "no run has both a branch and a tag; write two rules");
  }
  return rule;
}

absl::StatusOr<Pool> ReadPool(const std::string& name, const TomlTable& table) {
  RETURN_IF_ERROR(
      table.Expect({"hardware", "allow", "max_runs", "gpu_hours_per_day", "gpu_hours_for_main"}));
  ASSIGN_OR_RETURN(const auto text, table.String("hardware"));
  const auto hardware = Selector::Parse(text.value_or(name));
  if (!hardware.ok()) {
    return table.Error("hardware", text ? Message(hardware.status())
                                        : "[pool." + name + "] needs hardware = \"SELECTOR\"");
  }
  Pool pool{absl::AsciiStrToLower(name), *hardware};
  ASSIGN_OR_RETURN(const auto max_runs, table.Integer("max_runs", 1, 1'000'000));
  pool.max_runs = max_runs.value_or(0);
  ASSIGN_OR_RETURN(pool.gpu_hours_per_day, table.Number("gpu_hours_per_day"));
  ASSIGN_OR_RETURN(const auto kept, table.Number("gpu_hours_for_main"));
  if (kept > pool.gpu_hours_per_day) {
    return table.Error("gpu_hours_for_main",
                       "gpu_hours_for_main must be a part of gpu_hours_per_day");
  }
  pool.gpu_hours_for_main = kept.value_or(pool.gpu_hours_per_day.value_or(0) / 4);
  if (table.Has("allow")) pool.allow.emplace();
  ASSIGN_OR_RETURN(const auto rules, table.Tables("allow"));
  for (const TomlTable& rule : rules) {
    ASSIGN_OR_RETURN(pool.allow->emplace_back(), ReadRule(rule));
  }
  return pool;
}

absl::StatusOr<MainBranches> ReadBranches(const TomlTable& config) {
  MainBranches branches;
  ASSIGN_OR_RETURN(branches.usual, ReadMainBranch(config, branches.usual));
  ASSIGN_OR_RETURN(const auto tables, config.NamedTables("project"));
  for (const auto& [name, table] : tables) {
    RETURN_IF_ERROR(table.Expect({"main_branch"}));
    ASSIGN_OR_RETURN(branches.by_project[name], ReadMainBranch(table, branches.usual));
  }
  return branches;
}

}  // namespace

absl::StatusOr<Policy> ReadPolicy(const TomlTable& config) {
  RETURN_IF_ERROR(config.Expect({"main_branch", "project", "pool", "tls", "token", "oidc"}));
  ASSIGN_OR_RETURN(const auto tables, config.NamedTables("pool"));
  std::vector<Pool> pools;
  for (const auto& [name, table] : tables) {
    ASSIGN_OR_RETURN(pools.emplace_back(), ReadPool(name, table));
  }
  ASSIGN_OR_RETURN(MainBranches branches, ReadBranches(config));
  return Policy(std::move(pools), std::move(branches));
}

}  // namespace muster
