#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/strings/cord.h"
#include "coordinator/server/run_calls.h"

namespace muster {

// The runs whose pages are open. Each one's log is read once, and at most once a second is the loop
// asked what is running, however many pages there are. Any thread may use it.
class LiveRuns {
 public:
  explicit LiveRuns(RunCalls& calls) : calls_(calls) {}

  // As RunNews::After. Refuses a run that is not the caller's to see.
  absl::StatusOr<absl::Cord> News(const Caller& caller, const std::string& name, uint64_t after);

 private:
  class Follower;
  struct Entry {
    std::shared_ptr<Follower> follower;
    double used_at = 0;
  };

  // Also forgets the runs that nobody has asked for lately, and the oldest if they take much room.
  std::shared_ptr<Follower> FollowerOf(RunId id);

  RunCalls& calls_;
  std::mutex mutex_;
  std::map<RunId, Entry> entries_;  // Guarded by mutex_.
};

}  // namespace muster
