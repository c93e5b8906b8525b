#pragma once

#include <vector>

#include "client/run_record.h"

namespace muster {

// Rules that cover the failures that block a run, and no test or leg on which nothing failed. A
// crash, a hang or a GPU fault is skipped, and any other failure expected.
std::vector<v1::Rule> SuggestRules(const RunRecord& record);

// TOML comments on what blocks the run, and gets no rule: a change's own regressions, and errors.
std::string DescribeUnsuggested(const RunRecord& record, bool no_rules);

}  // namespace muster
