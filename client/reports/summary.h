#pragma once

#include <string>

#include "client/reports/terminal.h"
#include "client/rerun_command.h"
#include "client/run_record.h"

namespace muster {

// The end of a run, for people: each failure with its output, a table of legs, and the status.
std::string FormatSummary(const RunRecord& record, const RerunCommand& rerun, const Paint& paint);

// The legs that a run would have.
std::string FormatPlan(const RunRecord& record, const Paint& paint);

// "run r-41 of example.com/team/lib: push, refs/heads/main".
std::string DescribeRun(const v1::Run& run);

}  // namespace muster
