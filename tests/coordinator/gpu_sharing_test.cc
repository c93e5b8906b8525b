#include "coordinator/schedule/leg/gpu_sharing.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "absl/strings/str_split.h"

namespace muster {
namespace {

using Tests = std::vector<GpuSharing::Test>;

constexpr uint64_t kGib = 1 << 30;

v1::Hardware Gpu(uint64_t gib) {
  v1::Hardware hardware;
  hardware.set_platform("cuda");
  hardware.set_memory_bytes(gib * kGib);
  return hardware;
}

GpuSharing Automatic() {
  v1::Suite suite;
  suite.mutable_resources()->set_auto_slots_per_gpu(true);
  return {v1::RunSpec(), suite};
}

Tests Taking(uint64_t gib, size_t count, Tests others = {}) {
  others.insert(others.end(), count, {1, true, gib * kGib});
  return others;
}

TEST(GpuSharing, AutoGoesByCoresAndMemory) {
  const struct {
    const char* what;
    uint32_t cores;
    uint64_t gib;
    Tests tests;
    uint32_t limit;
    int alone;
  } rows[] = {
      {"no history", 16, 80, Tests(100, {1}), 9, 0},
      {"no history, on a small GPU", 16, 16, Tests(100, {1}), 1, 0},
      {"a runner that measures nothing", 16, 80, Taking(0, 100), 9, 0},
      {"most tests are new", 16, 80, Taking(2, 10, Tests(90, {1})), 9, 0},
      {"a few tests are new", 16, 80, Taking(2, 90, Tests(10, {1})), 16, 0},
      {"few cores", 3, 80, Taking(2, 100), 3, 0},
      {"more GPUs than cores", 0, 80, Taking(2, 100), 1, 0},
      {"very many cores", 200, 180, Taking(2, 100), 32, 0},
      {"all are large", 16, 80, Taking(20, 100), 3, 0},
      {"a few are large", 16, 80, Taking(20, 3, Taking(2, 100)), 16, 3},
      {"half are large", 16, 80, Taking(20, 50, Taking(2, 50)), 3, 0},
      {"no two fit", 16, 80, Taking(48, 2), 1, 0},
      {"one ran out before", 16, 80, Taking(2, 9, {{1, true, kGib, true}}), 16, 1},
      {"a group goes with its largest", 16, 80,
       Taking(2, 100, {{1, true, 48 * kGib, false, 7}, {1, true, kGib, false, 7}}), 16, 2},
  };
  for (const auto& row : rows) {
    GpuSharing sharing = Automatic();
    sharing.Bind({row.cores, 1, row.gib * kGib});
    v1::Report::Listing listing;
    sharing.ReceiveListing(listing, Gpu(row.gib));
    EXPECT_EQ(std::ranges::count(sharing.Plan(row.tests), true), row.alone) << row.what;
    EXPECT_EQ(sharing.limit(), row.limit) << row.what;

    GpuSharing of_new_leader = Automatic();
    of_new_leader.ReceiveListing(listing, Gpu(row.gib));
    of_new_leader.Plan(row.tests);
    EXPECT_EQ(of_new_leader.limit(), row.limit) << row.what;
    EXPECT_EQ(of_new_leader.LimitOn({2, 1, row.gib * kGib}), std::min(row.limit, 2U)) << row.what;
  }
}

GpuSharing ForCommand(const std::string& command, bool embedded = true, uint32_t per_gpu = 0) {
  v1::RunSpec spec;
  spec.set_embedded_lock(embedded ? 1 : 0);
  v1::Suite suite;
  suite.set_runner(v1::RUNNER_KIND_PYTEST);
  suite.mutable_resources()->set_slots_per_gpu(per_gpu);
  for (const auto word : absl::StrSplit(command, ' ')) suite.add_command(std::string(word));
  return {spec, suite};
}

TEST(GpuSharing, TheCommandsCountHoldsBeforeThereIsAList) {
  for (const auto& [command, limit] : {std::pair("pytest -n 6", 3U),
                                       {"python -m pytest -n5 tests", 3},
                                       {"pytest -n 2 --numprocesses=8", 4},
                                       {"pytest --numprocesses auto", 7},
                                       {"pytest -n 0", 1},
                                       {"nice -n 10 pytest", 1}}) {
    EXPECT_EQ(ForCommand(command).LimitOn({7, 2, 80 * kGib}), limit) << command;
  }
}

TEST(GpuSharing, TheRunnersCountOnlyHoldsInAnEmbeddedRunThatGivesNoOther) {
  const auto limit_of = [](GpuSharing sharing) {
    v1::Report::Listing listing;
    listing.set_processes(5);
    sharing.Bind({2, 1, 80 * kGib});
    sharing.ReceiveListing(listing, Gpu(80));
    return sharing.limit();
  };
  EXPECT_EQ(limit_of(ForCommand("pytest -n 8")), 5);
  EXPECT_EQ(limit_of(ForCommand("pytest -n 8", /*embedded=*/false)), 1);
  EXPECT_EQ(limit_of(ForCommand("pytest -n 8", /*embedded=*/true, /*per_gpu=*/1)), 1);
}

}  // namespace
}  // namespace muster
