#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace muster {

// The hidden command with which the scripts ask for candidates.
inline constexpr char kCompleteCommand[] = "__complete";

// The script for "bash" or "zsh".
std::string CompletionScript(const std::string& shell);

// A line for each word that could complete the last of `words`, which follow "muster". With none,
// the shell offers files.
std::string Complete(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace muster
