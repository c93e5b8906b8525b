#include "common/blobs/blob_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "re2/re2.h"

namespace muster {
namespace {

// What the smallest file takes on disk.
constexpr uint64_t kBlockBytes = 4096;

// A file's time is when it was last used. Returns whether it exists.
bool Touch(const std::string& path) { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }

absl::Status CheckDigest(const std::string& digest) {
  return digest.size() == kDigestBytes ? absl::OkStatus() : Invalid("a digest must be 32 bytes");
}

struct File {
  double used;
  uint64_t bytes;
  std::string path;
};

std::vector<File> FilesIn(const std::string& folder) {
  std::vector<File> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    // The folder is the user's choice, and may hold more than blobs.
    static const LazyRE2 kBlob = {R"([0-9a-f]{62}(\..*)?)"};
    struct stat facts = {};
    if (!RE2::FullMatch(entry->path().filename().native(), *kBlob) ||
        stat(entry->path().c_str(), &facts) != 0) {
      continue;
    }
    const double used = static_cast<double>(facts.st_mtim.tv_sec) +
                        static_cast<double>(facts.st_mtim.tv_nsec) / 1e9;
    files.push_back({used, std::max<uint64_t>(facts.st_size, kBlockBytes), entry->path()});
  }
  return files;
}

}  // namespace

std::string BlobDirectory::PathOf(const std::string& digest) const {
  return path_ + "/" + absl::BytesToHexString(digest).insert(2, "/");
}

void BlobDirectory::Remove(const std::string& digest) const { unlink(PathOf(digest).c_str()); }

absl::StatusOr<std::vector<std::string>> BlobDirectory::FindMissing(
    std::span<const std::string> digests) {
  std::vector<std::string> missing;
  for (const std::string& digest : digests) {
    RETURN_IF_ERROR(CheckDigest(digest));
    if (!Touch(PathOf(digest))) missing.push_back(digest);
  }
  return missing;
}

absl::Status BlobDirectory::Put(const std::vector<v1::Blob>& blobs) {
  uint64_t added = 0;
  for (const v1::Blob& blob : blobs) {
    if (const auto bytes = Decompress(blob); !bytes.ok()) return Invalid(bytes.status().message());
    const std::string path = PathOf(blob.digest());
    const std::string partial =
        absl::StrCat(path, ".", syscall(SYS_gettid), ".", absl::GetCurrentTimeNanos());
    RETURN_IF_ERROR(MakeDirectories(path.substr(0, path.rfind('/'))));
    absl::Status status = WriteFile(partial, blob.compressed());
    if (status.ok() && rename(partial.c_str(), path.c_str()) != 0) {
      status = absl::ErrnoToStatus(errno, "cannot write " + path);
    }
    if (!status.ok()) {
      unlink(partial.c_str());
      return absl::InternalError(status.message());
    }
    added += std::max<uint64_t>(blob.compressed().size(), kBlockBytes);
  }
  Evict(added);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Blob>> BlobDirectory::Get(std::span<const std::string> digests) {
  std::vector<v1::Blob> blobs;
  for (size_t bytes = 0; blobs.size() < digests.size() && bytes < kBatchBytes;) {
    const std::string& digest = digests[blobs.size()];
    RETURN_IF_ERROR(CheckDigest(digest));
    const std::string path = PathOf(digest);
    absl::StatusOr<std::string> compressed = ReadFile(path, 2 * kBlobBytes);
    if (!compressed.ok() && !blobs.empty()) break;
    if (!compressed.ok()) {
      return absl::NotFoundError("a file is no longer stored: " + Message(compressed.status()));
    }
    Touch(path);
    bytes += compressed->size() + 2 * kDigestBytes;
    blobs.emplace_back().set_digest(digest);
    blobs.back().set_compressed(*std::move(compressed));
  }
  return blobs;
}

void BlobDirectory::Expire(double seconds) const {
  const double oldest = static_cast<double>(time(nullptr)) - seconds;
  for (const File& file : FilesIn(path_)) {
    if (file.used < oldest) unlink(file.path.c_str());
  }
}

void BlobDirectory::Evict(uint64_t added) {
  const std::lock_guard lock(mutex_);
  if (added < room_) {
    room_ -= added;
    return;
  }
  std::vector<File> files = FilesIn(path_);
  uint64_t total = 0;
  for (const File& file : files) total += file.bytes;
  std::ranges::sort(files, {}, &File::used);
  const uint64_t slack = limit_bytes_ / 10;
  const double newest = static_cast<double>(time(nullptr) + 1) - grace_seconds_;
  for (const File& file : files) {
    if (total <= limit_bytes_ - slack || file.used > newest) break;
    unlink(file.path.c_str());
    total -= file.bytes;
  }
  room_ = std::max(limit_bytes_ - std::min(total, limit_bytes_), slack);
}

}  // namespace muster
