#include "coordinator/schedule/leg/estimates.h"

#include <algorithm>

namespace muster {
namespace {

// No test is free, though GoogleTest reports most as 0 ms.
constexpr double kLeastSeconds = 1e-4;
// What is assumed of an unknown test, and how many observations that assumption weighs as.
constexpr double kPriorSeconds = 0.1;
constexpr double kPriorWeight = 5;

}  // namespace

void Estimates::Add(uint32_t group, std::optional<double> history_seconds, bool whole) {
  const float seconds = history_seconds ? std::max(*history_seconds, kLeastSeconds) : 0;
  tests_.push_back({group, seconds, whole});
  if (group >= groups_.size()) groups_.resize(group + 1);
  known_seconds_left_ += seconds;
  if (!history_seconds) ++unknown_left_;
}

void Estimates::Finish(TestNumber test, std::optional<double> seconds) {
  known_seconds_left_ -= tests_[test].seconds;
  if (!HasHistory(test)) --unknown_left_;
  if (!seconds) return;
  for (Observed* observed : {&leg_, &groups_[GroupOf(test)]}) {
    observed->seconds += std::max(*seconds, kLeastSeconds);
    ++observed->count;
  }
}

void Estimates::Reopen(TestNumber test) {
  known_seconds_left_ += tests_[test].seconds;
  if (!HasHistory(test)) ++unknown_left_;
}

double Estimates::LegGuess() const {
  return (leg_.seconds + kPriorSeconds * kPriorWeight) / (leg_.count + kPriorWeight);
}

double Estimates::Guess(uint32_t group) const {
  return (groups_[group].seconds + LegGuess()) / (groups_[group].count + 1);
}

double Estimates::Seconds(TestNumber test) const {
  return HasHistory(test) ? tests_[test].seconds : Guess(GroupOf(test));
}

double Estimates::RemainingSeconds() const {
  return std::max(known_seconds_left_, 0.0) + static_cast<double>(unknown_left_) * LegGuess();
}

}  // namespace muster
