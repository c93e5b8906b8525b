#include "worker/runners/pytest/written_files.h"

#include <sys/stat.h>

#include <filesystem>

#include "common/blobs/tree.h"

namespace muster {

namespace fs = std::filesystem;

WrittenFiles::Stamps WrittenFiles::Survey() const {
  Stamps stamps;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(root_, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    struct stat about = {};
    if (name == "__pycache__" || name == ".git" || name == kCoverageArtifact ||
        lstat(entry->path().c_str(), &about) != 0) {
      entry.disable_recursion_pending();
    } else if (S_ISDIR(about.st_mode)) {
      stamps[entry->path().native().substr(root_.size() + 1)] = {};
    } else if (S_ISREG(about.st_mode)) {
      stamps[entry->path().native().substr(root_.size() + 1)] = {
          about.st_ino, about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
    }
  }
  return stamps;
}

void WrittenFiles::Gather() {
  for (const auto& [path, stamp] : Survey()) {
    const auto known = before_.find(path);
    if (known == before_.end() || known->second != stamp) paths_.insert(path);
  }
  before_ = {};
}

}  // namespace muster
