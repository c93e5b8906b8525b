#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <string>

#include "absl/time/clock.h"

namespace muster {

// Differs after any change to a path, if the clock has ticked since the one before. No process can
// set the time of change that it holds.
struct Stamp {
  // A link is not followed.
  static Stamp Of(const std::string& path) {
    struct stat facts = {};
    if (lstat(path.c_str(), &facts) != 0) return {.error = errno == ENOTDIR ? ENOENT : errno};
    const auto nanoseconds = [](timespec time) {
      return time.tv_sec * 1'000'000'000 + time.tv_nsec;
    };
    return {0,
            facts.st_mode,
            facts.st_nlink,
            facts.st_dev,
            facts.st_ino,
            facts.st_size,
            nanoseconds(facts.st_mtim),
            nanoseconds(facts.st_ctim)};
  }

  bool operator==(const Stamp&) const = default;
  bool absent() const { return error == ENOENT; }
  // Whether any further change will show, however coarse its file system's clock is.
  bool IsSettled() const { return absl::GetCurrentTimeNanos() - changed > 2'000'000'000; }

  int32_t error = 0;
  uint32_t mode = 0;
  uint64_t links = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;
};

}  // namespace muster
