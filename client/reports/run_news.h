#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "client/rerun_command.h"
#include "client/run_record.h"

namespace muster {

// The data of a run's page, in instalments. Each is written once, however many pages read it.
class RunNews {
 public:
  using Place = std::pair<uint32_t, uint32_t>;  // A leg's index, and a test's in that leg.

  RunNews(const v1::RunSpec& spec, RerunCommand rerun);

  // `record` has the log up to `position`, and only those tests have changed since the last call.
  void Add(const RunRecord& record, std::span<const Place> changed, uint64_t position);
  // What is running, by leg, so many seconds into the run.
  void SetRunning(const std::vector<std::vector<v1::Leg::Overdue>>& running, double seconds);

  // All that a page lacks if it has the log up to that position, as from AsPageData. A test may
  // appear again that the page already has.
  absl::Cord After(uint64_t position) const;
  size_t bytes() const { return bytes_; }

 private:
  const bool fail_on_flaky_;
  const bool fail_on_missing_;
  const uint32_t jobs_;
  const RerunCommand rerun_;

  size_t spare_bytes_ = 4 << 20;  // For the output of tests that passed.
  size_t bytes_ = 0;
  uint64_t position_ = 0;
  absl::Cord run_;
  absl::Cord running_;
  std::map<uint64_t, absl::Cord> instalments_;  // Lists of tests, by the position that they reach.
};

}  // namespace muster
