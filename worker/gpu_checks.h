#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "muster/v1/worker_service.pb.h"
#include "worker/process/account.h"

namespace muster {

// Checks a worker's GPUs: before they serve, after a fault, and again while they are in quarantine.
class GpuChecks {
 public:
  struct Options {
    // For the shell. Empty for the quick kernel checks, and "none" for no check.
    std::string command = "none";
    double again_seconds = 300;
    std::string worker;              // For the log.
    std::optional<Account> account;  // Who runs the tests, and so the checks.
  };
  using Reporter = std::function<void(v1::Report)>;

  // Sets each GPU's `quarantine` or `unchecked`, and notes the latter as a problem too.
  static void CheckAll(const Options& options, v1::Inventory& inventory);

  GpuChecks(Options options, const v1::Inventory& inventory, Reporter reporter);

  bool enabled() const { return options_.command != "none"; }
  // Returns why it is in quarantine, which has been reported; empty if it is healthy. Any thread
  // may call it.
  std::string Check(uint32_t gpu, const std::function<bool()>& give_up);

 private:
  void CheckAgain(const std::stop_token& stop);

  const Options options_;
  const v1::Inventory inventory_;
  const Reporter reporter_;
  std::mutex mutex_;
  std::set<uint32_t> quarantined_;  // Guarded by mutex_.
  std::jthread thread_;
};

}  // namespace muster
