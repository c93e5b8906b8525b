#pragma once

#include <optional>
#include <string>

#include "muster/v1/run.pb.h"

// How suites become legs. They must be complete.
namespace muster {

// All are planned.
v1::Run ExpandLegs(const v1::RunSpec& spec);

// The selector of a need's leg beside a leg on `on`; nothing if no hardware could serve both.
std::optional<std::string> SelectorOfNeed(const v1::Need& need, const std::string& on);

// A run that repeats tests in order to study them neither reuses nor records.
inline bool Reuses(const v1::RunSpec& spec, const v1::Suite& suite) {
  return suite.reuse() && !spec.trial() && spec.repeat() == 0 && spec.recheck() == 0;
}

// The suite as that leg runs it: with the resources of its need, and only its chosen tests.
v1::Suite SuiteOfLeg(const v1::RunSpec& spec, const v1::Leg& leg);

// The leg's value of each axis, and as AXIS_FIELD those that come with it.
google::protobuf::Map<std::string, std::string> MatrixValuesOf(const v1::Suite& suite,
                                                               const v1::Leg& leg);

// The leg that an event is about; 0 for one about the whole run.
uint32_t LegOf(const v1::RunEvent& event);

// "torch=2.5/python=3.12", in the order of the names.
std::string MatrixKey(const google::protobuf::Map<std::string, std::string>& matrix);

std::string MainBranchOf(const v1::Trigger& trigger);
// In full, such as "refs/heads/main".
std::string MainRefOf(const v1::Trigger& trigger);
bool IsPushToMain(const v1::Trigger& trigger);
// No CI event was detected or given.
bool IsAtDesk(const v1::Trigger& trigger);

}  // namespace muster
