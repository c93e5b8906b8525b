#include "client/artifacts.h"

#include <re2/re2.h>

#include <filesystem>

#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/tree.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

std::string AsFileName(std::string name) {
  RE2::GlobalReplace(&name, R"(^\.|[^\w.=,+-])", "_");
  return name.substr(0, 200);
}

}  // namespace

absl::StatusOr<std::string> FetchArtifacts(const RunRecord& record, Blobs& blobs,
                                           const std::string& folder,
                                           const std::string& directory) {
  size_t files = 0, coverage = 0;
  for (const RunRecord::Leg& leg : record.legs()) {
    const fs::path of_leg = fs::path(folder) / AsFileName(leg.summary.name());
    std::error_code error;
    if (!leg.artifacts.empty()) fs::remove_all(of_leg, error);
    for (const auto& [worker, tree] : leg.artifacts) {
      const fs::path target = of_leg / AsFileName(worker);
      const auto paths = UnpackTree(tree, target, blobs, [] { return false; });
      if (!paths.ok()) {
        return absl::UnavailableError("cannot fetch the artifacts: " + Message(paths.status()));
      }
      files += paths->size();
      if (!fs::is_regular_file(fs::symlink_status(target / kCoverageArtifact, error))) continue;
      for (const std::string& stale : FindFiles(directory, {".coverage.r-[0-9]*.[0-9]*"})) {
        if (coverage == 0) fs::remove(fs::path(directory) / stale, error);
      }
      const std::string name =
          absl::StrCat(directory, "/.coverage.", AsFileName(record.run().id()), ".", ++coverage);
      fs::copy_file(target / kCoverageArtifact, name, fs::copy_options::overwrite_existing, error);
      RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot write " + name));
      for (const fs::path& leftover :
           {target / kCoverageArtifact, target, of_leg, fs::path(folder)}) {
        fs::remove(leftover, error);
      }
    }
  }
  return absl::StrCat(
      files == coverage
          ? ""
          : Plural(files - coverage, "artifact") + " in " + PrintableLine(folder) + "\n",
      coverage == 0 || (coverage == 1 && record.legs()[0].session)
          ? ""
          : "coverage data is back; merge it with: coverage combine .coverage.r-*\n");
}

}  // namespace muster
