#pragma once

#include "muster/v1/run.pb.h"

// What outcomes and statuses mean, and which results keep a leg from being green.
namespace muster {

bool IsFailure(v1::Outcome outcome);
// Whether the test crashed or timed out, so that its process did not live to report it.
bool EndedItsProcess(v1::Outcome outcome);
bool IsFinal(v1::Status status);
// Whether it passed, though it was marked as an expected failure.
bool IsXpass(const v1::RunEvent::Result& result);

// Adds a result that has its outcome.
void Count(const v1::RunEvent::Result& result, v1::Counts& counts);
uint32_t Failures(const v1::Counts& counts);
// Failures that are not excused.
uint32_t Blocking(const v1::Counts& counts);
// Tests that have an outcome.
uint32_t Finished(const v1::Counts& counts);

}  // namespace muster
