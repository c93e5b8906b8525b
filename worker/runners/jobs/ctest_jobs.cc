// Reads CTest's own list of tests, with their properties.

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "absl/strings/str_split.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "worker/runners/jobs/job.h"
#include "worker/runners/script.h"

namespace muster {
namespace {

using nlohmann::json;
using Strings = std::vector<std::string>;

constexpr size_t kListBytes = 256 << 20;

// They only order, label or decorate tests, and change no outcome.
bool IsAdvice(const std::string& name) {
  return RE2::FullMatch(name,
                        "LABELS|COST|PROCESSORS|PROCESSOR_AFFINITY|MEASUREMENT|ATTACHED_FILES.*|_?"
                        "BACKTRACE.*|DEF_SOURCE_LINE");
}

// From CMake 3.30 the list also holds the project's own properties, which CTest ignores. Their
// values are always strings, as are those of only these few of CTest's that muster lacks.
bool IsCustom(const std::string& name, const json& value) {
  return value.is_string() && name != "GENERATED_RESOURCE_SPEC_FILE" &&
         name != "TIMEOUT_SIGNAL_NAME";
}

Strings Patterns(const json& value, Job& job) {
  Strings patterns;
  for (const std::string& pattern : value.get<Strings>()) {
    // In CMake's expressions, a dot matches a line feed.
    if (!RE2(patterns.emplace_back("(?s)" + pattern), RE2::Quiet).ok()) {
      job.refused = "muster cannot read the pattern " + pattern;
    }
  }
  return patterns;
}

ResourceGroups GroupsOf(const json& value) {
  ResourceGroups groups;
  for (const json& group : value) {
    groups.emplace_back();
    for (const json& need : group.at("requirements")) {
      groups.back().push_back({need.at(".type"), need.at("slots")});
    }
  }
  return groups;
}

// ENVIRONMENT_MODIFICATION, which acts after ENVIRONMENT.
void ModifyEnvironment(const Strings& changes, Job& job) {
  const Environment before = job.command.environment;
  Environment& now = job.command.environment;
  for (const std::string& change : changes) {
    std::string name, operation, kind, side, value;
    if (!RE2::FullMatch(
            change, "(?s)([^=]+)=(reset|set|unset|(string|path_list|cmake_list)_(ap|pre)pend):(.*)",
            &name, &operation, &kind, &side, &value)) {
      job.unrunnable = "its ENVIRONMENT_MODIFICATION is malformed: " + change;
    } else if (operation == "unset" || (operation == "reset" && !before.contains(name))) {
      now.erase(name);
    } else if (kind.empty()) {
      now[name] = operation == "set" ? value : before.at(name);
    } else {
      std::string& text = now[name];
      const char* between = text.empty() || kind == "string" ? "" : kind == "path_list" ? ":" : ";";
      text = side == "ap" ? absl::StrCat(text, between, value) : absl::StrCat(value, between, text);
    }
  }
}

void Apply(const std::string& name, const json& value, Job& job, Strings& after,
           std::set<std::string>& warnings) {
  const std::map<std::string, Strings*> lists = {{"DEPENDS", &after},
                                                 {"FIXTURES_SETUP", &job.sets_up},
                                                 {"FIXTURES_REQUIRED", &job.needs},
                                                 {"FIXTURES_CLEANUP", &job.cleans_up},
                                                 {"RESOURCE_LOCK", &job.locks},
                                                 {"REQUIRED_FILES", &job.required_files}};
  const std::map<std::string, Strings*> patterns = {
      {"PASS_REGULAR_EXPRESSION", &job.pass_patterns},
      {"FAIL_REGULAR_EXPRESSION", &job.fail_patterns},
      {"SKIP_REGULAR_EXPRESSION", &job.skip_patterns}};
  if (lists.contains(name)) {
    value.get_to(*lists.at(name));
  } else if (patterns.contains(name)) {
    *patterns.at(name) = Patterns(value, job);
  } else if (name == "ENVIRONMENT") {
    for (const std::string& entry : value.get<Strings>()) {
      const std::pair<std::string, std::string> variable =
          absl::StrSplit(entry, absl::MaxSplits('=', 1));
      job.command.environment[variable.first] = variable.second;
    }
  } else if (name == "RESOURCE_GROUPS") {
    job.resource_groups = GroupsOf(value);
  } else if (name == "WORKING_DIRECTORY") {
    value.get_to(job.command.directory);
  } else if (name == "TIMEOUT") {
    job.timeout = value.get<double>() > 0 ? value.get<double>() : INFINITY;
  } else if (name == "WILL_FAIL") {
    value.get_to(job.will_fail);
  } else if (name == "RUN_SERIAL") {
    value.get_to(job.alone);
  } else if (name == "SKIP_RETURN_CODE") {
    job.skip_exit_code = value.get<int>();
  } else if (name == "DISABLED") {
    if (value.get<bool>()) job.listed.set_skip("disabled");
  } else if (IsAdvice(name)) {
    return;
  } else if (IsCustom(name, value)) {
    warnings.insert("the test property " + name + " is not known to muster, and is ignored");
  } else {
    job.refused = "muster does not honour the CTest property " + name;
  }
}

// CTest has already turned fixtures into DEPENDS. Tests that those connect stay together.
std::vector<Job> InOrder(std::vector<Job> jobs, const std::vector<Strings>& after) {
  std::map<std::string, size_t> index_of;
  for (size_t i = 0; i < jobs.size(); ++i) index_of.emplace(jobs[i].listed.id(), i);
  std::vector<size_t> leader(jobs.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](size_t i) {
    while (leader[i] != i) i = leader[i] = leader[leader[i]];
    return i;
  };
  std::vector<std::vector<size_t>> followers(jobs.size());
  std::vector<size_t> waits_for(jobs.size());
  std::set<size_t> connected, ready;
  for (size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& name : after[i]) {
      if (!index_of.contains(name)) continue;
      followers[index_of[name]].push_back(i);
      ++waits_for[i];
      leader[find(i)] = find(index_of[name]);
      connected.insert({i, index_of[name]});
    }
    if (waits_for[i] == 0) ready.insert(i);
  }
  for (const size_t i : connected) jobs[i].listed.set_together(absl::StrCat(find(i)));

