#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/history.h"
#include "coordinator/triage/rule_book.h"

namespace muster {

// An error outside any test, as all the runners that reported it did.
struct ErrorSightings {
  // The first is the one in the log. The others have the same message or file, and other output.
  std::vector<v1::LegError> all;
  bool complete = true;  // None has been dropped or forgotten.
};

// Gives the errors of one leg their verdicts, as the Judge does its tests.
class ErrorJudge {
 public:
  struct Decision {
    v1::RunEvent::ErrorVerdict verdict;
    std::optional<uint32_t> rule;
  };

  // It keeps only the errors of `history`'s baseline.
  ErrorJudge(const v1::RunSpec& spec, v1::RunnerKind runner, RuleBook rules,
             const LegHistory& history);

  // For an error of any kind but `fleet`.
  Decision Decide(const ErrorSightings& error) const;
  // Adds the error as later runs should know it, if this is a run of main.
  void Remember(const ErrorSightings& error, v1::Baseline& baseline) const;

 private:
  v1::Baseline::Error Describe(const v1::LegError& error) const;
  std::optional<uint32_t> RuleFor(const v1::LegError& error) const;

  const v1::RunSpec& spec_;
  const v1::RunnerKind runner_;
  const RuleBook rules_;
  LegHistory history_;
};

// Whether a test with that id would have come from the file or folder that could not be collected.
bool IsHiddenBy(const std::string& path, const std::string& id);

}  // namespace muster
