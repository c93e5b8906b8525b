#pragma once

#include <map>
#include <set>

#include "coordinator/server/sink.h"
#include "coordinator/store/journal.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// The open WatchRun calls. Each is fed from the store at its own pace, so it sees only what is
// durable, and a slow one costs no memory.
class Watchers {
 public:
  using Stream = Sink<v1::WatchRunResponse>;

  Watchers(Store& store, const Journal& journal) : store_(store), journal_(journal) {}

  void Add(Stream& stream, const v1::WatchRunRequest& request);
  void Remove(Stream& stream);
  // Sends a page to each that is behind and ready, and ends those that have seen the end.
  void Feed();
  bool Watches(RunId run) const { return watched_.contains(run); }
  bool HasOwner(RunId run) const { return owned_.contains(run); }
  void EndAll(const absl::Status& status);

 private:
  struct Watcher {
    RunId run;
    uint64_t position;
    bool owner;
  };
  absl::Status Feed(Stream& stream, Watcher& watcher);
  // Returns whether the journal still had its next page.
  bool FeedLatest(Stream& stream, Watcher& watcher);

  Store& store_;
  const Journal& journal_;
  std::map<Stream*, Watcher> watchers_;
  std::multiset<RunId> watched_;
  std::multiset<RunId> owned_;
};

}  // namespace muster
