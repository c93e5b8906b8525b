#pragma once

#include <functional>
#include <string>

#include "common/base/files.h"

namespace muster {

// Folders that last between runs: environments and compile caches. Workers may share one. Past its
// limit it evicts the least lately used of those that nobody holds.
class DirectoryCache {
 public:
  struct Held {
    std::string path;
    Descriptor lock;
  };
  using Fill = std::function<absl::Status(const std::string& folder)>;

  DirectoryCache(std::string path, uint64_t limit_bytes)
      : path_(std::move(path)), limit_bytes_(limit_bytes) {}

  // The folder for that key, which `fill` makes in place unless one is young enough. An older one
  // stays for those who hold it. Only one caller fills at a time.
  absl::StatusOr<Held> Take(const std::string& key, double max_age_seconds, const Fill& fill,
                            const std::function<bool()>& give_up) const;

  void Evict() const;
  // It leaves other files there alone.
  const std::string& path() const { return path_; }

 private:
  const std::string path_;
  const uint64_t limit_bytes_;
};

// Also what is read-only, as some package managers leave their files.
void RemoveTree(const std::string& path);

}  // namespace muster
