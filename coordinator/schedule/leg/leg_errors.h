#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/triage/error_judge.h"

namespace muster {

// A leg's errors, in the order of its log, and what is to be made of them. Every runner of the leg
// may report the same one.
class LegErrors {
 public:
  // Returns whether it is a new one, which must be logged. A `replayed` one is from the log.
  bool Add(const v1::LegError& error, bool replayed);
  // For when the leg's history has come.
  void BeginJudging(ErrorJudge judge) { judge_.emplace(std::move(judge)); }
  bool judging() const { return judge_.has_value(); }

  bool has_own() const { return has_own_; }  // Of any kind but `fleet`.
  bool has_fleets() const { return has_fleets_; }
  // Whether one of its own is not excused, or cannot be judged yet.
  bool Blocks() const;
  // The files that could not be collected, and those of them whose errors are excused.
  const std::vector<std::string>& left_out() const { return left_out_; }
  std::vector<std::string> ExcusedPaths() const;

  // One for each of its own. None before BeginJudging.
  std::vector<ErrorJudge::Decision> Decide() const;
  void Remember(v1::Baseline& baseline) const;

 private:
  std::vector<ErrorSightings> errors_;
  std::map<std::string, size_t> places_;
  std::vector<std::string> left_out_;
  std::optional<ErrorJudge> judge_;
  bool has_own_ = false;
  bool has_fleets_ = false;
  bool dropped_own_ = false;
};

}  // namespace muster
