#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "client/analysis/problems.h"
#include "client/run_record.h"

// The objects of the JSON report, of which the pages' data is made too.
namespace muster {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& value);
// What is not finite becomes a string.
Json Number(double value);

// Without its legs and its problems.
Json WithoutLegs(const RunRecord& record);
Json WithoutTests(const RunRecord::Leg& leg);
Json ToJson(const Problem& problem, size_t most_tests = SIZE_MAX);
// The output of attempts that passed is taken from `spare_bytes`, or else left out.
Json ToJson(const RunRecord::Test& test, bool repeated, size_t& spare_bytes);

}  // namespace muster
