#include "client/submission.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "client/config.h"
#include "client/narrowing.h"
#include "client/project.h"
#include "client/recognition.h"
#include "client/suite_config.h"
#include "client/torchrun.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/limits.h"
#include "common/model/names.h"
#include "common/model/runner_traits.h"
#include "common/model/selector.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using Suites = std::vector<v1::Suite>;

constexpr uint32_t kRecheckPasses = 3;

absl::Status CheckUtf8(const std::string& what, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (ToUtf8(text) != text) return Invalid(what, " is not UTF-8: ", ToUtf8(text));
  }
  return absl::OkStatus();
}

absl::StatusOr<google::protobuf::Duration> DurationOption(const char* name,
                                                          const std::string& text) {
  const auto seconds = ParseSeconds(text);
  if (!seconds.ok()) return Invalid(name, ": ", seconds.status().message());
  return ToDuration(*seconds);
}

absl::StatusOr<Suites> SuiteOfCommand(const SubmissionOptions& options, v1::Suite suite) {
  if (options.suites.size() > 1) return Invalid("a command is one suite; give --suite once");
  RETURN_IF_ERROR(CheckUtf8("the command", options.command));
  suite.mutable_command()->Add(options.command.begin(), options.command.end());
  suite.mutable_on()->Add(options.on.begin(), options.on.end());
  if (!options.suites.empty()) suite.set_name(options.suites[0]);
  return Suites{suite};
}

absl::StatusOr<Suites> PickSuites(Suites suites, const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  for (const v1::Suite& suite : suites) names.push_back(suite.name());
  for (const std::string& name : wanted) {
    if (std::ranges::find(names, name) != names.end()) continue;
    const std::string hint = DidYouMean(name, names);
    return Invalid("there is no suite \"", name, "\"",
                   hint.empty() ? "; the suites are " + absl::StrJoin(names, ", ") : hint);
  }
  std::erase_if(suites, [&](const v1::Suite& suite) {
    return !wanted.empty() && std::ranges::find(wanted, suite.name()) == wanted.end();
  });
  return suites;
}

absl::StatusOr<Suites> PickLegs(Suites suites, const std::vector<std::string>& on) {
  if (on.empty()) return suites;
  std::vector<Selector> wanted;
  for (const std::string& text : on) {
    ASSIGN_OR_RETURN(wanted.emplace_back(), Selector::Parse(text));
  }
  for (v1::Suite& suite : suites) {
    if (suite.on().empty()) suite.add_on("cpu");
    for (const std::string& text : std::exchange(*suite.mutable_on(), {})) {
      const Selector leg = *Selector::Parse(text);
      if (std::ranges::any_of(wanted, [&](const Selector& one) { return one.Overlaps(leg); })) {
        suite.add_on(text);
      }
    }
  }
  std::erase_if(suites, [](const v1::Suite& suite) { return suite.on().empty(); });
  if (suites.empty()) return Invalid("no leg could run on ", absl::StrJoin(on, " or "));
  return suites;
}

absl::Status Finish(const SubmissionOptions& options, const std::string& directory,
                    v1::Suite& suite) {
  if (options.runner) {
    ASSIGN_OR_RETURN(const auto runner, ParseName<v1::RunnerKind>("runner", *options.runner));
    suite.set_runner(runner);
  }
  if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED || TraitsOf(suite.runner()).python) {
    MoveAssignmentsToEnv(suite);
    RETURN_IF_ERROR(TakeRanksFromTorchrun(suite));
    RETURN_IF_ERROR(CheckCanBeSharded(suite));
  }
  if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED) {
    ASSIGN_OR_RETURN(const auto runner, RecogniseRunner(suite, directory));
    suite.set_runner(runner);
  }
  if (suite.name().empty() && !options.command.empty()) {
    // `pytest` and `python -m pytest` share their history.
    suite.set_name(TraitsOf(suite.runner()).python
                       ? Name(suite.runner())
                       : PrintableLine(fs::path(suite.command(0)).filename().string()));
  }
  if (TraitsOf(suite.runner()).source == RunnerTraits::Source::kCommands &&
      !options.command.empty()) {
    suite.add_commands(ShellJoin(options.command));
    suite.clear_command();
  }
  if (options.timeout) {
    ASSIGN_OR_RETURN(*suite.mutable_timeout(), DurationOption("--timeout", *options.timeout));
  }
  if (TraitsOf(suite.runner()).python || !options.command.empty()) {
    for (const std::string& module : options.preload) suite.add_preload(ToUtf8(module));
  }
  if (options.gpus || options.slots_per_gpu) {
    v1::Resources& resources = *suite.mutable_resources();
    if (options.gpus) resources.set_gpus(*options.gpus);
    if (options.slots_per_gpu) RETURN_IF_ERROR(SetSlotsPerGpu(*options.slots_per_gpu, resources));
  }
  if (options.retries) suite.set_retries(*options.retries);
  if (options.reuse) suite.set_reuse(*options.reuse);
  if (options.allow_empty) suite.set_allow_empty(true);
  suite.mutable_only_tests()->Add(options.tests.begin(), options.tests.end());
  return CompleteSuite(suite);
}