  std::vector<Job> ordered;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    ordered.push_back(jobs[next]);
    for (const size_t follower : followers[next]) {
      if (--waits_for[follower] == 0) ready.insert(follower);
    }
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (waits_for[i] > 0) ordered.emplace_back(jobs[i]).refused = "its DEPENDS form a cycle";
  }
  return ordered;
}

std::vector<Job> Read(const json& list, const Command& ctest, const std::string& rerun,
                      std::set<std::string>& warnings) {
  std::vector<Job> jobs;
  std::vector<Strings> after;
  for (const json& test : list.at("tests")) {
    Job& job = jobs.emplace_back(Job{.command = ctest});
    job.listed.set_id(test.at("name").get<std::string>());
    job.rerun = rerun + " --output-on-failure -R " +
                ShellQuote("^" + RE2::QuoteMeta(job.listed.id()) + "$");
    job.command.arguments = test.value("command", Strings());
    if (job.command.arguments.empty()) job.unrunnable = "CTest cannot find its executable";
    after.emplace_back();
    Strings changes;
    for (const json& property : test.value("properties", json::array())) {
      if (property.at("name") == "ENVIRONMENT_MODIFICATION") {
        property.at("value").get_to(changes);
      } else {
        Apply(property.at("name"), property.at("value"), job, after.back(), warnings);
      }
    }
    if (!changes.empty()) ModifyEnvironment(changes, job);
  }
  return InOrder(std::move(jobs), after);
}

// The value of an option, in either of its spellings.
std::string OptionOf(const Strings& words, const std::string& name) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == name && i + 1 < words.size()) return words[i + 1];
    if (words[i].starts_with(name + "=")) return words[i].substr(name.size() + 1);
  }
  return "";
}

// The command names it, or else the build does. Empty if neither does.
absl::StatusOr<std::string> ReadResourceSpec(const Command& ctest) {
  const std::filesystem::path here = ctest.directory;
  const std::filesystem::path build = here / OptionOf(ctest.arguments, "--test-dir");
  std::string path = OptionOf(ctest.arguments, "--resource-spec-file");
  if (path.empty()) {
    RE2::PartialMatch(ReadFile(build / "CTestTestfile.cmake", kListBytes).value_or(""),
                      R"re((?m)^set\(CTEST_RESOURCE_SPEC_FILE "(.*)"\)$)re", &path);
  }
  if (path.empty()) return "";
  absl::StatusOr<std::string> spec = ReadFile(build / path, kListBytes);
  if (!spec.ok()) spec = ReadFile(here / path, kListBytes);
  return spec.ok() ? spec : Invalid(spec.status().message());
}

absl::Status AddResources(const RunnerSetup& setup, Jobs& all) {
  ASSIGN_OR_RETURN(const std::string spec, ReadResourceSpec(setup.command));
  const uint32_t gpus =
      setup.hardware.platform() == "cpu" ? 0 : std::max(setup.suite.resources().gpus(), 1U);
  ASSIGN_OR_RETURN(all.resources, ResourcePool::Create(spec, static_cast<int>(gpus)));
  for (Job& job : all.jobs) {
    if (job.unrunnable.empty() && all.resources.Governs(job.resource_groups)) {
      job.unrunnable = all.resources.Shortage(job.resource_groups);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Jobs> CtestJobs(const RunnerSetup& setup, const Mailbox& mailbox) {
  Jobs all;
  Command ctest = setup.command;
  Strings& words = ctest.arguments;
  if (const auto flag = std::ranges::find(words, "--output-junit"); words.end() - flag >= 2) {
    all.junit_path = flag[1];
    words.erase(flag, flag + 2);
  }
  for (const std::string& word : words) {
    if (RE2::FullMatch(word, "--(repeat.*|timeout|stop-on-failure)")) {
      mailbox.ReportWarning(word + " is ignored under muster");
    }
  }
  const std::string rerun = setup.rerun_prefix + ShellJoin(words);
  Command list = ctest;
  list.arguments.emplace_back("--show-only=json-v1");
  list.secrets.clear();  // The tests' commands must come through as they are.
  ASSIGN_OR_RETURN(const Finished listed, RunToEnd(list, ToSeconds(setup.suite.startup_timeout()),
                                                   mailbox, StopOn::kClose, kListBytes));
  try {
    // Its complaints about missing executables surround the list.
    const size_t first = listed.output.starts_with('{') ? 0 : listed.output.find("\n{");
    const std::string text = listed.output.substr(first, listed.output.rfind("\n}") + 2 - first);
    if (listed.Succeeded()) all.jobs = Read(json::parse(ToUtf8(text)), ctest, rerun, all.warnings);
    if (listed.Succeeded()) RETURN_IF_ERROR(AddResources(setup, all));
    if (listed.Succeeded()) return all;
  } catch (const std::exception& error) {
    return Invalid("cannot read CTest's list of tests (", error.what(), "):\n", listed.output);
  }
  return Invalid("asked to list its tests, ctest ", listed.Describe(), ":\n", listed.output);
}

}  // namespace muster
