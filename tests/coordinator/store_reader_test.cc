#include "coordinator/server/store_reader.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"

namespace muster {
namespace {

TEST(StoreReader, RefusesACallBeyondItsBoundAndTakesCallsAgainAfterwards) {
  absl::Notification refused;
  const auto open_late = [&] {
    refused.WaitForNotification();
    return absl::UnavailableError("no database");
  };
  Loop loop([] { return 3600; });
  StoreReader reader(open_late, StoreReader::Priority::kNormal, loop);
  const auto call = [&] { return reader.Call([](Store&) { return absl::OkStatus(); }); };
  std::atomic<int> served = 0;
  std::vector<std::jthread> callers(StoreReader::kMaxCalls + 1);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      if (absl::IsResourceExhausted(call())) return refused.Notify();
      ++served;
    });
  }
  callers.clear();
  EXPECT_EQ(served, StoreReader::kMaxCalls);
  EXPECT_TRUE(absl::IsUnavailable(call()));
}

}  // namespace
}  // namespace muster
