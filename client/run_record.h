#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/model/legs.h"
#include "muster/v1/run.pb.h"

namespace muster {

// All that is known of a run, folded from its log. Every report is written from this.
class RunRecord {
 public:
  struct Test {
    std::string id;
    v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
    v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
    std::string reason;  // Why it ended without running.

    v1::Evidence evidence;
    std::string cause;
    bool excused = false;
    bool xpassed = false;
    // As in RunEvent.Result.
    std::shared_ptr<const v1::Reused> reused;
    std::string why;

    const std::vector<v1::Attempt>& attempts() const;
    void Add(v1::Attempt attempt);
    // The last attempt with the test's own outcome, or the one that was reused; or else null.
    const v1::Attempt* Deciding() const;
    // Null if none failed.
    const v1::Attempt* LastFailure() const;
    // Of the attempts that came to a result.
    struct Rate {
      size_t failures = 0;
      size_t runs = 0;
    };
    Rate FailureRate() const;
    // The deciding attempt's message, or else the reason.
    const std::string& Message() const;

   private:
    // A lone pass stays encoded until it is asked for, at a fifth of the size.
    mutable std::string packed_;
    mutable std::vector<v1::Attempt> attempts_;
  };
  struct Leg {
    v1::Leg summary;
    std::vector<Test> tests;
    std::vector<v1::LegError> errors;
    std::vector<std::string> warnings;
    v1::RunEvent::Missing missing;
    std::optional<v1::SessionEnd> session;
    std::map<std::string, std::string> artifacts;  // The digest of each worker's tree.
    v1::Counts counts;                             // Of `tests`, so ahead of the summary's.
    uint32_t most_slots = 0;                       // That it is known to have held at once.
  };

  // `run` is the answer to the submission, or a plan.
  explicit RunRecord(const v1::Run& run);

  // Refuses an event that does not fit what came before.
  absl::Status Apply(v1::RunEvent event);
  // Forgets all events, for a log that begins with `run`. Refuses one of another run.
  absl::Status Restart(const v1::Run& run);
  // Ends a run whose log cannot be followed to its end. `status` is cancelled or incomplete.
  void Abandon(v1::Status status, const std::string& reason, double wall_seconds);

  // As in RunSpec, which is not in the log.
  uint32_t repeat() const { return repeat_; }
  void set_repeat(uint32_t repeat) { repeat_ = repeat; }

  // Without its legs.
  const v1::Run& run() const { return run_; }
  const std::vector<Leg>& legs() const { return legs_; }
  // By its name, or by its selector if only one has that.
  absl::StatusOr<const Leg*> FindLeg(const std::string& name) const;
  bool over() const;
  // Whether a failure blocks, or a leg has an error that is not the fleet's.
  bool HasFailure() const;
  // What runners said of command lines that they refused, without repeats.
  std::vector<std::string> UsageErrors() const;

 private:
  absl::Status CheckIsSame(const v1::Run& run) const;
  void SetRun(v1::Run run);

  v1::Run run_;
  std::vector<Leg> legs_;
  uint32_t repeat_ = 0;
};

}  // namespace muster
