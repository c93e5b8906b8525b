#include "client/rerun_command.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/recognition.h"
#include "client/reports/phrases.h"
#include "client/torchrun.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/selector.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Empty unless the test ran as it would in the user's own shell.
std::string NativeCommand(const RerunContext& context, const v1::RunSpec& spec, const v1::Leg& leg,
                          const RunRecord::Test& test) {
  if (!context.fleet_options.empty() || leg.simulated() || leg.hardware() != "cpu" ||
      spec.repeat() > 0) {
    return "";
  }
  for (const v1::Attempt& attempt : test.attempts()) {
    if (attempt.rerun().empty()) continue;
    std::string command = attempt.rerun();
    for (const std::string& seed : SeedOptions(leg)) {
      if (!absl::StrContains(command, seed)) command += " " + ShellQuote(seed);
    }
    return command;
  }
  return "";
}

bool IsConfigured(const v1::RunSpec& spec) { return !spec.configuration().empty(); }

// A command may ask for any selector, so it can name the very model on which the test failed.
std::string SelectorOf(const v1::RunSpec& spec, const v1::Leg& leg) {
  if (IsConfigured(spec) || leg.hardware() == "cpu" ||
      absl::StrContains(leg.on(), leg.hardware())) {
    return leg.on();
  }
  const std::string both = leg.on() + "," + leg.hardware();
  return Selector::Parse(both).ok() ? both : leg.on();
}

void AddPlace(const RerunContext& context, const v1::RunSpec& spec, const v1::Leg& leg,
              Words& words) {
  words.insert(words.end(), {"--suite", leg.suite(), "--on", SelectorOf(spec, leg)});
  for (const auto& [axis, value] :
       std::map<std::string, std::string>(leg.matrix().begin(), leg.matrix().end())) {
    words.insert(words.end(), {"--matrix", absl::StrCat(axis, "=", value)});
  }
  words.insert(words.end(), context.fleet_options.begin(), context.fleet_options.end());
  if (!leg.simulated() || !context.fleet_options.empty()) return;
  for (const std::string& model :
       context.simulate.empty() ? Words{leg.hardware()} : context.simulate) {
    words.push_back("--simulate=" + model);
  }
}

void AddSettings(const SubmissionOptions& options, const v1::RunSpec& spec, const v1::Suite& suite,
                 const RunRecord::Test& test, Words& words) {
  const bool recognised = IsConfigured(spec) || (!suite.command().empty() && StartsPytest(suite)) ||
                          (suite.ranks() > 0 && !options.command.empty());
  if (options.runner || !recognised) words.insert(words.end(), {"--runner", Name(suite.runner())});
  if (test.outcome == v1::OUTCOME_TIMED_OUT) {
    words.push_back(absl::StrCat("--timeout=", ToSeconds(suite.timeout()), "s"));
  }
  if (spec.repeat() > 0) words.push_back(absl::StrCat("--repeat=", spec.repeat()));
  for (const std::string& module : options.preload) words.push_back("--preload=" + module);
  for (const std::string& pattern : options.files.include) words.push_back("--include=" + pattern);
  for (const std::string& pattern : options.files.ignore) words.push_back("--ignore=" + pattern);
}

// The paths that narrowed a suite, and then all that follows --.
void AddArguments(const SubmissionOptions& options, const v1::RunSpec& spec, const v1::Suite& suite,
                  const v1::Leg& leg, Words& words) {
  Words rest = options.command;
  if (IsConfigured(spec)) {
    for (const std::string& word : suite.narrowing()) {
      (rest.empty() && !word.starts_with('-') ? words : rest).push_back(word);
    }
  } else if (rest.empty()) {
    for (const auto& [name, value] : suite.env()) {
      rest.push_back(absl::StrCat(name, "=", value));
    }
    if (!rest.empty()) rest.insert(rest.begin(), "env");
    std::ranges::copy(CommandWithRanks(suite), std::back_inserter(rest));
    if (rest.empty() && !suite.commands().empty()) rest = {"sh", "-c", suite.commands(0)};
  }
  for (const std::string& seed : SeedOptions(leg)) {
    if (std::ranges::find(rest, seed) == rest.end()) rest.push_back(seed);
  }
  if (!rest.empty()) words.emplace_back("--");
  words.insert(words.end(), rest.begin(), rest.end());
}

