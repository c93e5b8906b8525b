#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace muster {

// Notices which files under a folder are written, and which folders are made, while it watches.
// With no folder it notices nothing.
class WrittenFiles {
 public:
  explicit WrittenFiles(std::string root) : root_(std::move(root)) {}

  void Watch() { before_ = Survey(); }
  // Adds to `paths` what has been written since Watch.
  void Gather();
  // Relative to the folder.
  std::set<std::string>& paths() { return paths_; }

 private:
  // A file's inode, size and time of change.
  using Stamps = absl::flat_hash_map<std::string, std::tuple<uint64_t, int64_t, int64_t, int64_t>>;
  Stamps Survey() const;

  const std::string root_;
  Stamps before_;
  std::set<std::string> paths_;
};

}  // namespace muster
