#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/schedule/actions.h"

namespace muster {

// What one leg has seen of one worker. A test that failed on it and passed on another of the same
// kind is a witness.
struct WorkerEvidence {
  size_t passes = 0;
  size_t failed_tests = 0;  // Those that nothing else explains.
  size_t witnesses = 0;
  size_t confirmed = 0;  // Witnesses that failed on it again, each in a fresh process.
};

struct WorkerFinding {
  bool suspect = false;  // It has more witnesses than flakes would give it.
  bool bad = false;
  size_t confirmations_lacking = 0;  // So many witnesses should run on it again.
  size_t opinions_wanted = 0;        // So many of its failures, in all, should run elsewhere.
};

WorkerFinding JudgeWorker(const WorkerEvidence& evidence);

// Finds out whether one leg's failures are a worker's fault: it gathers the evidence for
// JudgeWorker, and picks the tests that the findings call for.
//
// An outcome is final, so it is held back while it may yet turn out to be the worker's: that of a
// witness, and any failure on a worker that has passed nothing. The detector may ask for a few held
// tests to run once more, as probes. It does no I/O, and its decisions follow from its calls alone.
class BadWorkerDetector {
 public:
  // One attempt.
  struct Observation {
    TestNumber test;
    WorkerId worker;
    v1::Outcome outcome;
    bool fresh = true;    // It was the first in its process.
    bool telling = true;  // For a failure: neither the test's past nor its manner explains it.
  };
  struct Probe {
    TestNumber test;
    WorkerId suspect;
    bool on_suspect;  // Or else anywhere but there.
  };
  struct Decision {
    std::vector<TestNumber> released;  // No longer held.
    std::vector<Probe> probes;         // Likewise, until they have run.
    std::optional<WorkerId> bad;
    // With that: all the tests that first failed on it, and those that showed it to be bad.
    std::vector<TestNumber> failed_there;
    std::vector<TestNumber> witnesses;
  };

  // For each worker that gets a slot. `kind` is equal for those that offer the same instructions.
  void AddWorker(WorkerId worker, std::string kind) { workers_[worker].kind = std::move(kind); }
  // For one that an earlier coordinator found out.
  void MarkBad(WorkerId worker) { cases_[worker].bad = true; }
  void Observe(const Observation& attempt);
  // For a test whose attempts are over. Returns whether its outcome must wait.
  bool Hold(TestNumber test, v1::Outcome outcome);
  // Call after each of the above. With `last`, nothing else is left to run, so no test stays held.
  Decision Decide(bool last);
  // Forgets what is held, for the caller to offer it again.
  void DropHeld();

  bool IsBad(WorkerId worker) const;
  // Whether the retries of that worker's failures should go before all else.
  bool Doubts(WorkerId worker) const;

 private:
  struct WorkerFacts {
    std::string kind;
    size_t passes = 0;
  };
  struct FirstFailure {
    WorkerId worker;
    bool telling;
    WorkerId passed_on = 0;  // Another one.
    bool confirmed = false;  // After that it failed on the first again, in a fresh process.
    bool probed_elsewhere = false;
    bool probed_there = false;
  };
  struct Case {
    size_t failed_tests = 0;  // Telling ones.
    size_t opinions = 0;      // Probes elsewhere.
    std::vector<TestNumber> witnesses;
    std::set<TestNumber> confirming;  // Witnesses that are out as probes on the worker.
    std::vector<TestNumber> held_failures;
    std::vector<TestNumber> held_witnesses;
    bool cleared = false;
    bool bad = false;
  };

  // `confirmed` is as in WorkerEvidence.
  WorkerFinding FindingOn(WorkerId worker, const Case& facts, size_t confirmed = 0) const;
  // Convicts the worker, or asks for the fresh failures that this still lacks.
  void Weigh(WorkerId worker, Case& facts, Decision& decision);
  void AskForOpinions(WorkerId worker, Case& facts, Decision& decision);

  absl::flat_hash_map<WorkerId, WorkerFacts> workers_;
  absl::flat_hash_map<TestNumber, FirstFailure> failures_;
  std::map<WorkerId, Case> cases_;
};

}  // namespace muster
