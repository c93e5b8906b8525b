#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/schedule/actions.h"

namespace muster {

// Finds out whether one leg's failures are a worker's fault. A worker is guilty once several tests
// that failed on it have passed elsewhere.
//
// An outcome is final, so it is held back while it may yet turn out to be the worker's: a pass
// elsewhere, and any failure on a worker that has passed nothing. Where such failures have no retry
// left, a few get a second opinion.
class Inquiry {
 public:
  struct Ruling {
    std::vector<TestNumber> released;       // No longer held.
    std::vector<TestNumber> ask_elsewhere;  // Likewise, but they must run once more.
    std::optional<WorkerId> guilty;
    // With that: how many failures of each test were the worker's, and which tests showed it.
    std::map<TestNumber, uint32_t> refunds;
    std::vector<TestNumber> witnesses;
  };

  // For each worker that gets a slot. With only one, there is no elsewhere.
  void Add(WorkerId worker) { passes_.try_emplace(worker); }
  void Convict(WorkerId worker) { cases_[worker].guilty = true; }
  // A failure is `telling` unless the test's past explains it.
  void Observe(TestNumber test, WorkerId worker, v1::Outcome outcome, bool telling);
  // For a test whose attempts are over. Returns whether its outcome must wait.
  bool Hold(TestNumber test, v1::Outcome outcome);
  // Call after each of the above. With `last`, nothing else is left to run, and all is released.
  Ruling Review(bool last);
  // Forgets what is held, for the caller to offer it again.
  void DropHeld();

  size_t held() const { return held_; }
  bool IsGuilty(WorkerId worker) const;
  // Whether the retries of that worker's failures should go before all else.
  bool Doubts(WorkerId worker) const;

 private:
  struct Accuser {
    WorkerId worker;
    bool telling;
    uint32_t failures = 0;  // On that worker.
  };
  struct Case {
    size_t accusers = 0;  // Telling ones.
    size_t asked = 0;
    std::vector<TestNumber> witnesses;
    std::deque<TestNumber> held_failures;
    std::deque<TestNumber> held_passes;
    bool cleared = false;  // One of its failures was a failure elsewhere too.
    bool guilty = false;
  };

  void Release(std::deque<TestNumber>& tests, size_t count, std::vector<TestNumber>& to);

  absl::flat_hash_map<WorkerId, size_t> passes_;
  absl::flat_hash_map<TestNumber, Accuser> accusers_;
  std::map<WorkerId, Case> cases_;
  size_t held_ = 0;
};

}  // namespace muster
