#pragma once

#include <optional>
#include <string>

// Files that stand for others which no system call opens.
namespace muster {

// What the kernel loads in order to run that file: a script's interpreter, or a program's loader.
std::optional<std::string> InterpreterOf(const std::string& path);

// The source of a file in Python's cache of bytecode. `prefix` is PYTHONPYCACHEPREFIX, or empty.
std::optional<std::string> SourceOfBytecode(const std::string& path, const std::string& prefix);

}  // namespace muster
