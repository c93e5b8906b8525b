#include "common/blobs/blob.h"

#include <openssl/evp.h>
#include <zstd.h>

#include <memory>

#include "absl/strings/escaping.h"
#include "common/base/status.h"

namespace muster {

std::string DigestOf(std::string_view bytes) {
  // Looking it up each time would cost more than hashing a small file.
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string digest(kDigestBytes, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             kSha256, nullptr);
  return digest;
}

v1::Blob Compress(const std::string& digest, std::string_view bytes) {
  static thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  v1::Blob blob;
  blob.set_digest(digest);
  std::string& out = *blob.mutable_compressed();
  out.resize(ZSTD_compressBound(bytes.size()));
  out.resize(ZSTD_compressCCtx(context.get(), out.data(), out.size(), bytes.data(), bytes.size(),
                               /*compressionLevel=*/1));
  return blob;
}

absl::StatusOr<std::string> Decompress(const v1::Blob& blob) {
  static thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  const std::string& in = blob.compressed();
  std::string bytes(std::min<size_t>(ZSTD_getFrameContentSize(in.data(), in.size()), kBlobBytes),
                    '\0');
  const size_t size =
      ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), in.data(), in.size());
  if (ZSTD_isError(size) == 0) bytes.resize(size);
  if (ZSTD_isError(size) == 0 && DigestOf(bytes) == blob.digest()) return bytes;
  return absl::DataLossError("the blob " +
                             absl::BytesToHexString(blob.digest().substr(0, kDigestBytes)) +
                             " does not match its digest");
}

absl::StatusOr<std::vector<std::string>> PutBytes(std::string_view bytes, Blobs& blobs) {
  std::vector<std::string> digests;
  for (size_t at = 0; at < bytes.size(); at += kBlobBytes) {
    const std::string_view piece = bytes.substr(at, kBlobBytes);
    RETURN_IF_ERROR(blobs.Put({Compress(digests.emplace_back(DigestOf(piece)), piece)}));
  }
  return digests;
}

absl::StatusOr<std::string> GetBytes(std::span<const std::string> digests, Blobs& blobs) {
  std::string bytes;
  while (!digests.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Blob> some, blobs.Get(digests));
    if (some.empty() || some.size() > digests.size()) return absl::DataLossError("a blob is lost");
    for (const v1::Blob& blob : some) {
      if (blob.digest() != digests[0]) return absl::DataLossError("a blob is lost");
      ASSIGN_OR_RETURN(const std::string piece, Decompress(blob));
      bytes += piece;
      digests = digests.subspan(1);
    }
  }
  return bytes;
}

}  // namespace muster
