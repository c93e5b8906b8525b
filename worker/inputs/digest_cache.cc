#include "worker/inputs/digest_cache.h"

#include <unistd.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/files.h"
#include "common/blobs/blob.h"
#include "common/blobs/frame.h"
#include "worker/process/account.h"

namespace muster {
namespace {

constexpr std::string_view kFirstLine = "muster digests 1\n";
constexpr size_t kMostKept = 200'000;
// Images that are built to be reproducible give all their files one time, before 2001.
constexpr int64_t kEarliestNanoseconds = 1'000'000'000'000'000'000;

std::array<char, kShortDigestBytes> ToArray(std::string_view bytes) {
  std::array<char, kShortDigestBytes> array;
  std::memcpy(array.data(), bytes.data(), array.size());
  return array;
}

}  // namespace

std::string ShortDigestOf(std::string_view bytes) {
  return DigestOf(bytes).substr(0, kShortDigestBytes);
}

void DigestCache::Load() {
  const FileIdentity worker(std::nullopt);
  const std::string bytes = DecompressFrame(ReadFile(file_, 1 << 30).value_or("")).value_or("");
  if (!bytes.starts_with(kFirstLine)) return;
  constexpr size_t kSize = kShortDigestBytes;
  for (std::string_view rest = std::string_view(bytes).substr(kFirstLine.size());
       rest.size() >= 3 * kSize; rest.remove_prefix(3 * kSize)) {
    entries_[ToArray(rest)] = {ToArray(rest.substr(kSize)), ToArray(rest.substr(2 * kSize))};
  }
}

std::optional<std::string> DigestCache::Get(
    const std::string& path, const Stamp& stamp,
    const std::function<std::optional<std::string>()>& compute) {
  const Digest key = ToArray(DigestOf(path));
  const Digest now = ToArray(DigestOf({reinterpret_cast<const char*>(&stamp), sizeof stamp}));
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(loaded_, true)) Load();
    if (const auto found = entries_.find(key);
        found != entries_.end() && found->second.stamp == now) {
      found->second.used = true;
      return std::string(found->second.content.data(), kShortDigestBytes);
    }
  }
  const bool settled = stamp.IsSettled();
  std::optional<std::string> digest = compute();
  if (digest && settled && Stamp::Of(path) == stamp) {
    const std::lock_guard lock(mutex_);
    entries_[key] = {now, ToArray(*digest), /*used=*/true, stamp.changed > kEarliestNanoseconds};
    changed_ = true;
  }
  return digest;
}

void DigestCache::Save() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(changed_, false)) return;
  const bool crowded = entries_.size() > kMostKept;
  std::string bytes(kFirstLine);
  absl::erase_if(entries_, [&](const auto& entry) { return crowded && !entry.second.used; });
  for (auto& [key, entry] : entries_) {
    if (!entry.lasts) continue;
    for (const Digest& part : {key, entry.stamp, entry.content}) {
      bytes.append(part.data(), part.size());
    }
    entry.used &= !crowded;
  }
  const FileIdentity worker(std::nullopt);
  const std::string draft = absl::StrCat(file_, ".", getpid(), ".", absl::GetCurrentTimeNanos());
  if (!WriteFile(draft, CompressFrame(bytes, 1)).ok() ||
      rename(draft.c_str(), file_.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

}  // namespace muster
