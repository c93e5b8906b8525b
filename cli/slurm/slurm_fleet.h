#pragma once

#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/slurm/node_settings.h"
#include "cli/slurm/srun.h"
#include "client/connection.h"

namespace muster {

class Coordinator;

// A coordinator inside this process, and workers that srun starts, for one submission.
class SlurmFleet {
 public:
  // Asks Slurm for nothing yet. With `own_machine`, no policy applies.
  static absl::StatusOr<std::unique_ptr<SlurmFleet>> Start(const TargetOptions& options,
                                                           bool own_machine);
  // Ends its job.
  ~SlurmFleet();

  std::string target() const;
  const Credentials& credentials() const { return credentials_; }

  // Returns once the workers have joined, or fails if none has after `queue_seconds`. `directory`
  // is the run's.
  absl::Status StartWorkers(const Connection& connection, const std::string& directory,
                            double queue_seconds);
  // These two are for after that.
  size_t workers() const { return workers_; }
  bool shares_directory() const { return shares_directory_; }

 private:
  explicit SlurmFleet(TargetOptions options);
  absl::StatusOr<v1::ListWorkersResponse> AwaitWorkers(const Connection& connection,
                                                       double queue_seconds);

  const TargetOptions options_;
  Credentials credentials_;
  NodeSettings node_;
  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<Srun> srun_;
  size_t workers_ = 0;
  bool shares_directory_ = true;
};

}  // namespace muster
