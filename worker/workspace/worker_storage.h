#pragma once

#include <future>
#include <map>
#include <memory>

#include "common/net/credentials.h"
#include "worker/workspace/workspace.h"

namespace muster {

// All that a worker keeps on disk. Only the thread that reads orders calls it.
class WorkerStorage {
 public:
  struct Options {
    std::string scratch;    // Goes with the worker.
    std::string state_dir;  // Stays.
    uint64_t cache_bytes = uint64_t{100} << 30;
    std::optional<Account> account;
    std::optional<Account> main_account;
    Credentials credentials;
    HostCheck check_host;
  };

  // Gives the accounts their folders.
  static absl::Status Prepare(const Options& options);
  explicit WorkerStorage(const Options& options);

  // One of the `coordinators` has the snapshot. After a restore from a backup they can give a run's
  // id to another run, which then gets a new workspace.
  std::shared_ptr<Workspace> WorkspaceOf(const v1::Lease& lease,
                                         const std::vector<std::string>& coordinators);
  // The run and the leg of each workspace.
  std::vector<std::pair<std::string, uint32_t>> Legs() const;
  void Forget(const std::string& run, uint32_t leg);
  void ForgetAll() { workspaces_.clear(); }

  // Any thread may read them.
  const CacheTallies& tallies() const { return tallies_; }

 private:
  struct Entry {
    std::string submission;  // Tells two runs with one id apart.
    std::shared_ptr<Workspace> workspace;
  };

  const Credentials credentials_;
  const TrustZone main_;
  const TrustZone other_;
  CacheTallies tallies_;
  BlobDirectory blobs_;
  DigestCache digests_;
  std::map<std::pair<std::string, uint32_t>, Entry> workspaces_;
  std::vector<std::future<void>> removals_;
};

}  // namespace muster
