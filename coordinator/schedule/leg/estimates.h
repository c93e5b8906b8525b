#pragma once

#include <optional>
#include <vector>

#include "coordinator/schedule/actions.h"

namespace muster {

// How long one leg's tests should take: by their history or, lacking that, by what their group and
// their leg have taken so far.
class Estimates {
 public:
  // Tests are added in order, and groups are numbered from 0.
  void Add(uint32_t group, std::optional<double> history_seconds, bool whole = false);
  // `seconds` is absent if the test ended without running.
  void Finish(TestNumber test, std::optional<double> seconds);
  // A finished test is to run again.
  void Reopen(TestNumber test);

  uint32_t GroupOf(TestNumber test) const { return tests_[test].group; }
  // Whether its group must not be split between slots.
  bool StaysWhole(TestNumber test) const { return tests_[test].whole; }
  bool HasHistory(TestNumber test) const { return tests_[test].seconds > 0; }
  double Seconds(TestNumber test) const;
  // For a test of this group that has no history.
  double Guess(uint32_t group) const;

  // Of all unfinished tests together.
  double RemainingSeconds() const;
  // Whether that rests on any measurement.
  bool IsInformed() const { return leg_.count > 0 || unknown_left_ == 0; }

 private:
  struct Test {
    uint32_t group;
    float seconds;  // 0 without history.
    bool whole;
  };
  struct Observed {
    double seconds = 0;
    int count = 0;
  };
  double LegGuess() const;

  std::vector<Test> tests_;
  std::vector<Observed> groups_;
  Observed leg_;
  double known_seconds_left_ = 0;
  size_t unknown_left_ = 0;
};

}  // namespace muster
