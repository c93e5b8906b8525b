#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "common/blobs/tree.h"
#include "worker/process/supervisor.h"
#include "worker/reuse/leg_records.h"
#include "worker/runners/mailbox.h"
#include "worker/runners/pytest/shared_parent.h"
#include "worker/workspace/cache_tally.h"
#include "worker/workspace/cached_blobs.h"
#include "worker/workspace/directory_cache.h"
#include "worker/workspace/leg_health.h"

namespace muster {

// Where one level of trust keeps its files on a worker, and whom it runs as.
struct TrustZone {
  std::string scratch;
  DirectoryCache cache;
  std::optional<Account> account;
  HostCheck check_host;
};

// What one leg's slots on a worker share: its files, its environment and its build. They are made
// once, by whichever slot comes first. Its slots' threads call it as the account of its zone.
class Workspace {
 public:
  using OpenBlobs = std::function<std::unique_ptr<CachedBlobs>(const Cancelled&)>;

  Workspace(const TrustZone& zone, OpenBlobs open_blobs, CacheTally& environments,
            DigestCache& digests)
      : zone_(zone),
        open_blobs_(std::move(open_blobs)),
        environments_(environments),
        digests_(digests),
        health_(zone.scratch, zone.check_host) {}
  ~Workspace();

  const TrustZone& zone() const { return zone_; }
  const OpenBlobs& open_blobs() const { return open_blobs_; }
  LegHealth& health() { return health_; }

  // Points `command` into the workspace. A failure is the same for every slot; where it is that of
  // a script, the status has the script's output as its payload kLog.
  absl::Status Enter(const v1::Lease& lease, const Mailbox& mailbox, Command& command);
  // After Enter. The last slot to leave sends the artifacts, or returns why it could not. They do
  // not wait for a controller, which sends them again with what it has added.
  absl::Status Leave(const v1::Lease& lease, const Mailbox& mailbox);
  static constexpr char kLog[] = "log";

  // These are for after Enter.
  const std::string& shared_scratch() const { return folder_; }
  bool uses_cache() const { return !caches_.path.empty(); }
  // The worker's copy of the lease's root; empty if that is used in place.
  const std::string& root() const { return root_; }
  // With that copy's path in place of the client's.
  std::string Relocated(const std::string& text, const v1::Lease& lease) const;
  // With Suite.reuse. `command` is as Enter has left it.
  LegRecords& Records(const v1::Lease& lease, const Command& command);
  // It lasts for as long as a slot holds it.
  std::shared_ptr<SharedParent> Parent(const v1::Lease& lease);

 private:
  absl::Status Make(const v1::Lease& lease, const Mailbox& mailbox, Command command);
  absl::Status Unpack(const v1::Lease& lease, const Mailbox& mailbox);
  absl::Status SendArtifacts(const v1::Lease& lease, const Mailbox& mailbox) const;
  void Point(const v1::Lease& lease, Command& command) const;

  const TrustZone& zone_;
  const OpenBlobs open_blobs_;
  CacheTally& environments_;
  DigestCache& digests_;
  LegHealth health_;
  std::once_flag has_records_;
  std::optional<LegRecords> records_;
  std::timed_mutex mutex_;  // Guards all below. Only the last two change once it is made.
  std::optional<absl::Status> made_;
  std::string folder_;
  std::string root_;
  std::string directory_;
  std::string library_path_;
  DirectoryCache::Held environment_;
  DirectoryCache::Held caches_;
  int present_ = 0;
  std::weak_ptr<SharedParent> parent_;
};

}  // namespace muster
