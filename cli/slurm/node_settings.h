#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

// What the client of `run --slurm` and its workers tell each other, beyond the usual protocol.
namespace muster {

// The worker's hidden option which says that its settings are on standard input.
inline constexpr char kOfSlurmRun[] = "--of-slurm-run";

// Labels of each worker: how many workers srun has started, and "yes" if it sees the directory.
inline constexpr char kWorkersLabel[] = "slurm-workers";
inline constexpr char kSeesDirectoryLabel[] = "slurm-sees-directory";

struct NodeSettings {
  std::string ToLine() const;
  // Reads no further than the line's end.
  static absl::StatusOr<NodeSettings> Read(int descriptor);

  std::string token;
  std::string certificate;
  // The run's. A folder that a node shares has the same inode there, unlike a copy of it.
  std::string directory;
  uint64_t inode = 0;
};

// 0 if there is no such file.
uint64_t InodeOf(const std::string& path);

}  // namespace muster
