#pragma once

#include "common/model/outcomes.h"
#include "coordinator/schedule/actions.h"
#include "coordinator/schedule/leg/process_log.h"
#include "coordinator/triage/judge.h"

// What an attempt leads to. These pure functions are the only ones that change a test's outcome.
namespace muster {

// What a test's attempts add up to so far.
struct Tally {
  Ending ending;
  v1::Outcome last = v1::OUTCOME_UNSPECIFIED;  // That of the last attempt that counts.
  float seconds = 0;                           // Likewise.
  WorkerId failed_on = 0;                      // Where it failed last; a retry goes elsewhere.
  // Where it failed first, and how many of its failures there could be that worker's fault.
  WorkerId first_failed_on = 0;
  uint8_t voidable = 0;
  uint8_t passes = 0;
  uint16_t attempts = 0;  // Those that count.
  bool fresh = false;     // Its next attempt must be the first in its process.
  // Where it met an instruction that the processor lacks. A pass on another does not clear it.
  WorkerId lacked_instruction_on = 0;
  bool whole_gpu = false;  // No other slot may be on its GPU.
  // It has run out of GPU memory beside other slots, and has not since with none.
  bool crowded_out = false;
  uint64_t gpu_memory_bytes = 0;  // The most of its attempts'.

  // What came before its first failure; no test, once it has failed with none before it.
  ProcessLog::Mark predecessors;
  v1::Check due = v1::CHECK_UNSPECIFIED;  // What its next attempt is for.
  uint8_t checks = 0;                     // Of that kind so far.
  float check_seconds = 0;
};

// What the run, the suite and the rules say of one test.
struct AttemptRules {
  uint32_t retries = 0;
  uint32_t recheck = 0;  // As in RunSpec.
  uint32_t repeat = 0;   // Likewise.
  bool xfail = false;    // A rule expects it to fail.
  // Whether its failures are to be checked: see v1::Check. The rest is only for that.
  bool checks = false;
  const std::string* text_on_main = nullptr;
  double replay_seconds_left = 0;
  bool has_flaked = false;
};

// What the policy needs to know of one attempt, which was not lost.
struct AttemptFacts {
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  WorkerId worker = 0;
  float seconds = 0;
  bool first_in_process = true;
  bool gpu_fault = false;
  bool worker_is_bad = false;
  // Hosts differ in their processors, though all are one model. So on a CPU, a crash says nothing
  // against its worker.
  bool cpu_crash = false;
  bool lacked_instruction = false;
  Fingerprint fingerprint;  // Of a failure.
  uint32_t tests_before = 0;
  ProcessLog::Mark predecessors;  // Those of them that are known.
  // As in v1::Attempt.
  uint64_t gpu_memory_bytes = 0;
  bool out_of_gpu_memory = false;
  bool shared_gpu = false;

  bool MayBeWorkersFault() const { return IsFailure(outcome) && !cpu_crash && !lacked_instruction; }
};

enum class NextStep {
  kFinish,    // Its attempts are over.
  kRetry,     // It runs again, in a fresh process.
  kRunFresh,  // It may have inherited a GPU fault, so it runs again at the cost of no retry.
  kRunAlone,  // Other slots may have had the GPU memory that it lacked. It costs no retry either.
  kDiscard,   // Its worker is bad, so the attempt counts for nothing.
};

struct AttemptEffect {
  Tally tally;
  NextStep next;
};

AttemptEffect ApplyAttempt(Tally before, AttemptFacts attempt, const AttemptRules& rules);
// Whether the test has failed and has no retry left. Any further attempt of it is then a probe of a
// worker, and changes nothing.
bool IsProbe(const Tally& tally, const AttemptRules& rules);
// For a test that has had an attempt that counts.
bool RunsAgain(const Tally& tally, const AttemptRules& rules);
// Whether its next attempt must follow the tests of Tally::predecessors, in a fresh process.
bool NeedsPredecessors(const Tally& tally);
// Takes back the failures that a bad worker may have caused.
Tally VoidFailures(Tally before, WorkerId bad_worker);
// The outcome of a test whose leg has stopped.
v1::Outcome OutcomeAtStop(const Tally& tally, const AttemptRules& rules);

// Whether a failure tells of SIGILL, in its own process or in a child.
bool LackedInstruction(const v1::Attempt& failure);

}  // namespace muster
