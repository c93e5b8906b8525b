#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "coordinator/history.h"
#include "coordinator/triage/signature.h"

namespace muster {

// What a test's attempts have come to, before any verdict.
struct Ending {
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  uint32_t failures = 0;  // Attempts that failed through its own fault.
  Fingerprint fingerprint;
  std::vector<uint32_t> rules;  // Those that cover it; the first one acts.

  // The texts of its failures, with those of its checks. Only kept if main has one to compare.
  std::vector<std::string> texts;
  // For a test that failed after others, and then passed in a fresh process.
  enum class Pollution : uint8_t {
    kNone,
    kDue,        // It has yet to run after the same tests again.
    kConfirmed,  // It failed again then.
    kUnchecked,  // That could not be done.
  } pollution = Pollution::kNone;

  void AddFailure(Fingerprint latest);
};

// These two are also for a leg's errors.
v1::Evidence EvidenceOf(const v1::Rule& rule);
// Names the baseline in `evidence`, and returns its place, such as " on main, in r-4". If there is
// none, it says so there.
std::optional<std::string> BeginComparison(const v1::RunSpec& spec, const LegHistory& history,
                                           v1::Evidence& evidence);

// Gives the tests of one leg their verdicts, from what is known of their past.
class Judge {
 public:
  Judge(const v1::RunSpec& spec, LegHistory history);
  Judge(const Judge&) = delete;

  const TestHistory* HistoryOf(const std::string& id) const;
  // A test that has been flaky lately gets these, whatever its suite allows.
  uint32_t RetriesEarned(const std::string& id) const;

  // Sets the verdict, the evidence, the cause and whether it is excused. `result` has the test's
  // id.
  void Decide(v1::Outcome outcome, const Ending& ending, v1::RunEvent::Result& result) const;

  // The text of its failure on main, if that is known; otherwise null.
  const std::string* TextOnMain(const std::string& id) const;
  // Whether it is flaky, or has failed last time or on main.
  bool MayWellFail(const std::string& id) const;
  // How it ended when it last ran on main. That is OUTCOME_NOT_RUN if main has it and never ran it,
  // and OUTCOME_UNSPECIFIED if main lacks it.
  v1::Outcome LastOnMain(const std::string& id) const;
  // Whether it has an outcome of its own in main's baseline.
  bool RanOnMain(const std::string& id) const;
  // Main's tests that are not among `listed`.
  std::vector<std::string> Absent(const absl::flat_hash_set<absl::string_view>& listed) const;
  const LegHistory& history() const { return history_; }
  // The test as later runs should know it, if this is a run of main.
  v1::Baseline::Test Remember(const std::string& id, v1::Outcome outcome,
                              const Ending& ending) const;

 private:
  const v1::Baseline::Test* OnMain(const std::string& id) const;
  bool FailsAsOnMain(const std::string& id, const Ending& ending) const;
  bool FailedAtThisCommit(const std::string& id) const;
  // In main's baseline, if this is a push to main that is run again; otherwise null.
  const v1::Baseline::Test* FailureAtThisCommit(const std::string& id) const;
  void DecideFailure(const Ending& ending, v1::RunEvent::Result& result) const;
  void AddRange(v1::RunEvent::Result& result) const;

  const v1::RunSpec& spec_;
  const LegHistory history_;
  absl::flat_hash_map<absl::string_view, const v1::Baseline::Test*> on_main_;
};

}  // namespace muster
