#pragma once

#include <string>

#include "muster/v1/run.pb.h"

// The only place where a leg or a run becomes green.
namespace muster {

// What is known of a leg that has ended. Each part starts as unproven, so a caller that says
// nothing of one cannot get a pass.
struct LegEvidence {
  v1::Counts counts;
  bool has_list = false;       // A runner's whole list arrived.
  bool has_exits = false;      // No runner's exit, after its last test, went unseen.
  bool has_artifacts = false;  // Every worker that owed artifacts has sent them.
  bool has_session = false;    // Its framework's session has ended, if it has one.
  bool has_baseline = false;   // It was compared with main, or did not have to be.
  bool may_be_empty = false;   // It needs no test that ran.
  std::string why_empty = "it has no tests";

  // Tests that did not run because of an excused error.
  uint32_t hidden = 0;

  bool own_error = false;  // An error of any kind but `fleet`, which is not excused.
  bool fleet_error = false;
  // These two are set only where the run fails for them.
  size_t flaky = 0;
  size_t missing = 0;
};

struct Judgement {
  v1::Status status;
  std::string reason;
};

Judgement JudgeLeg(const LegEvidence& evidence);

// For a run whose legs all have a final status. With `available_only`, legs without hardware are
// forgiven if a test ran in another.
v1::Status JudgeRun(const v1::Run& run, bool available_only);

// Fleet errors that begin like this are of evidence that only running the whole leg again can give.
inline constexpr char kExitNotSeen[] = "a runner's exit was not seen";
inline constexpr char kArtifactsLost[] = "artifacts were lost on ";
inline constexpr char kSessionNotEnded[] = "no controller could end its session";
inline constexpr char kSessionUnsure[] = "its session failed, with some runners' reports lost";
// Whether running the tests that the error left without a result would mend it.
bool IsOfTestsNotRun(const v1::LegError& error);

// The outcome of a test whose attempts were cut short, given what they had come to. One that
// failed, and never got its retry, has still failed.
v1::Outcome OutcomeOfUnfinished(v1::Outcome so_far);

}  // namespace muster
