#include "worker/reuse/record_key.h"

#include <google/protobuf/text_format.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "worker/inputs/digest_cache.h"

namespace muster {
namespace {

// These change from run to run, or from slot to slot. docs/reuse.md lists them for users.
constexpr const char* kPassingVariables[] = {
    "MUSTER_RUN*", "MUSTER_SLOT*", "MUSTER_CLIENT_ROOT", "MUSTER_COORDINATOR",
    "MUSTER_TAKES_PROCESSES", "*_VISIBLE_DEVICES", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_*",
    // Of a shell, a terminal, a container or a service.
    "_", "OLDPWD", "SHLVL", "TMPDIR", "HOSTNAME", "SSH_*", "TMUX*", "STY", "WINDOWID",
    "*_SESSION_*", "VSCODE_*", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
    // Of a CI job.
    "GITHUB_*", "RUNNER_*", "ACTIONS_*", "CI_JOB_*", "CI_PIPELINE_*", "CI_COMMIT_*", "GITLAB_*",
    "BUILDKITE_*", "CIRCLE_*", "SLURM*"};

bool Counts(const std::string& name, const v1::Suite& suite) {
  const auto excuses = [&](const std::string& pattern) { return MatchesText(pattern, "$" + name); };
  const auto passes = [&](const char* pattern) { return MatchesText(pattern, name); };
  if (std::ranges::any_of(suite.not_inputs(), [&](const std::string& pattern) {
        return pattern.starts_with('$') && excuses(pattern);
      })) {
    return false;
  }
  if (suite.env().contains(name) || suite.secret_env().contains(name)) return true;
  // Unless the worker was given it, it is the slot's share of the cores.
  if (name == "OMP_NUM_THREADS") return !GetEnv("OMP_NUM_THREADS").empty();
  // Elsewhere, users' own variables begin so.
  if (name.starts_with("CI_") && !GetEnv("GITLAB_CI").empty()) return false;
  return std::ranges::none_of(kPassingVariables, passes);
}

// The text format sorts maps, which the binary one does not.
std::string TextOf(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

// Without what only says which tests run, where, and how often.
std::string DescribeSuite(const v1::Lease& lease) {
  v1::Suite suite = lease.suite();
  for (const char* name : {"on", "env", "secret_env", "retries", "allow_empty", "matrix", "exclude",
                           "needs", "commands", "setup_max_age", "replay_budget", "leg_timeout",
                           "events", "never_reuse", "reuse_max_age"}) {
    v1::Suite::GetReflection()->ClearField(&suite, v1::Suite::descriptor()->FindFieldByName(name));
  }
  suite.mutable_resources()->clear_slots_per_gpu();
  suite.mutable_resources()->clear_auto_slots_per_gpu();
  return ReplacePath(TextOf(suite), lease.directory(), ".");
}

std::string DescribeHardware(const v1::Lease& lease) {
  v1::Hardware hardware = lease.hardware();
  hardware.clear_driver();
  if (lease.gpus().empty()) {  // Its capabilities say what a CPU can do.
    hardware.clear_product();
    hardware.clear_memory_bytes();
  }
  return absl::StrCat(TextOf(hardware), lease.gpus_size());
}

}  // namespace

RecordKey KeyOf(const v1::Lease& lease, const Environment& environment, const Places& places) {
  RecordKey key = {{"muster's version", MUSTER_VERSION},
                   {"the suite's configuration", places.PortableText(DescribeSuite(lease))},
                   {"the hardware", DescribeHardware(lease)},
                   {"the driver", lease.hardware().driver()}};
  for (const auto& [name, value] : environment) {
    if (Counts(name, lease.suite())) {
      key["the variable " + ToUtf8(name)] = places.PortableText(value);
    }
  }
  if (!lease.suite().command().empty()) {  // The worker looks for it, and is not observed.
    const auto path = environment.find("PATH");
    key["the place of the command's program"] = places.PortableText(
        FindProgram(ReplacePath(lease.suite().command(0), lease.root(), places.root()),
                    environment.at("PWD"), path == environment.end() ? "" : path->second)
            .value_or(""));
  }
  // With the project, so that no table of digests gives a secret away.
  for (auto& [name, value] : key) value = ShortDigestOf(absl::StrCat(lease.project(), "\n", value));
  return key;
}

void AddToKey(const v1::NodeInput& input, const v1::Suite& suite, RecordKey& key) {
  for (const auto& [name, value] : input.facts()) {
    const bool is_variable = name.starts_with('$');
    const std::string bare = name.substr(is_variable ? 1 : 0);
    if (!Counts(bare, suite)) continue;
    key[(is_variable ? "the variable " : "a plugin's workerinput ") + bare] = value;
  }
}

}  // namespace muster
