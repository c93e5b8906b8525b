#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "coordinator/server/loop.h"
#include "coordinator/server/reader.h"

namespace muster {

// A thread with a connection of its own to the store. It connects when it is first needed, and
// again after a connection has failed.
class StoreReader : public Reader {
 public:
  using OpenStore = std::function<absl::StatusOr<std::unique_ptr<Store>>()>;
  // A background reader has a lower priority, so it gives way when the processor is busy.
  enum class Priority { kNormal, kBackground };
  static constexpr int kMaxCalls = 1000;

  // `loop` is where the results of Post go.
  StoreReader(OpenStore open_store, Priority priority, Loop& loop);

  void Post(Read read) override;
  // Waits for `read`, so it is not for the loop's thread. Fails with RESOURCE_EXHAUSTED if
  // kMaxCalls are waiting already: each holds a thread, even after its client has given up.
  absl::Status Call(const std::function<absl::Status(Store&)>& read);

 private:
  absl::StatusOr<Store*> Connect();

  const OpenStore open_store_;
  Loop& loop_;
  std::unique_ptr<Store> store_;  // Only for `thread_`.
  std::atomic<int> calls_ = 0;
  Loop thread_;
};

}  // namespace muster