std::string MusterCommand(const RerunContext& context, const v1::RunSpec& spec, const v1::Leg& leg,
                          const RunRecord::Test& test, bool has_directory) {
  const v1::Suite& suite = SuiteNamed(spec, leg.suite());
  Words words = {"muster", "run"};
  // Without the run's directory, the best guess is that this is the top of another checkout.
  const fs::path file = spec.configuration();
  const std::string config = has_directory ? file.filename() : file;
  if (IsConfigured(spec) && config != "muster.toml") {
    words.insert(words.end(), {"--config", config});
  }
  AddPlace(context, spec, leg, words);
  if (IsConfigured(spec) || suite.commands().empty()) words.push_back("--test=" + test.id);
  AddSettings(context.submission, spec, suite, test, words);
  AddArguments(context.submission, spec, suite, leg, words);
  return ShellJoin(words);
}

std::string InDirectory(const v1::RunSpec& spec, const std::string& command) {
  return "(cd " + ShellQuote(spec.directory()) + " && " + command + ")";
}

}  // namespace

std::string RerunCommandOf(const RerunContext& context, const v1::RunSpec& spec, const v1::Leg& leg,
                           const RunRecord::Test& test) {
  std::error_code ignored;
  const bool has_directory = fs::is_directory(spec.directory(), ignored);
  std::string command = NativeCommand(context, spec, leg, test);
  if (command.empty()) command = MusterCommand(context, spec, leg, test, has_directory);
  if (!has_directory || fs::equivalent(spec.directory(), ".", ignored)) return command;
  return InDirectory(spec, command);
}

v1::RunSpec::Invocation InvocationOf(const RerunContext& context, const v1::RunSpec& spec) {
  const auto copy = [](const Words& words, google::protobuf::RepeatedPtrField<std::string>* to) {
    for (const std::string& word : words) to->Add(ToUtf8(word));
  };
  const SubmissionOptions& options = context.submission;
  v1::RunSpec::Invocation invocation;
  copy(context.fleet_options, invocation.mutable_fleet_options());
  copy(options.command, invocation.mutable_command());
  invocation.set_runner(ToUtf8(options.runner.value_or("")));
  copy(options.preload, invocation.mutable_preload());
  copy(options.files.include, invocation.mutable_include());
  copy(options.files.ignore, invocation.mutable_ignore());
  std::error_code ignored;
  invocation.set_elsewhere(!fs::equivalent(spec.directory(), ".", ignored));
  return invocation;
}

RerunCommand RerunCommandsOfClient(const v1::RunSpec& spec) {
  const auto words = [](const auto& list) { return Words(list.begin(), list.end()); };
  const v1::RunSpec::Invocation& invocation = spec.invocation();
  RerunContext context = {.fleet_options = words(invocation.fleet_options())};
  // An older client does not say how it reached the coordinator.
  if (context.fleet_options.empty()) context.fleet_options = {"--coordinator", "ADDRESS"};
  context.submission.command = words(invocation.command());
  if (!invocation.runner().empty()) context.submission.runner = invocation.runner();
  context.submission.preload = words(invocation.preload());
  context.submission.files = {words(invocation.include()), words(invocation.ignore())};
  return [context, spec](const v1::Leg& leg, const RunRecord::Test& test) {
    const std::string command = MusterCommand(context, spec, leg, test, spec.has_invocation());
    return spec.invocation().elsewhere() ? InDirectory(spec, command) : command;
  };
}

}  // namespace muster
