#include "client/session_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/tree.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

// Empty if `path` may be written under `root`.
std::string WhyNotWrite(const fs::path& root, const fs::path& path) {
  fs::path reached = root;
  for (const fs::path& name : path) {
    if (absl::EqualsIgnoreCase(name.string(), ".git")) return "it would be among git's own files";
    std::error_code ignored;
    if (fs::is_symlink(reached /= name, ignored)) return reached.string() + " is a link";
  }
  return "";
}

// The old file is removed first, since it may have another name outside the root.
absl::Status Replace(const fs::path& source, const fs::path& target) {
  RETURN_IF_ERROR(MakeDirectories(target.parent_path()));
  std::error_code error;
  if (fs::is_regular_file(target, error)) fs::remove(target, error);
  fs::copy_file(source, target, error);
  return absl::ErrnoToStatus(error.value(), "cannot write " + target.string());
}

// pytest's cache is no report, so the user is not told of it.
bool IsCache(const fs::path& path) {
  return std::ranges::any_of(path, [](const fs::path& name) { return name == ".pytest_cache"; });
}

std::string NameSome(const std::set<std::string>& paths) {
  constexpr size_t kMostNamed = 5;
  const size_t named = std::min(paths.size(), kMostNamed);
  return PrintableLine(absl::StrJoin(paths.begin(), std::next(paths.begin(), named), ", ")) +
         (named == paths.size() ? "" : absl::StrCat(" and ", paths.size() - named, " more"));
}

}  // namespace

absl::StatusOr<SessionFiles> FetchSessionFiles(const RunRecord& record, Blobs& blobs,
                                               const std::string& root) {
  SessionFiles files;
  std::set<std::string> reports, contested, merged;
  for (const RunRecord::Leg& leg : record.legs()) merged.insert(leg.summary.junit_path());
  for (const RunRecord::Leg& leg : record.legs()) {
    if (!leg.session || leg.session->files().empty()) continue;
    ASSIGN_OR_RETURN(const ScratchDirectory scratch, ScratchDirectory::Create(TemporaryFolder()));
    const auto paths =
        UnpackTree(leg.session->files(), scratch.path(), blobs, [] { return false; });
    if (!paths.ok()) {
      return absl::UnavailableError("cannot fetch the files that " + leg.summary.name() +
                                    " wrote: " + Message(paths.status()));
    }
    for (const std::string& path : *paths) {
      const fs::path source = fs::path(scratch.path()) / path, target = fs::path(root) / path;
      std::error_code ignored;
      const fs::file_status kind = fs::symlink_status(source, ignored);
      if (fs::is_directory(kind)) continue;
      const std::string why = fs::is_regular_file(kind) ? WhyNotWrite(root, path) : "it is a link";
      if (!why.empty()) {
        files.note += PrintableLine(absl::StrCat("warning: ", path, " was not written: ", why));
        files.note += "\n";
        continue;
      }
      RETURN_IF_ERROR(Replace(source, target));
      files.written.insert(target);
      if (IsCache(path)) continue;
      if (!reports.insert(path).second && !merged.contains(target)) contested.insert(path);
    }
  }
  if (!reports.empty()) files.note += "brought back " + NameSome(reports) + "\n";
  if (!contested.empty()) {
    files.note += "warning: several legs wrote " + NameSome(contested) +
                  "; the last leg's is kept, and `artifacts` would keep each\n";
  }
  return files;
}

}  // namespace muster
