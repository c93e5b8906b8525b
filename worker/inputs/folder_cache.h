#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "worker/inputs/stamp.h"

namespace muster {

// Remembers folders' names by their stamps. Python searches one folder of many test files for many
// modules, in each of those files' processes. Any thread may call it.
class FolderCache {
 public:
  // Nothing for a folder that cannot be listed.
  std::vector<std::string> NamesStartingWith(const std::string& folder, const std::string& start);

 private:
  struct Entry {
    Stamp stamp;  // Empty if the folder may have changed since with no new stamp.
    std::set<std::string> names;
  };

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> folders_;  // Guarded by mutex_.
};

}  // namespace muster
