#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace muster {

// The processes below `root`, by /proc. An update reads only those that are new.
class Descendants {
 public:
  explicit Descendants(pid_t root = getpid()) : root_(root) {}

  void Update();
  const absl::flat_hash_set<pid_t>& pids() const { return ours_; }
  // Whether their own memory, with what they share counted once, is more than that.
  bool UseMoreThan(uint64_t bytes) const;
  // How many have the command line of another, as a process has that forked and executed nothing.
  size_t CountForks() const;

 private:
  pid_t root_;
  absl::flat_hash_set<pid_t> ours_;
  absl::flat_hash_set<pid_t> others_;
};

std::vector<pid_t> ChildrenOf(pid_t parent);

// Whether so many processes want to run that this one would hardly get a turn.
bool IsHostSwamped();

}  // namespace muster
