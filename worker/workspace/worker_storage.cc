#include "worker/workspace/worker_storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/status.h"
#include "common/blobs/remote_blobs.h"

namespace muster {
namespace {

// The blobs get the fifth that is left.
TrustZone ZoneOf(const WorkerStorage::Options& options, const std::string& level,
                 const std::optional<Account>& account) {
  return {options.scratch + "/" + level,
          {std::filesystem::absolute(options.state_dir) / "shelves" / level,
           options.cache_bytes / 5 * 2},
          account,
          options.check_host};
}

absl::Status Hand(const std::string& folder, const Account& account) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  if (chown(folder.c_str(), account.user, account.group) != 0 || chmod(folder.c_str(), 0700) != 0) {
    return absl::ErrnoToStatus(errno, "cannot give " + folder + " to " + account.name);
  }
  const FileIdentity identity(account);
  if (Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)).valid()) return absl::OkStatus();
  return Invalid(account.name, " cannot reach ", folder,
                 "; give a --state-dir such as /var/lib/muster");
}

}  // namespace

absl::Status WorkerStorage::Prepare(const Options& options) {
  if (!options.account) return absl::OkStatus();
  const std::string blobs = options.state_dir + "/worker-blobs";
  RETURN_IF_ERROR(MakeDirectories(blobs));
  chmod(blobs.c_str(), 0700);
  chmod(options.scratch.c_str(), 0711);
  for (const auto& [level, account] : {std::pair("other", *options.account),
                                       {"main", options.main_account.value_or(*options.account)}}) {
    RETURN_IF_ERROR(Hand(options.scratch + "/" + level, account));
    RETURN_IF_ERROR(Hand(options.state_dir + "/shelves/" + level, account));
  }
  return absl::OkStatus();
}

WorkerStorage::WorkerStorage(const Options& options)
    : credentials_(options.credentials),
      main_(ZoneOf(options, "main", options.main_account ? options.main_account : options.account)),
      other_(ZoneOf(options, "other", options.account)),
      blobs_(options.state_dir + "/worker-blobs", options.cache_bytes / 5, /*grace_seconds=*/0),
      digests_(options.state_dir + "/digests") {}

std::shared_ptr<Workspace> WorkerStorage::WorkspaceOf(
    const v1::Lease& lease, const std::vector<std::string>& coordinators) {
  const std::string submission =
      absl::StrCat(lease.submitted().seconds(), ".", lease.submitted().nanos(), " ", lease.main(),
                   " ", lease.snapshot());
  const std::pair key(lease.run(), lease.leg());
  if (const auto known = workspaces_.find(key); known != workspaces_.end()) {
    if (known->second.submission == submission) return known->second.workspace;
    Forget(lease.run(), lease.leg());
  }
  // A slot waits for a leader for as long as it is open.
  const auto open_blobs = [this, coordinators](const Cancelled& give_up) {
    return std::make_unique<CachedBlobs>(
        OpenRemoteBlobs(coordinators, credentials_, [give_up](double) { return give_up(); }),
        blobs_, tallies_.blobs);
  };
  auto workspace = std::make_shared<Workspace>(lease.main() ? main_ : other_, open_blobs,
                                               tallies_.environments, digests_);
  workspaces_[key] = {submission, workspace};
  return workspace;
}

std::vector<std::pair<std::string, uint32_t>> WorkerStorage::Legs() const {
  std::vector<std::pair<std::string, uint32_t>> legs;
  legs.reserve(workspaces_.size());
  for (const auto& [leg, entry] : workspaces_) legs.push_back(leg);
  return legs;
}

void WorkerStorage::Forget(const std::string& run, uint32_t leg) {
  std::erase_if(removals_, [](const auto& removal) {
    return removal.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  auto entry = workspaces_.extract({run, leg});
  if (!entry) return;
  removals_.push_back(
      std::async(std::launch::async, [workspace = std::move(entry.mapped().workspace)]() mutable {
        const TrustZone& zone = workspace->zone();
        const FileIdentity identity(zone.account);
        const bool used_cache = workspace->uses_cache();
        workspace.reset();
        if (used_cache) zone.cache.Evict();
      }));
}

}  // namespace muster
