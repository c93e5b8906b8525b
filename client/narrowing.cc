#include "client/narrowing.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "client/recognition.h"
#include "client/torchrun.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/runner_traits.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using Axes = std::map<std::string, std::set<std::string>>;

absl::StatusOr<Axes> ReadChoices(const std::vector<std::string>& choices,
                                 const std::vector<v1::Suite>& suites) {
  Axes known, chosen;
  std::vector<std::string> names;
  for (const v1::Suite& suite : suites) {
    for (const v1::Suite::Axis& axis : suite.matrix()) {
      known[axis.name()].insert(axis.values().begin(), axis.values().end());
      names.push_back(axis.name());
    }
  }
  for (const std::string& choice : choices) {
    const size_t equals = choice.find('=');
    if (equals == std::string::npos) return Invalid("--matrix ", choice, ": give AXIS=VALUE");
    const std::string axis = choice.substr(0, equals), value = choice.substr(equals + 1);
    if (!known.contains(axis)) {
      return Invalid("--matrix: no suite of this run has the axis \"", axis, "\"",
                     DidYouMean(axis, names));
    }
    if (!known[axis].contains(value)) {
      return Invalid("--matrix: ", axis, " has no value \"", value, "\"; its values are ",
                     absl::StrJoin(known[axis], ", "));
    }
    chosen[axis].insert(value);
  }
  return chosen;
}

// Excludes the other values, so that the suite's own exclusions still name values that it has.
// Returns false if the suite lacks what was chosen.
bool ExcludeOthers(const Axes& chosen, v1::Suite& suite) {
  size_t matched = 0;
  for (const v1::Suite::Axis& axis : suite.matrix()) {
    const auto wanted = chosen.find(axis.name());
    if (wanted == chosen.end()) continue;
    bool any = false;
    for (const std::string& value : axis.values()) {
      if (wanted->second.contains(value)) {
        any = true;
      } else {
        (*suite.add_exclude()->mutable_matrix())[axis.name()] = value;
      }
    }
    if (any) ++matched;
  }
  return matched == chosen.size();
}

// A path or a node id, as typed here, for a pytest that starts in `directory`.
std::string Rebase(const std::string& word, const std::string& directory) {
  const size_t end = std::min(word.find("::"), word.size());
  std::error_code ignored;
  const std::string path =
      fs::absolute(word.substr(0, end), ignored).lexically_normal().lexically_proximate(directory);
  return (path.starts_with('-') ? "./" : "") + path + word.substr(end);
}

}  // namespace

absl::Status PickMatrixValues(const std::vector<std::string>& choices,
                              std::vector<v1::Suite>& suites) {
  ASSIGN_OR_RETURN(const Axes chosen, ReadChoices(choices, suites));
  for (v1::Suite& suite : std::exchange(suites, {})) {
    if (ExcludeOthers(chosen, suite)) suites.push_back(std::move(suite));
  }
  if (suites.empty()) return Invalid("no suite has ", absl::StrJoin(choices, " and "));
  return absl::OkStatus();
}

absl::Status NarrowPytestSuite(const SubmissionOptions& options, const std::string& directory,
                               std::vector<v1::Suite>& suites) {
  if (!options.Narrows()) return absl::OkStatus();
  if (!options.command.empty()) {
    return Invalid("paths and -k narrow a suite of muster.toml; with a command, put them in it");
  }
  std::erase_if(suites, [&](v1::Suite suite) {
    MoveAssignmentsToEnv(suite);
    // An error in torchrun's options is told later.
    if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED && !TakeRanksFromTorchrun(suite).ok()) {
      return false;
    }
    if (suite.runner() != v1::RUNNER_KIND_UNSPECIFIED) return !TraitsOf(suite.runner()).python;
    return !options.runner && !StartsPytest(suite);
  });
  if (suites.empty()) {
    return Invalid("paths, -k and pytest's options need a pytest suite; for any other, use --test");
  }
  if (suites.size() > 1) {
    return Invalid("paths, -k and pytest's options need one suite; name it, as in: --suite ",
                   suites[0].name());
  }
  std::vector<std::string> words;
  words.reserve(options.paths.size());
  for (const std::string& path : options.paths) words.push_back(Rebase(path, directory));
  if (options.keyword) words.insert(words.end(), {"-k", *options.keyword});
  words.insert(words.end(), options.pytest_arguments.begin(), options.pytest_arguments.end());
  for (const std::string& word : words) {
    if (ToUtf8(word) != word) return Invalid("an argument is not UTF-8: ", ToUtf8(word));
    suites[0].add_narrowing(word);
  }
  return absl::OkStatus();
}

}  // namespace muster
