#include "worker/workspace/workspace.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/tree.h"
#include "common/model/legs.h"
#include "common/model/limits.h"
#include "common/model/runner_traits.h"
#include "worker/workspace/environment.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

constexpr double kForEver = 1e12;

std::string Relocate(const std::string& text, const v1::Lease& lease, const std::string& to) {
  const std::string& alias = lease.root_alias();
  return ReplacePath(alias.empty() ? text : ReplacePath(text, alias, lease.root()), lease.root(),
                     to);
}

// Tests in one folder of a repository may read all of it, and a checkout can be anywhere.
std::string RepositoryOf(const std::string& folder) {
  std::error_code ignored;
  for (fs::path top = folder; top.has_relative_path(); top = top.parent_path()) {
    if (fs::exists(top / ".git", ignored)) return top;
  }
  return folder;
}

}  // namespace

Workspace::~Workspace() {
  const FileIdentity identity(zone_.account);
  if (!folder_.empty()) RemoveTree(folder_);
}

absl::Status Workspace::Unpack(const v1::Lease& lease, const Mailbox& mailbox) {
  const std::string name = fs::path(lease.root()).filename();
  root_ = folder_ + "/tree/" + (IsPlainPath(name) ? name : "root");
  directory_ =
      root_ + lease.directory().substr(std::min(lease.root().size(), lease.directory().size()));
  const auto closing = [&] { return mailbox.closing(); };
  const std::unique_ptr<CachedBlobs> blobs = open_blobs_(closing);
  absl::StatusOr<std::vector<std::string>> paths;
  do {
    RemoveTree(root_);
    paths = UnpackTree(lease.snapshot(), root_, *blobs, closing);
  } while (absl::IsDataLoss(paths.status()) && blobs->Distrust());
  if (!paths.ok()) return closing() ? absl::CancelledError("the slot was closed") : paths.status();
  RETURN_IF_ERROR(MakeDirectories(directory_));

  // What was built on the client names its folders: in CTest's files, and as its libraries' path.
  const RunnerTraits& runner = TraitsOf(lease.suite().runner());
  if (!runner.compiled) return absl::OkStatus();
  std::set<std::string> libraries;
  for (const std::string& path : *paths) {
    const fs::path file = fs::path(root_) / path;
    if (file.extension() == ".so") libraries.insert(file.parent_path());
    if (file.extension() != ".cmake" || !runner.reads_cmake) continue;
    const std::string text = ReadFile(file, 64 * kMaxConfigBytes).value_or("");
    if (const std::string moved = Relocate(text, lease, root_); moved != text) {
      RETURN_IF_ERROR(WriteFile(file, moved));
    }
  }
  library_path_ = absl::StrJoin(libraries, ":");
  return absl::OkStatus();
}

std::string Workspace::Relocated(const std::string& text, const v1::Lease& lease) const {
  return root_.empty() ? text : Relocate(text, lease, root_);
}

LegRecords& Workspace::Records(const v1::Lease& lease, const Command& command) {
  std::call_once(has_records_, [&] {
    const v1::Suite& suite = lease.suite();
    Places::Options places = {.root = root_.empty() ? RepositoryOf(lease.root()) : root_,
                              .directory = directory_,
                              .leg = folder_,
                              .environment = command.environment,
                              .not_inputs = {suite.not_inputs().begin(), suite.not_inputs().end()},
                              .artifacts = {suite.artifacts().begin(), suite.artifacts().end()}};
    for (const std::string& path : lease.own_files()) {
      places.own_files.push_back(Relocated(path, lease));
    }
    records_.emplace(Places(std::move(places)), digests_, open_blobs_);
  });
  return *records_;
}

std::shared_ptr<SharedParent> Workspace::Parent(const v1::Lease& lease) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<SharedParent> parent = parent_.lock();
  if (parent != nullptr) return parent;
  const std::string leg = absl::StrJoin(
      {lease.project(), lease.suite().name(), lease.hardware().model(), MatrixKey(lease.matrix())},
      "\n");
  const std::string name = absl::BytesToHexString(DigestOf(leg).substr(0, 16));
  parent_ = parent = std::make_shared<SharedParent>(zone_.cache.path() + "/stop-" + name);
  return parent;
}

void Workspace::Point(const v1::Lease& lease, Command& command) const {
  Environment& environment = command.environment;
  const auto lead = [&](const char* name, const std::string& entry) {
    environment[name] = environment[name].empty() ? entry : entry + ":" + environment[name];
  };
  environment["PWD"] = command.directory = directory_;
  if (!root_.empty()) {
    for (std::string& argument : command.arguments) {
      argument = Relocate(argument, lease, root_);
    }
    for (const auto& [name, value] : lease.suite().env()) {
      environment[name] = Relocate(value, lease, root_);
    }
    environment["MUSTER_CLIENT_ROOT"] = lease.root();
    environment["MUSTER_ROOT"] = root_;
  }
  if (zone_.account) {
    environment["USER"] = environment["LOGNAME"] = zone_.account->name;
    environment["HOME"] = folder_;
  }
  if (!library_path_.empty()) lead("LD_LIBRARY_PATH", library_path_);
  if (!environment_.path.empty()) {
    environment["MUSTER_ENV"] = environment_.path;
    lead("PATH", environment_.path + "/bin");
  }
  if (caches_.path.empty()) return;
  for (const auto& [name, folder] : {std::pair("TRITON_CACHE_DIR", "/triton"),
                                     {"TORCHINDUCTOR_CACHE_DIR", "/inductor"},
                                     {"TORCH_EXTENSIONS_DIR", ""},
                                     {"CCACHE_DIR", "/ccache"}}) {
    // An extension is known by its name and not by its source, so it lasts only for this leg.
    if (!lease.suite().env().contains(name)) {
      environment[name] = *folder == 0 ? folder_ + "/extensions" : caches_.path + folder;
    }
  }
  environment.emplace("CCACHE_BASEDIR", root_.empty() ? directory_ : root_);
  environment["MUSTER_CACHE"] = caches_.path;
}

