#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "cli/commands.h"
#include "cli/locked_scratch.h"

namespace muster {

class Coordinator;
class Worker;

// A coordinator and workers inside this process, on a private socket, for one submission.
class EmbeddedFleet {
 public:
  struct Purpose {
    bool runs_tests = false;  // Or it only reads the state directory.
    bool wants_gpus = false;
    bool own_machine = false;  // No policy applies.
  };

  // Returns once every worker has joined. No thread may have been started before.
  static absl::StatusOr<std::unique_ptr<EmbeddedFleet>> Start(const TargetOptions& options,
                                                              const Purpose& purpose);
  // Ends all its processes.
  ~EmbeddedFleet();

  const std::string& target() const { return target_; }

 private:
  explicit EmbeddedFleet(LockedScratch scratch);

  const LockedScratch scratch_;
  const std::string target_;
  std::unique_ptr<Coordinator> coordinator_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::thread> threads_;
};

}  // namespace muster
