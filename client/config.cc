#include "client/config.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/rule_config.h"
#include "client/suite_config.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/limits.h"
#include "common/model/main_branch.h"
#include "common/model/names.h"
#include "common/model/runner_traits.h"
#include "common/model/selector.h"
#include "common/model/suite_spec.h"
#include "re2/re2.h"

namespace muster {
namespace {

absl::Status ReadCommand(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto command, table.Strings("run"));
  if (table.IsString("run") && absl::StrContains(command[0], ' ')) {
    return table.Error("run", R"(no shell reads "run"; give a list, such as ["pytest", "test"])");
  }
  suite.mutable_command()->Add(command.begin(), command.end());

  ASSIGN_OR_RETURN(const auto runner, table.String("runner"));
  if (runner) {
    const auto kind = ParseName<v1::RunnerKind>("runner", *runner);
    if (!kind.ok()) return table.Error("runner", kind.status().message());
    suite.set_runner(*kind);
  }
  ASSIGN_OR_RETURN(const auto commands, table.Strings("commands"));
  suite.mutable_commands()->Add(commands.begin(), commands.end());
  if (!runner && !commands.empty()) suite.set_runner(v1::RUNNER_KIND_COMMAND);
  ASSIGN_OR_RETURN(const auto skip_pattern, table.String("skip_pattern"));
  suite.set_skip_pattern(skip_pattern.value_or(""));
  ASSIGN_OR_RETURN(const auto skip_code, table.Integer("skip_exit_code", 1, 255));
  suite.set_skip_exit_code(skip_code.value_or(0));
  if (command.empty() && TraitsOf(suite.runner()).source == RunnerTraits::Source::kProgram) {
    return table.Error(
        "run", "[suite." + suite.name() + R"(] needs a command, such as run = ["pytest", "test"])");
  }
  ASSIGN_OR_RETURN(const auto bin_dir, table.String("bin_dir"));
  suite.set_bin_dir(bin_dir.value_or(""));
  ASSIGN_OR_RETURN(const auto env, table.StringMap("env"));
  suite.mutable_env()->insert(env.begin(), env.end());
  return absl::OkStatus();
}

absl::Status ReadSelectors(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto selectors, table.Strings("on"));
  if (table.Has("on") && selectors.empty()) return table.Error("on", "\"on\" names no hardware");
  if (selectors.size() > kMaxLegs) {
    return table.Error("on", absl::StrCat("a run may have at most ", kMaxLegs, " legs"));
  }
  for (const std::string& text : selectors) {
    const auto selector = Selector::Parse(text);
    if (!selector.ok()) return table.Error("on", selector.status().message());
    suite.add_on(selector->text());
  }
  return absl::OkStatus();
}

absl::Status ReadLimits(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto timeout, table.Seconds("timeout"));
  if (timeout) *suite.mutable_timeout() = ToDuration(*timeout);
  ASSIGN_OR_RETURN(const auto startup, table.Seconds("startup_timeout"));
  if (startup) *suite.mutable_startup_timeout() = ToDuration(*startup);
  ASSIGN_OR_RETURN(const auto exit, table.Seconds("exit_timeout"));
  if (exit) *suite.mutable_exit_timeout() = ToDuration(*exit);
  ASSIGN_OR_RETURN(const auto whole, table.Seconds("leg_timeout"));
  if (whole) *suite.mutable_leg_timeout() = ToDuration(*whole);
  ASSIGN_OR_RETURN(const auto budget, table.Seconds("replay_budget"));
  if (budget) *suite.mutable_replay_budget() = ToDuration(*budget);
  ASSIGN_OR_RETURN(const auto retries, table.Integer("retries", 0, kMaxRetries));
  suite.set_retries(retries.value_or(0));
  ASSIGN_OR_RETURN(const auto allow_empty, table.Bool("allow_empty"));
  suite.set_allow_empty(allow_empty.value_or(false));
  ASSIGN_OR_RETURN(const auto processes, table.Integer("max_processes", 1, 1 << 22));
  suite.set_max_processes(processes.value_or(0));
  if (!table.Has("max_memory")) return absl::OkStatus();
  double size = 0;
  std::string unit;
  if (!RE2::FullMatch(absl::AsciiStrToLower(table.String("max_memory").value_or("").value_or("")),
                      R"(\s*(\d{1,6}(?:\.\d+)?)\s*([mgt])i?b?\s*)", &size, &unit) ||
      size == 0) {
    return table.Error("max_memory", R"("max_memory" must be a size with a unit, such as "8GiB")");
  }
  suite.set_max_memory_bytes(std::ceil(std::ldexp(size, unit == "m" ? 20 : unit == "g" ? 30 : 40)));
  return absl::OkStatus();
}