// A project may have several configurations, and a CI job may check it out anywhere.
std::string NameInProject(const fs::path& file) {
  std::error_code ignored;
  for (fs::path top = file.parent_path(); top.has_relative_path(); top = top.parent_path()) {
    if (fs::exists(top / ".git", ignored)) return ToUtf8(file.lexically_relative(top).string());
  }
  return ToUtf8(file.filename().string());
}

google::protobuf::RepeatedPtrField<std::string> LegNames(const Suites& suites) {
  v1::RunSpec all;
  for (const v1::Suite& suite : suites) *all.add_suites() = CompleteForTrial(suite).value();
  const v1::Run run = ExpandLegs(all);
  google::protobuf::RepeatedPtrField<std::string> names;
  for (const v1::Leg& leg : run.legs()) *names.Add() = leg.name();
  return names;
}

absl::StatusOr<Config> LoadConfig(const SubmissionOptions& options, const fs::path& path) {
  std::error_code ignored;
  if (!options.config && !fs::exists(path, ignored)) {
    if (!options.command.empty()) return Config();
    return Invalid(
        "there is no muster.toml here; write one with `muster init`, or give a command, as in: ",
        "muster run -- pytest");
  }
  ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Load(path));
  ASSIGN_OR_RETURN(Config config, ReadConfig(file, path.parent_path()));
  if (config.suites.empty() && options.command.empty()) {
    return Invalid(path.string(), " has no suite; add a table such as [suite.unit]");
  }
  return config;
}

}  // namespace

absl::StatusOr<v1::RunSpec> BuildSpec(const SubmissionOptions& options, const Variables& variables,
                                      FileChoice* files) {
  const fs::path path = options.config.value_or("muster.toml");
  ASSIGN_OR_RETURN(Config config, LoadConfig(options, path));
  std::error_code error;
  const std::string directory = fs::canonical(
      options.command.empty() && path.has_parent_path() ? path.parent_path() : ".", error);
  if (error) return Invalid("cannot find the working directory: ", error.message());
  RETURN_IF_ERROR(CheckUtf8("the directory's name", {directory}));
  RETURN_IF_ERROR(CheckUtf8("--test", options.tests));
  if (options.on.size() > kMaxLegs) return Invalid("--on is given more than ", kMaxLegs, " times");

  const bool has_suites = !config.suites.empty();
  v1::RunSpec spec;
  spec.set_configuration("");
  Suites suites;
  if (options.command.empty()) {
    spec.set_configuration(NameInProject(fs::path(directory) / path.filename()));
    *spec.mutable_other_legs() = LegNames(config.suites);
    ASSIGN_OR_RETURN(suites, PickSuites(std::move(config.suites), options.suites));
    ASSIGN_OR_RETURN(suites, PickLegs(std::move(suites), options.on));
  } else {
    ASSIGN_OR_RETURN(suites, SuiteOfCommand(options, config.common));
  }
  RETURN_IF_ERROR(PickMatrixValues(options.matrix, suites));
  RETURN_IF_ERROR(NarrowPytestSuite(options, directory, suites));
  if (!options.tests.empty() && suites.size() > 1) {
    return Invalid("--test needs one suite; name it with --suite");
  }

  if (files != nullptr) {
    *files = config.files;
    std::ranges::copy(options.files.include, std::back_inserter(files->include));
    std::ranges::copy(options.files.ignore, std::back_inserter(files->ignore));
  }

  spec.set_directory(directory);
  spec.set_available_only(options.available_only);
  spec.set_fail_on_flaky(options.fail_on_flaky);
  spec.set_fail_on_missing(options.fail_on_missing);
  spec.set_recheck(options.recheck ? kRecheckPasses : 0);
  spec.set_repeat(options.repeat.value_or(0));
  spec.set_partial(has_suites &&
                   !(options.command.empty() && options.suites.empty() && options.on.empty() &&
                     options.matrix.empty() && !options.Narrows()));
  spec.mutable_rules()->Add(config.rules.begin(), config.rules.end());
  for (v1::Suite& suite : suites) {
    for (const auto& [name, nothing] : std::exchange(*suite.mutable_secret_env(), {})) {
      const std::string value = variables(name.c_str());
      if (ToUtf8(value) != value) return Invalid("the variable ", name, " is not UTF-8");
      if (!value.empty()) (*suite.mutable_secret_env())[name] = value;
    }
    RETURN_IF_ERROR(Finish(options, directory, suite));
    *spec.add_suites() = std::move(suite);
  }
  if (options.queue_timeout) {
    ASSIGN_OR_RETURN(*spec.mutable_queue_timeout(),
                     DurationOption("--queue-timeout", *options.queue_timeout));
  }
  ASSIGN_OR_RETURN(*spec.mutable_trigger(), DetectTrigger(variables, options.trigger, directory));
  if (!config.main_branch.empty()) spec.mutable_trigger()->set_main_branch(config.main_branch);
  spec.set_project(config.project.empty() ? ProjectOf(directory) : config.project);
  return spec;
}

absl::StatusOr<std::string> ProjectHere() {
  std::error_code ignored;
  if (fs::exists("muster.toml", ignored)) {
    ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Load("muster.toml"));
    ASSIGN_OR_RETURN(Config config, ReadConfig(file));
    if (!config.project.empty()) return config.project;
  }
  return ProjectOf(ToUtf8(fs::canonical(".", ignored).string()));
}

}  // namespace muster
