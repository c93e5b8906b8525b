#pragma once

#include <cstdint>
#include <string>

namespace muster {

// Users know run 41 as "r-41".
inline std::string RunName(int64_t run) { return "r-" + std::to_string(run); }

}  // namespace muster
