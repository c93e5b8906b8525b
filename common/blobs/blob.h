#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/blob_service.pb.h"

namespace muster {

inline constexpr size_t kBlobBytes = 1 << 20;
inline constexpr size_t kDigestBytes = 32;
// Of the blobs in one message, well below gRPC's limit.
inline constexpr size_t kBatchBytes = 2 << 20;

std::string DigestOf(std::string_view bytes);
v1::Blob Compress(const std::string& digest, std::string_view bytes);
// DataLoss unless the bytes match the digest.
absl::StatusOr<std::string> Decompress(const v1::Blob& blob);

// The calls of BlobService. Any thread may make them.
class Blobs {
 public:
  virtual ~Blobs() = default;
  virtual absl::StatusOr<std::vector<std::string>> FindMissing(
      std::span<const std::string> digests) = 0;
  virtual absl::Status Put(const std::vector<v1::Blob>& blobs) = 0;
  virtual absl::StatusOr<std::vector<v1::Blob>> Get(std::span<const std::string> digests) = 0;
};

// Stores bytes of any length, and gives the digests of their blobs in order.
absl::StatusOr<std::vector<std::string>> PutBytes(std::string_view bytes, Blobs& blobs);
absl::StatusOr<std::string> GetBytes(std::span<const std::string> digests, Blobs& blobs);

}  // namespace muster
