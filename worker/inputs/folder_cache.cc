#include "worker/inputs/folder_cache.h"

#include <filesystem>

namespace muster {

std::vector<std::string> FolderCache::NamesStartingWith(const std::string& folder,
                                                        const std::string& start) {
  const Stamp stamp = Stamp::Of(folder + "/.");
  const std::lock_guard lock(mutex_);
  Entry& known = folders_[folder];
  if (known.stamp != stamp) {
    known = {.stamp = stamp.IsSettled() ? stamp : Stamp()};
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
         entry.increment(error)) {
      known.names.insert(entry->path().filename());
    }
  }
  std::vector<std::string> names;
  for (auto name = known.names.lower_bound(start);
       name != known.names.end() && name->starts_with(start); ++name) {
    names.push_back(*name);
  }
  return names;
}

}  // namespace muster
