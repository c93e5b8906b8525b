#include "client/torchrun.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/recognition.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace muster {
namespace {

using Words = std::vector<std::string>;
// Values by the options' full names.
using Options = std::map<std::string, std::string>;

constexpr char kModule[] = "torch.distributed.run";

struct Option {
  const char* name;
  bool takes_value = true;
  const char* letter = "";
};

// From torch/distributed/run.py.
constexpr Option kOptions[] = {{"--nnodes"},
                               {"--nproc-per-node"},
                               {"--rdzv-backend"},
                               {"--rdzv-endpoint"},
                               {"--rdzv-id"},
                               {"--rdzv-conf"},
                               {"--standalone", false},
                               {"--max-restarts"},
                               {"--monitor-interval"},
                               {"--start-method"},
                               {"--event-log-handler"},
                               {"--role"},
                               {"--module", false, "-m"},
                               {"--no-python", false},
                               {"--run-path", false},
                               {"--log-dir"},
                               {"--redirects", true, "-r"},
                               {"--tee", true, "-t"},
                               {"--local-ranks-filter"},
                               {"--duplicate-stdout-filters"},
                               {"--duplicate-stderr-filters"},
                               {"--node-rank"},
                               {"--master-addr"},
                               {"--master-port"},
                               {"--local-addr"},
                               {"--logs-specs"},
                               {"--numa-binding"},
                               {"--signals-to-handle"},
                               {"--shutdown-timeout"},
                               {"--virtual-local-rank", false}};

bool IsTorchrun(const std::string& word) {
  return std::filesystem::path(word).filename() == "torchrun";
}

// As in argparse, the start of a name will do if no other has it.
absl::StatusOr<Option> OptionNamed(const std::string& given) {
  const std::string name = absl::StrReplaceAll(given, {{"_", "-"}});
  std::vector<Option> begun;
  Words known;
  for (const Option& option : kOptions) {
    if (name == option.name || name == option.letter) return option;
    if (std::string_view(option.name).starts_with(name)) begun.push_back(option);
    known.emplace_back(option.name);
  }
  if (begun.size() == 1) return begun[0];
  return Invalid("muster does not know torchrun's option ", given, DidYouMean(name, known));
}

// Removes them from the front of `words`.
absl::StatusOr<Options> TakeOptions(Words& words) {
  Options options;
  auto word = words.begin();
  for (; word != words.end() && word->starts_with('-'); ++word) {
    if (*word == "--") {
      ++word;
      break;
    }
    const size_t end = word->starts_with("--") ? word->find('=') : 2;
    ASSIGN_OR_RETURN(const Option option, OptionNamed(word->substr(0, end)));
    std::string& value = options[option.name];
    if (end < word->size()) {
      if (!option.takes_value) return Invalid("torchrun's ", option.name, " takes no value");
      value = std::string(absl::StripPrefix(word->substr(end), "="));
    } else if (option.takes_value) {
      if (++word == words.end()) return Invalid("torchrun's ", option.name, " needs a value");
      value = *word;
    }
  }
  words.erase(words.begin(), word);
  return options;
}

// `head` ends with the word that names torchrun.
Words InterpreterOf(Words head) {
  if (IsTorchrun(head.back())) {
    if (head.size() > 1) head.back() = "python";  // In the environment of "uv run" or its like.
    return head;
  }
  head.back().resize(head.back().size() - std::string_view(kModule).size());
  if (head.back().empty()) head.pop_back();
  head.back().pop_back();  // The m of -m or -um.
  if (head.back() == "-") head.pop_back();
  return head;
}

// Takes the options that say how to start `script`.
Words CommandOfRank(Words head, Options& options, const Words& script) {
  if (options.erase("--no-python") > 0) {
    head.resize(head.size() - WithoutLauncher(head).size());
    if (!head.empty() && head.back() == "-m") head.pop_back();
  } else {
    head = InterpreterOf(std::move(head));
    if (options.erase("--module") > 0) head.emplace_back("-m");
  }
  head.insert(head.end(), script.begin(), script.end());
  return head;
}

absl::Status TakeCount(Options& options, v1::Suite& suite) {
  const auto given = options.extract("--nproc-per-node");
  uint32_t count = std::max(suite.ranks(), 1U);
  const bool is_number = !given || absl::SimpleAtoi(given.mapped(), &count);
  if (!is_number && suite.ranks() > 0) {
    options[given.key()] = given.mapped();
    return absl::OkStatus();
  }
  if (!is_number || count < 1 || count > kMaxRanks) {
    return Invalid("muster must know the ranks before it picks a machine, so give torchrun's ",
                   "--nproc-per-node a number from 1 to ", kMaxRanks, ", and not \"",
                   given.mapped(), "\"");
  }
  if (suite.ranks() > 0 && suite.ranks() != count) {
    return Invalid("ranks is ", suite.ranks(), ", and torchrun's --nproc-per-node is ", count,
                   "; give only one of them");
  }
  suite.set_ranks(count);
  return absl::OkStatus();
}

// Takes the options that ask for what muster does anyway, and refuses those that it cannot obey.
absl::Status TakePlacement(Options& options) {
  options.erase("--standalone");
  const auto nodes = options.extract("--nnodes"), node = options.extract("--node-rank");
  if ((nodes && nodes.mapped() != "1" && !nodes.mapped().starts_with("1:")) ||
      (node && node.mapped() != "0")) {
    return Invalid("muster runs a test's ranks on one machine, so torchrun's --nnodes must be 1, ",
                   "and its --node-rank 0");
  }
  for (const char* name : {"--virtual-local-rank", "--run-path"}) {
    if (options.contains(name)) return Invalid("muster cannot do what torchrun's ", name, " asks");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TakeRanksFromTorchrun(v1::Suite& suite) {
  if (const std::string tool = ToolOf(suite); tool != "torchrun" && tool != kModule) {
    return absl::OkStatus();
  }
  const auto& words = suite.command();
  const auto tool = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return IsTorchrun(word) || word.ends_with(kModule);
  });
  Words script(tool + 1, words.end());
  ASSIGN_OR_RETURN(Options options, TakeOptions(script));
  if (script.empty()) return Invalid("torchrun is given nothing to run; add: -m pytest");
  v1::Suite inner;
  inner.mutable_command()->Add(script.begin(), script.end());
  if (suite.runner() == v1::RUNNER_KIND_UNSPECIFIED && !StartsPytest(inner)) {
    return absl::OkStatus();
  }

  const Words command = CommandOfRank({words.begin(), tool + 1}, options, script);
  suite.mutable_command()->Assign(command.begin(), command.end());
  suite.set_runner(v1::RUNNER_KIND_PYTEST);
  RETURN_IF_ERROR(TakeCount(options, suite));
  RETURN_IF_ERROR(TakePlacement(options));
  for (const auto& [name, value] : options) {
    absl::StrAppend(&(*suite.mutable_env())["MUSTER_TORCHRUN_IGNORED"], name, " ");
  }
  return absl::OkStatus();
}

Words CommandWithRanks(const v1::Suite& suite) {
  Words words(suite.command().begin(), suite.command().end());
  if (suite.ranks() == 0) return words;
  if (!IsTorchrun(words[0])) words.insert(words.begin(), {"torchrun", "--no-python"});
  words.insert(words.begin() + 1, absl::StrCat("--nproc-per-node=", suite.ranks()));
  return words;
}

}  // namespace muster
