#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "worker/inputs/trace.h"

namespace muster {

// Takes a path through its links as the kernel will, and tells a trace of each link on the way.
class PathResolver {
 public:
  explicit PathResolver(Trace& trace) : trace_(trace) {}

  // `path` is absolute. Gives a path as in Places, or nothing if it ends in no file of any folder.
  std::optional<std::string> Resolve(const std::string& path, bool follows, pid_t thread);
  // For when a link or a folder has changed.
  void Reset() { folders_.clear(); }

 private:
  struct Walk {
    pid_t thread;
    int links = 0;
    bool lasting = true;  // It holds for any thread, until a link or a folder changes.
  };
  // These take and give the top folder as an empty path.
  std::optional<std::string> Follow(std::string from, std::string_view path, bool follows,
                                    Walk& walk);
  std::optional<std::string> Step(const std::string& from, std::string_view name, bool follows,
                                  Walk& walk);

  Trace& trace_;
  absl::flat_hash_map<std::string, std::string> folders_;
};

}  // namespace muster
