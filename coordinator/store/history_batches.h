#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "muster/v1/run.pb.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// What history keeps of a test's last event.
struct HistoryEntry {
  std::string test;
  double seconds = 0;
  v1::Outcome outcome = v1::OUTCOME_PASSED;
  // Only an attempt that failed leaves a cause, even where a rule expected it.
  bool has_cause = false;
  uint32_t leg = 0;
  // As in the event.
  bool polluted = false;
  bool needs_whole_gpu = false;
  uint64_t gpu_memory_bytes = 0;
};

// Says when each of one run's results enters the history. A fleet's slots all work on different
// files, so results as they come would each rewrite a page of their own. A clean one therefore
// waits for its neighbours in the list, which share its page; every test ends, so none waits for
// ever.
//
// What waits follows from the log alone, so a successor that is given the same events has the same.
class HistoryBatches {
 public:
  static constexpr uint32_t kTests = 64;

  // Appends those that have become due.
  void Add(const v1::RunEvent& event, std::vector<HistoryEntry>& due);

 private:
  struct Batch {
    uint32_t ended = 0;
    std::vector<HistoryEntry> waiting;
  };

  absl::flat_hash_map<uint32_t, uint32_t> listed_;                     // By leg.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Batch> batches_;  // By leg and place.
};

}  // namespace muster
