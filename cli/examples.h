#pragma once

#include <string>

namespace muster {

// The end of a command's --help, or nothing if it has no examples. muster's own has the name
// "muster".
std::string ExamplesOf(const std::string& command);

}  // namespace muster
