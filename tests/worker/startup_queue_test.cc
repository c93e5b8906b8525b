#include "worker/startup_queue.h"

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"

namespace muster {
namespace {

// Holds the only core until it is destroyed.
class SlowStart {
 public:
  explicit SlowStart(StartupQueue& queue)
      : thread_([&] {
          queue.InTurn(
              1, [] { return false; },
              [this] {
                began_.Notify();
                may_end_.WaitForNotification();
              });
        }) {
    began_.WaitForNotification();
  }
  ~SlowStart() { may_end_.Notify(); }

 private:
  absl::Notification began_, may_end_;
  std::jthread thread_;
};

TEST(StartupQueue, ASlotWaitsForACore) {
  StartupQueue queue(1, /*most_seconds=*/1000);
  auto first = std::make_unique<SlowStart>(queue);
  std::atomic<bool> started = false;
  std::atomic<int> polls = 0;
  std::jthread second([&] {
    queue.InTurn(
        2, [&] { return ++polls < 0; }, [&] { started = true; });
  });
  while (polls < 3 && !started) std::this_thread::yield();
  EXPECT_FALSE(started);
  first.reset();
  second.join();
  EXPECT_TRUE(started);
}

TEST(StartupQueue, NeitherAHungStartNorAClosingSlotWaitsOn) {
  for (const bool closing : {false, true}) {
    StartupQueue queue(1, /*most_seconds=*/closing ? 1000 : 0.01);
    const SlowStart first(queue);
    bool started = false;
    queue.InTurn(
        2, [&] { return closing; }, [&] { started = true; });
    EXPECT_TRUE(started);
  }
}

}  // namespace
}  // namespace muster
