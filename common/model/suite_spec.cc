#include "common/model/suite_spec.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/runner_traits.h"
#include "common/model/selector.h"

namespace muster {
namespace {

bool HasNul(const std::string& text) { return text.find('\0') != std::string::npos; }

absl::Status CheckCommand(const v1::Suite& suite) {
  if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED || !v1::RunnerKind_IsValid(suite.runner())) {
    return Invalid("it names no runner");
  }
  const bool lists_commands = TraitsOf(suite.runner()).source == RunnerTraits::Source::kCommands;
  if (lists_commands != !suite.commands().empty() ||
      (!lists_commands && (!suite.skip_pattern().empty() || suite.skip_exit_code() != 0))) {
    return Invalid("the command runner needs `commands`, and no other takes that or a skip rule");
  }
  if (const RE2 pattern(suite.skip_pattern(), RE2::Quiet); !pattern.ok()) {
    return Invalid("skip_pattern is no regular expression: ", pattern.error());
  }
  if (lists_commands) {
    if (!suite.command().empty()) return Invalid("give `run` or `commands`, not both");
  } else if (TraitsOf(suite.runner()).source == RunnerTraits::Source::kKernels) {
    if (!suite.command().empty()) return Invalid("the kernels runner takes no command");
  } else if (suite.command().empty() || suite.command(0).empty()) {
    return Invalid("it has no command to run");
  } else if (!suite.bin_dir().empty()) {
    return Invalid("bin_dir is only for the kernels runner");
  }
  if (std::any_of(suite.command().begin(), suite.command().end(), HasNul)) {
    return Invalid("its command holds a NUL character");
  }
  for (const auto* variables : {&suite.env(), &suite.secret_env()}) {
    for (const auto& [name, value] : *variables) {
      if (name.empty() || name.find('=') != std::string::npos || HasNul(name) || HasNul(value)) {
        return Invalid("\"", name, "\" cannot be set as an environment variable");
      }
    }
  }
  if (!suite.narrowing().empty() && !TraitsOf(suite.runner()).python) {
    return Invalid("paths, -k and pytest's options are only for pytest");
  }
  for (const std::string& module : suite.preload()) {
    if (!TraitsOf(suite.runner()).python) return Invalid("preload is only for pytest");
    if (!RE2::FullMatch(module, R"([\pL_][\pL\d_]*(\.[\pL_][\pL\d_]*)*)")) {
      return Invalid("\"", module, "\" in preload is not the name of one module");
    }
  }
  for (const std::string& pattern : suite.artifacts()) RETURN_IF_ERROR(CheckPathPattern(pattern));
  for (std::string pattern : suite.setup_inputs()) {
    RE2::Replace(&pattern, R"(^(\.\./)+)",
                 "");  // How far up it may go is known only with the snapshot.
    RETURN_IF_ERROR(CheckPathPattern(pattern));
  }
  return absl::OkStatus();
}

bool IsName(const std::string& text) {
  return !text.empty() && text.size() <= kMaxNameBytes && PrintableLine(text) == text;
}

// `variables` has the names that are taken, in capitals.
absl::Status CheckFields(const v1::Suite::Axis& axis, std::set<std::string>& variables) {
  std::set<std::string> names;
  for (const auto& [value, with] : axis.with()) {
    for (const auto& [name, text] : with.fields()) {
      if (HasNul(text)) {
        return Invalid("a value of the axis ", axis.name(), " holds a NUL character");
      }
      names.insert(name);
    }
  }
  for (const std::string& name : names) {
    if (!RE2::FullMatch(name, R"(\w{1,64})") ||
        !variables.insert(absl::AsciiStrToUpper(axis.name() + "_" + name)).second) {
      return Invalid("\"", name, "\" cannot name a field of the axis ", axis.name(),
                     "; use letters, digits and _, and a name that no other has");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMatrix(const v1::Suite& suite) {
  std::map<std::string, std::set<std::string>> axes;
  std::set<std::string> variables;
  size_t legs = suite.on_size() * (suite.needs_size() + size_t{1});
  for (const v1::Suite::Axis& axis : suite.matrix()) {
    if (!RE2::FullMatch(axis.name(), R"([A-Za-z]\w{0,63})") || axis.name() == "on" ||
        !variables.insert(absl::AsciiStrToUpper(axis.name())).second) {
      return Invalid("\"", axis.name(),
                     "\" cannot name an axis of the matrix; use letters, digits and _");
    }
    std::set<std::string>& values =
        axes[axis.name()] = {axis.values().begin(), axis.values().end()};
    if (values.empty() || std::ssize(values) != axis.values_size() ||
        !std::ranges::all_of(values, IsName)) {
      return Invalid("the axis ", axis.name(), " needs values that are printable and all differ");
    }
    RETURN_IF_ERROR(CheckFields(axis, variables));
    if ((legs *= values.size()) > 16 * kMaxLegs) return Invalid("its matrix is too large");
  }
  for (const v1::Suite::Exclusion& exclusion : suite.exclude()) {
    if (!exclusion.on().empty()) RETURN_IF_ERROR(Selector::Parse(exclusion.on()).status());
    for (const auto& [name, value] : exclusion.matrix()) {
      if (axes[name].contains(value)) continue;
      return Invalid("exclude names ", name, " = \"", value, "\", which is not in the matrix");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResources(const v1::Resources& resources) {
  if (std::max({resources.gpus(), resources.cores(), resources.slots_per_gpu()}) > kMaxSlots) {
    return Invalid("gpus, cores and slots_per_gpu are at most ", kMaxSlots);
  }
  if (resources.gpus() > 1 && (resources.slots_per_gpu() > 1 || resources.auto_slots_per_gpu())) {
    return Invalid("a slot cannot both share a GPU and have several");
  }
  return absl::OkStatus();
}

absl::Status CheckRanks(const v1::Suite& suite, uint32_t ranks, const v1::Resources& resources) {
  if (ranks > 0 && !TraitsOf(suite.runner()).python) return Invalid("ranks is only for pytest");
  if (ranks > kMaxRanks) return Invalid("ranks is at most ", kMaxRanks);
  if (ranks > 1 && resources.gpus() == 0 &&
      (resources.slots_per_gpu() > 1 || resources.auto_slots_per_gpu())) {
    return Invalid("each rank gets a GPU, so its slots cannot share one unless gpus is 1");
  }
  return absl::OkStatus();
}

absl::Status CheckNeeds(const v1::Suite& suite) {
  RETURN_IF_ERROR(CheckRanks(suite, suite.ranks(), suite.resources()));
  RETURN_IF_ERROR(CheckResources(suite.resources()));
  std::set<std::string> names;
  for (const v1::Need& need : suite.needs()) {
    if (!IsName(need.name()) || !names.insert(need.name()).second ||
        (need.tests().empty() && need.marker().empty())) {
      return Invalid("each of its needs must have a name of its own, and `tests` or a `marker`");
    }
    if (!need.marker().empty() && !TraitsOf(suite.runner()).python) {
      return Invalid("`marker` is only for pytest");
    }
    if (!RE2::FullMatch(need.marker(), R"([\pL\d_.-]*)")) {
      return Invalid("\"", need.marker(), "\" is not the name of one marker");
    }
    if (!need.on().empty()) RETURN_IF_ERROR(Selector::Parse(need.on()).status());
    RETURN_IF_ERROR(CheckResources(need.resources()));
    RETURN_IF_ERROR(
        CheckRanks(suite, need.ranks() > 0 ? need.ranks() : suite.ranks(), need.resources()));
  }
  return absl::OkStatus();
}

absl::Status CheckNotInputs(const v1::Suite& suite) {
  for (const std::string& pattern : suite.not_inputs()) {
    if (pattern.starts_with('$')) {
      if (RE2::FullMatch(pattern, R"(\$[\w*]+)")) continue;
      return Invalid("\"", pattern, "\" in not_inputs is no variable's name; a path there cannot ",
                     "begin with a variable");
    }
    std::string rest = pattern;
    RE2::Replace(&rest, R"(^(/|~/|(\.\./)+))", "");
    if (!CheckPathPattern(rest).ok() || RE2::FullMatch(rest, R"([./*]*|~.*)")) {
      return Invalid("\"", pattern,
                     "\" in not_inputs is not a pattern of some paths, such as logs/** or ",
                     "~/.cache/pip");
    }
  }
  return absl::OkStatus();
}

absl::Status Complete(v1::Suite& suite) {
  if (!IsName(suite.name())) {
    return Invalid("its name must be 1 to ", kMaxNameBytes, " bytes of printable text");
  }
  RETURN_IF_ERROR(CheckCommand(suite));
  if (suite.retries() > kMaxRetries) return Invalid("retries is above ", kMaxRetries);
  if (static_cast<size_t>(suite.on_size()) > kMaxLegs) {
    return Invalid("it has more than ", kMaxLegs, " legs");
  }

  if (suite.on().empty()) suite.add_on("cpu");
  std::set<std::string> seen;
  for (std::string& text : *suite.mutable_on()) {
    ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
    text = selector.text();
    if (!seen.insert(text).second) return Invalid("selector \"", text, "\" is given twice");
  }

  RETURN_IF_ERROR(CheckMatrix(suite));
  RETURN_IF_ERROR(CheckNeeds(suite));
  RETURN_IF_ERROR(CheckNotInputs(suite));

  if (!suite.has_setup_timeout()) *suite.mutable_setup_timeout() = ToDuration(3600);
  if (!suite.has_setup_max_age()) *suite.mutable_setup_max_age() = ToDuration(7 * 24 * 3600);
  if (!suite.has_timeout()) *suite.mutable_timeout() = ToDuration(600);
  const double timeout = ToSeconds(suite.timeout());
  if (!suite.has_startup_timeout()) {
    *suite.mutable_startup_timeout() = ToDuration(std::max(timeout, 30.0));
  }
  if (!suite.has_exit_timeout()) {
    *suite.mutable_exit_timeout() = ToDuration(std::clamp(timeout, 20.0, 120.0));
  }
  if (std::min({timeout, ToSeconds(suite.startup_timeout()), ToSeconds(suite.exit_timeout())}) <=
          0 ||
      (suite.has_leg_timeout() && ToSeconds(suite.leg_timeout()) <= 0)) {
    return Invalid("a time-out must be above zero");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompleteSuite(v1::Suite& suite) {
  absl::Status status = Complete(suite);
  if (status.ok()) return status;
  return Invalid("suite \"", suite.name().substr(0, kMaxNameBytes), "\": ", status.message());
}

const v1::Suite& SuiteNamed(const v1::RunSpec& spec, const std::string& name) {
  for (const v1::Suite& suite : spec.suites()) {
    if (suite.name() == name) return suite;
  }
  return v1::Suite::default_instance();
}

}  // namespace muster