absl::Status Workspace::Make(const v1::Lease& lease, const Mailbox& mailbox, Command command) {
  const v1::Suite& suite = lease.suite();
  const auto closing = [&] { return mailbox.closing(); };
  if (!folder_.empty()) RemoveTree(folder_);
  RETURN_IF_ERROR(MakeDirectories(zone_.scratch));
  folder_ = zone_.scratch + "/leg-XXXXXX";
  if (mkdtemp(folder_.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, "cannot make " + std::exchange(folder_, ""));
  }
  directory_ = lease.directory();
  if (!lease.snapshot().empty()) RETURN_IF_ERROR(Unpack(lease, mailbox));

  // Someone at their own machine keeps their own caches.
  if (!lease.snapshot().empty() || !suite.setup().empty()) {
    ASSIGN_OR_RETURN(const std::string key, EnvironmentKey(lease, directory_));
    const auto empty = [](const std::string&) { return absl::OkStatus(); };
    ASSIGN_OR_RETURN(caches_, zone_.cache.Take("cache" + key, kForEver, empty, closing));
    bool filled = false;
    const auto fill = [&, own = command](const std::string& folder) mutable {
      filled = true;
      ++environments_.misses;
      Point(lease, own);
      return FillEnvironment(lease, own, folder, folder_, mailbox);
    };
    if (!suite.setup().empty()) {
      // The environment goes beside the caches.
      if (caches_.path.find(':') != std::string::npos) {
        return absl::FailedPreconditionError(
            "PATH cannot name an environment in a folder with a colon; give another --state-dir");
      }
      ASSIGN_OR_RETURN(environment_, zone_.cache.Take("env" + key, ToSeconds(suite.setup_max_age()),
                                                      fill, closing));
      if (!filled) ++environments_.hits;
    }
  }
  Point(lease, command);
  return suite.build().empty()
             ? absl::OkStatus()
             : RunStep("build", Relocated(suite.build(), lease), lease, command, mailbox);
}

absl::Status Workspace::Enter(const v1::Lease& lease, const Mailbox& mailbox, Command& command) {
  std::unique_lock lock(mutex_, std::defer_lock);
  // By the system clock, since ThreadSanitizer does not see a lock that is taken by the steady one.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    if (mailbox.closing()) return absl::CancelledError("the slot was closed");
  }
  if (!made_) {
    absl::Status status = Make(lease, mailbox, command);
    if (absl::IsCancelled(status)) return status;  // The next slot starts afresh.
    const absl::Status disk = absl::IsInvalidArgument(status) ? health_.Check() : absl::OkStatus();
    if (status.GetPayload(kLog)) {
      // A failed build may have left logs.
      const absl::Status sent = SendArtifacts(lease, mailbox);
      if (!sent.ok()) mailbox.ReportWarning("cannot send its artifacts: " + Message(sent));
    }
    if (!disk.ok()) status = disk;
    made_ = std::move(status);
  }
  RETURN_IF_ERROR(*made_);
  Point(lease, command);
  if (present_ == 0) health_.Reset();
  if (lease.role() != v1::ROLE_CONTROLLER) ++present_;
  return absl::OkStatus();
}

absl::Status Workspace::Leave(const v1::Lease& lease, const Mailbox& mailbox) {
  const std::lock_guard lock(mutex_);
  if (lease.role() != v1::ROLE_CONTROLLER) --present_;
  return present_ == 0 ? SendArtifacts(lease, mailbox) : absl::OkStatus();
}

absl::Status Workspace::SendArtifacts(const v1::Lease& lease, const Mailbox& mailbox) const {
  std::vector<std::string> patterns(lease.suite().artifacts().begin(),
                                    lease.suite().artifacts().end());
  if (!root_.empty()) patterns.emplace_back(kCoverageArtifact);
  Unreadable unreadable;
  std::vector<std::string> paths =
      FindFiles(directory_, patterns, /*empty_folders=*/false, &unreadable);
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code ignored;
    const bool stray =
        fs::is_symlink(fs::path(directory_) / path, ignored) && !TargetInside(directory_, path);
    if (stray) {
      mailbox.ReportWarning("the artifact " + path +
                            " is a link out of the tree, and stays behind");
    }
    return stray;
  });
  // A runner that was cut short may not have written them yet.
  const bool due = !paths.empty() || (mailbox.cut_short() && !lease.suite().artifacts().empty());
  if (due && mailbox.aborted()) {
    return absl::AbortedError("its slot was stopped before it had sent them");
  }
  if (!paths.empty()) {
    const auto aborted = [&] { return mailbox.aborted(); };
    ASSIGN_OR_RETURN(const Packed packed,
                     PackTree(directory_, paths, *open_blobs_(aborted), aborted));
    v1::Report report;
    report.set_artifacts(packed.digest);
    mailbox.Report(std::move(report));
  }
  // A leg that asks for none has lost nothing, even if its folder cannot be searched for coverage.
  if (unreadable.empty() || lease.suite().artifacts().empty()) return absl::OkStatus();
  const auto& [path, cause] = *unreadable.begin();
  return Invalid("cannot read ", path, ": ", cause);
}

}  // namespace muster
