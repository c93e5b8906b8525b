#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"

namespace muster {

// Fails if something outside is ending the worker's processes, tests included. May be null.
using HostCheck = std::function<absl::Status()>;

// What a leg's slots on one worker know of that worker's own faults. Any of them may call it.
class LegHealth {
 public:
  LegHealth(std::string scratch, HostCheck check_host)
      : scratch_(std::move(scratch)), check_host_(std::move(check_host)) {}

  // Checks the host and the scratch disk. A full disk is remembered, since the slot that finds it
  // frees some room as it closes, while the others' tests are still failing.
  absl::Status Check();
  // Returns false if the test has been lost here before. One fault costs it one `lost` attempt,
  // however many slots it passes through.
  bool CountLoss(uint32_t test);
  // For when the leg comes back to this worker.
  void Reset();

 private:
  const std::string scratch_;
  const HostCheck check_host_;
  std::mutex mutex_;  // Guards all below.
  absl::Status disk_;
  std::set<uint32_t> lost_;
};

}  // namespace muster