absl::Status ReadEvents(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto names, table.Strings("events"));
  if (table.Has("events") && names.empty()) return table.Error("events", "\"events\" names none");
  for (const std::string& name : names) {
    const auto event = ParseName<v1::Event>("event", name);
    if (!event.ok()) return table.Error("events", event.status().message());
    suite.add_events(*event);
  }
  return absl::OkStatus();
}

absl::Status ExpectSuiteKeys(const TomlTable& table) {
  return table.Expect(absl::StrSplit(
      "run runner on env timeout startup_timeout exit_timeout retries allow_empty bin_dir commands "
      "skip_pattern skip_exit_code matrix exclude setup setup_inputs setup_max_age setup_timeout "
      "build expect pass_env artifacts gpus cores slots_per_gpu lock needs group isolate "
      "max_memory max_processes preload replay_budget leg_timeout events ranks reuse reuse_max_age "
      "not_inputs never_reuse",
      ' '));
}

absl::StatusOr<v1::Suite> ReadSuite(const std::string& name, const TomlTable& table,
                                    v1::Suite suite) {
  RETURN_IF_ERROR(ExpectSuiteKeys(table));
  suite.set_name(name);
  RETURN_IF_ERROR(ReadCommand(table, suite));
  RETURN_IF_ERROR(ReadSelectors(table, suite));
  RETURN_IF_ERROR(ReadEvents(table, suite));
  RETURN_IF_ERROR(ReadLimits(table, suite));
  RETURN_IF_ERROR(ReadMatrix(table, suite));
  RETURN_IF_ERROR(ReadEnvironment(table, suite));
  RETURN_IF_ERROR(ReadPlacement(table, suite));
  RETURN_IF_ERROR(ReadReuse(table, suite));

  // The coordinator checks the same, but could not give the line.
  const absl::Status status = CompleteForTrial(suite).status();
  if (!status.ok()) return table.Error("", status.message());
  return suite;
}

}  // namespace

absl::StatusOr<v1::Suite> CompleteForTrial(v1::Suite suite) {
  if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED) suite.set_runner(v1::RUNNER_KIND_PYTEST);
  RETURN_IF_ERROR(CompleteSuite(suite));
  return suite;
}

absl::StatusOr<Config> ReadConfig(const TomlTable& file, const std::string& folder) {
  RETURN_IF_ERROR(
      file.Expect({"project", "main_branch", "include", "ignore", "defaults", "suite", "rule",
                   "disabled_tests", "reuse", "reuse_max_age", "not_inputs", "never_reuse"}));
  Config config;
  RETURN_IF_ERROR(ReadReuse(file, config.common));
  ASSIGN_OR_RETURN(config.files.include, file.Strings("include"));
  ASSIGN_OR_RETURN(config.files.ignore, file.Strings("ignore"));
  ASSIGN_OR_RETURN(const auto project, file.String("project"));
  config.project = std::string(absl::StripAsciiWhitespace(project.value_or("")));
  ASSIGN_OR_RETURN(config.main_branch, ReadMainBranch(file, ""));
  ASSIGN_OR_RETURN(const auto tables, file.NamedTables("suite"));
  ASSIGN_OR_RETURN(const auto defaults, file.Table("defaults"));
  if (defaults) RETURN_IF_ERROR(ExpectSuiteKeys(*defaults));
  for (const auto& [name, table] : tables) {
    ASSIGN_OR_RETURN(
        config.suites.emplace_back(),
        ReadSuite(name, defaults ? table.WithDefaults(*defaults) : table, config.common));
  }
  ASSIGN_OR_RETURN(config.rules, ReadRules(file, config.suites, folder));
  return config;
}

}  // namespace muster
