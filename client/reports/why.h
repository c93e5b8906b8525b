#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/run_record.h"

namespace muster {

// For `muster why`: what made the tests that match run, or where their results come from. `test` is
// an id, a file, or a pattern with *.
absl::StatusOr<std::string> FormatWhy(const RunRecord& record, const std::string& test, bool json);

// Lines on where a leg's reused results come from, and on the commonest reasons why others ran.
std::string DescribeReuse(const RunRecord::Leg& leg);

// What a run of main has found out about reuse; empty if it has nothing to say.
std::string DescribeAudit(const v1::Leg& leg);

}  // namespace muster
