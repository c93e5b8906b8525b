#pragma once

#include <cmath>
#include <memory>

#include "cli/commands.h"
#include "cli/embedded.h"
#include "cli/slurm/slurm_fleet.h"
#include "client/connection.h"

namespace muster {

// Whether a GPU could serve any of its legs.
bool WantsGpus(const v1::RunSpec& spec);

// The coordinator that takes a submission: the one that was named, or an embedded one.
struct CoordinatorTarget {
  static absl::StatusOr<CoordinatorTarget> Open(const TargetOptions& options,
                                                const v1::RunSpec& spec);
  static absl::StatusOr<CoordinatorTarget> OpenToRepeat(const TargetOptions& options);
  // Unless `patient`, its calls do not wait for a coordinator to lead.
  static absl::StatusOr<CoordinatorTarget> OpenToRead(const TargetOptions& options,
                                                      bool patient = false);

  // Call it once the submission is known to be sound. Only Slurm's workers are not there already.
  absl::Status StartWorkers(const v1::RunSpec& spec, double queue_seconds = INFINITY) const;
  bool is_remote() const { return embedded == nullptr && slurm == nullptr; }

  std::unique_ptr<EmbeddedFleet> embedded;  // If the workers are in this process too.
  std::unique_ptr<SlurmFleet> slurm;
  Connection connection;
};

}  // namespace muster
