// Given these workers and runs, expect those slots.
#include <google/protobuf/text_format.h>

#include "absl/strings/str_join.h"
#include "coordinator/schedule/scheduler.h"
#include "tests/checks.h"
#include "worker/hardware/simulate.h"

namespace muster {
namespace {

constexpr char kMain[] = "trigger { event: EVENT_PUSH ref: 'refs/heads/main' }";

class Allocation {
 public:
  void Join(const v1::Inventory& inventory) { scheduler_.AddWorker("w", inventory, now_); }

  // `suite` and `more` are fields of its suite and of its spec.
  void Submit(const std::string& suite, const std::string& more = "") {
    v1::RunSpec spec;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "project: 'p' directory: '/' suites { name: 's' runner: RUNNER_KIND_PYTEST command: 'c' " +
            suite + " } " + more,
        &spec));
    ASSERT_TRUE(CompleteSpec(spec).ok());
    v1::Run plan = scheduler_.Plan(spec);
    plan.set_id(absl::StrCat(++runs_));
    scheduler_.Submit(runs_, plan, spec, now_);
  }

  // Slots that `answer` are ready at once, list many long tests, and close when told to.
  void Pass(double seconds, bool answer = true) {
    for (const double end = now_ + seconds; now_ < end; now_ += 0.1) {
      scheduler_.Advance(now_);
      const Actions actions = scheduler_.TakeActions();
      for (const LegId& leg : actions.histories_wanted) scheduler_.ReceiveHistory(leg, {});
      for (const auto& [worker, order] : actions.orders) {
        if (order.has_open() && order.open().role() != v1::ROLE_CONTROLLER) {
          slots_[order.slot()] = absl::StrCat(order.open().run(), "@", worker);
        }
        if (order.has_close()) slots_.erase(order.slot());
        if (answer) Answer(worker, order);
      }
    }
  }

  // Each is RUN@WORKER.
  std::string Slots() const {
    std::multiset<std::string> sorted;
    for (const auto& [id, slot] : slots_) sorted.insert(slot);
    return absl::StrJoin(sorted, " ");
  }
  const Scheduler& scheduler() const { return scheduler_; }

 private:
  void Answer(WorkerId worker, const v1::Order& order) {
    v1::Report report;
    report.set_slot(order.slot());
    if (order.has_open()) report.mutable_ready()->set_gives_back(true);
    if (order.has_close()) report.mutable_closed();
    for (int test = 0; order.has_list() && test < 1000; ++test) {
      report.mutable_listing()->add_tests()->set_id(absl::StrCat(test));
      report.mutable_listing()->set_first(true);
      report.mutable_listing()->set_last(true);
    }
    scheduler_.Receive(worker, report, now_);
  }

  Scheduler scheduler_{{.lease_seconds = 1000}};
  std::map<SlotId, std::string> slots_;
  RunId runs_ = 0;
  double now_ = 0;
};

TEST(Allocator, SharesTheFleet) {
  using Run = std::pair<const char*, const char*>;
  const struct {
    const char* what;
    std::vector<std::string> workers;
    std::vector<Run> runs;  // Half a second apart.
    double seconds;
    const char* slots;
  } rows[] = {
      {"one run takes all", {"cpu:2", "cpu"}, {{"", ""}}, 0, "1@1 1@1 1@2"},
      {"a slot has its turn", {"cpu:2"}, {{"", ""}, {"", ""}}, 0, "1@1 1@1"},
      {"and then equals share", {"cpu:2"}, {{"", ""}, {"", ""}}, 3, "1@1 2@1"},
      {"main does not wait", {"cpu:2"}, {{"", ""}, {"", kMain}}, 0, "2@1 2@1"},
      {"nor give way", {"cpu:2"}, {{"", kMain}, {"", ""}}, 3, "1@1 1@1"},
      {"ROCm is for main", {"mi300x", "h100"}, {{"on: 'fp8'", ""}}, 0, "1@2"},
      {"several GPUs are of one worker",
       {"h100", "h100:2"},
       {{"on: 'h100' resources { gpus: 2 }", ""}},
       0,
       "1@2"},
      {"a GPU is shared",
       {"h100"},
       {{"on: 'h100' resources { slots_per_gpu: 2 }", ""}},
       0,
       "1@1 1@1"},
      {"and counts once",
       {"h100:2"},
       {{"on: 'h100'", ""}, {"on: 'h100' resources { slots_per_gpu: 3 }", ""}},
       5,
       "1@1 2@1 2@1 2@1"},
      {"a lock", {"cpu:3"}, {{"resources { lock: 'port' }", ""}}, 0, "1@1"},
  };
  for (const auto& row : rows) {
    Allocation fleet;
    for (const std::string& worker : row.workers) fleet.Join(SimulatedInventory(worker).value());
    for (const auto& [suite, more] : row.runs) {
      fleet.Submit(suite, more);
      fleet.Pass(0.5);
    }
    fleet.Pass(row.seconds);
    EXPECT_EQ(fleet.Slots(), row.slots) << row.what;
  }
}

TEST(Allocator, OnlyMainStartsOnEveryWorkerBeforeItHasAList) {
  for (const auto& [more, slots] : {std::pair("", "1@1 1@2 1@3"), {kMain, "1@1 1@2 1@3 1@4"}}) {
    Allocation fleet;
    for (int i = 0; i < 4; ++i) fleet.Join(SimulatedInventory("cpu").value());
    fleet.Submit("", more);
    fleet.Pass(1, /*answer=*/false);
    EXPECT_EQ(fleet.Slots(), slots);
  }
}

TEST(Allocator, ALegOnlyGoesToWorkersThatKnowItsRunnerAndItsKeys) {
  const auto without = [](const std::string& name) {
    v1::Inventory inventory = SimulatedInventory("cpu").value();
    Abilities::Advertise(inventory);
    for (auto* names : {inventory.mutable_runners(), inventory.mutable_features()}) {
      names->erase(std::remove(names->begin(), names->end(), name), names->end());
    }
    return inventory;
  };
  Allocation fleet;
  fleet.Join(without("preload"));
  fleet.Join(without("pytest"));
  fleet.Submit("preload: 'torch'");
  fleet.Pass(1);
  EXPECT_THAT(fleet.scheduler().runs().at(1).legs[0]->leg.summary().reason(),
              HasSubstr("knows the key preload; upgrade w"));
  EXPECT_FALSE(fleet.scheduler().busy());
  fleet.Join(without("artifacts"));
  fleet.Join(SimulatedInventory("cpu").value());  // Of release 0.1.0.
  fleet.Pass(1);
  EXPECT_EQ(fleet.Slots(), "1@3 1@4");
}

}  // namespace
}  // namespace muster
