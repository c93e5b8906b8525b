#include "cli/locked_scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "cli/state_directory.h"
#include "common/base/status.h"
#include "common/net/address.h"
#include "worker/workspace/directory_cache.h"

namespace muster {
namespace {

// A folder without this file is not ours to remove, or has yet to be locked. It names the host.
constexpr char kMark[] = "muster.locked";

Descriptor OpenFolder(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool IsAbandoned(const Descriptor& folder) {
  struct stat facts = {};
  return fstat(folder.get(), &facts) == 0 && facts.st_uid == geteuid() &&
         faccessat(folder.get(), kMark, F_OK, 0) == 0 &&
         flock(folder.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace

absl::StatusOr<LockedScratch> LockedScratch::CreateTemporary() { return Create(TemporaryFolder()); }

absl::StatusOr<LockedScratch> LockedScratch::Create(const std::string& parent) {
  std::error_code ignored;
  const bool shared = IsOnSharedFileSystem(parent);
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().native().starts_with("muster-")) continue;
    // The lock of another host's process may not show here.
    if (shared && ReadFile(entry.path() / kMark, 256).value_or("") != HostName()) continue;
    if (IsAbandoned(OpenFolder(entry.path()))) RemoveTree(entry.path());
  }
  ASSIGN_OR_RETURN(ScratchDirectory folder, ScratchDirectory::Create(parent));
  Descriptor descriptor = OpenFolder(folder.path());
  if (flock(descriptor.get(), LOCK_EX) == 0) {
    RETURN_IF_ERROR(WriteFile(folder.path() + "/" + kMark, HostName()));
  }
  return LockedScratch{std::move(descriptor), std::move(folder)};
}

}  // namespace muster
