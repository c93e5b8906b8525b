#pragma once

#include <string>
#include <string_view>

// The one line of a failure's text that best says why it failed.
namespace muster {

// The exception of the last Python traceback that the message quotes, as those of another process
// do; or else its first line that says something. Empty if none does.
std::string_view CauseInMessage(std::string_view message);

// The last such line, for a program's output.
std::string_view CauseInOutput(std::string_view output);

// Whether the line is only a rule across the page, with no word in it.
bool IsRuledLine(std::string_view line);

}  // namespace muster
