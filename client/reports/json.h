#pragma once

#include <string>

#include "client/run_record.h"

namespace muster {

// The JSON report, with each test on a line of its own. docs/reports.md defines it.
std::string FormatJson(const RunRecord& record);

}  // namespace muster
