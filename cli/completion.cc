#include "cli/completion.h"

#include <algorithm>
#include <map>

#include "client/config.h"

namespace muster {
namespace {

using Words = std::vector<std::string>;

Words CommandsOf(const CLI::App& app) {
  Words names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

Words SuitesHere() {
  const absl::StatusOr<TomlTable> file = TomlTable::Load("muster.toml");
  if (!file.ok()) return {};
  Words names;
  const Config config = ReadConfig(*file).value_or(Config());
  for (const v1::Suite& suite : config.suites) {
    // The shell puts a candidate on the command line as it is.
    const auto plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (std::ranges::all_of(suite.name(), plain)) names.push_back(suite.name());
  }
  return names;
}

Words Candidates(const CLI::App& app, const Words& before, const std::string& word) {
  if (std::ranges::find(before, "--") != before.end()) return {};
  const CLI::App* command = &app;
  for (const std::string& name : before) {
    for (const CLI::App* inner : command->get_subcommands({})) {
      if (inner->get_name() == name) command = inner;
    }
  }
  if (word.starts_with('-')) {
    Words names;
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_group().empty()) continue;  // It is hidden.
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    return names;
  }
  const std::string last = before.empty() ? "" : before.back();
  if (last == "--suite") return SuitesHere();
  if (last == "--runner") return {"pytest", "gtest", "ctest", "command", "line"};
  if (last == "help") return CommandsOf(app);
  if (last == "completions") return {"bash", "zsh"};
  if (last == "rerun" || last == "show" || last == "watch") return {"last"};
  return CommandsOf(*command);
}

}  // namespace

std::string CompletionScript(const std::string& shell) {
  static const auto& kScripts = *new std::map<std::string, std::string>{
#include "completions.inc"
  };
  return kScripts.at(shell);
}

std::string Complete(const CLI::App& app, const Words& words) {
  if (words.empty()) return "";
  std::string lines;
  for (const std::string& candidate :
       Candidates(app, {words.begin(), words.end() - 1}, words.back())) {
    if (candidate.starts_with(words.back())) lines += candidate + "\n";
  }
  return lines;
}

}  // namespace muster
