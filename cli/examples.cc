#include "cli/examples.h"

#include "absl/strings/str_format.h"

namespace muster {
namespace {

struct Example {
  const char* command;
  const char* arguments;
  const char* effect;
};

constexpr Example kExamples[] = {
    {"muster", "run -- pytest", "Run pytest on all of this machine's cores"},
    {"muster", "init", "Write a muster.toml for this project"},
    {"muster", "rerun last", "Run the last run's failures again"},
    {"muster", "help run", "Show a command's options"},
    {"run", "run -- pytest -x test", "Run a command's tests"},
    {"run", "run", "Run the suites of muster.toml"},
    {"run", "run test/test_a.py -k nan -- --pdb", "Debug a part of a suite"},
    {"run", "run -k cache --repeat 20", "Measure how flaky some tests are"},
    {"run", "run --on h100 --matrix torch=2.6", "Run some of the legs"},
    {"run", "run --reuse", "Run only what a change can affect"},
    {"run", "run --slurm", "Run on the nodes of a Slurm allocation"},
    {"run", "run --coordinator ci:7470", "Run on a fleet"},
    {"run", "run --shard 2/8 --history h --record 2.record", "Be one of eight CI jobs"},
    {"merge", "merge *.record --history h --junit out.xml",
     "Judge the jobs, and renew the history"},
    {"plan", "plan --event pull_request", "See what a pull request would run"},
    {"rerun", "rerun last", "Run the last run's failures again"},
    {"show", "show last --html run.html", "Write a page about the last run"},
    {"watch", "watch r-41 --junit out.xml", "Wait for a detached run"},
    {"history", "history --flakiest", "List the flakiest tests"},
    {"history", "history 'test/test_a.py::*'", "Show the past of one file's tests"},
    {"why", "why test_a.py::test_x", "Say why the last run did not reuse it"},
    {"compare", "compare r-40 r-41", "Compare two runs"},
    {"compare", "compare r-41:h100 r-41:mi300", "Compare two legs"},
    {"bisect", "bisect r-41 test_a.py::test_x", "Find the test that breaks test_x"},
    {"coordinator", "coordinator", "Serve a fleet on this machine's loopback"},
    {"worker", "worker --coordinator 127.0.0.1:7470", "Join that fleet"},
    {"completions", "completions bash >> ~/.bashrc", "Complete commands in bash"},
    {"completions", "completions zsh >> ~/.zshrc", "And in zsh, after compinit"},
};

}  // namespace

std::string ExamplesOf(const std::string& command) {
  std::string lines;
  for (const Example& example : kExamples) {
    if (example.command != command) continue;
    absl::StrAppendFormat(&lines, "\n  muster %-36s %s", example.arguments, example.effect);
  }
  return lines.empty() ? "" : "Examples:" + lines;
}

}  // namespace muster
