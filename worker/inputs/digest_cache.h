#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "worker/inputs/stamp.h"

namespace muster {

// Records hold so much of a SHA-256.
inline constexpr size_t kShortDigestBytes = 16;
std::string ShortDigestOf(std::string_view bytes);

// Remembers the digests of files by their stamps, in a file that only the worker can write. Any
// thread may call it.
class DigestCache {
 public:
  explicit DigestCache(std::string file) : file_(std::move(file)) {}

  // Calls `compute`, unless it knows that file. Nothing stands for a file that cannot be read.
  std::optional<std::string> Get(const std::string& path, const Stamp& stamp,
                                 const std::function<std::optional<std::string>()>& compute);
  // If that fails, files are only read again.
  void Save();

 private:
  using Digest = std::array<char, kShortDigestBytes>;
  struct Entry {
    Digest stamp;
    Digest content;
    bool used = false;
    bool lasts = true;  // Beyond this process.
  };
  void Load();

  const std::string file_;
  std::mutex mutex_;                            // Guards all below.
  absl::flat_hash_map<Digest, Entry> entries_;  // By the digest of the path.
  bool loaded_ = false;
  bool changed_ = false;
};

}  // namespace muster
