// Given these reports, expect those orders.
#include "coordinator/schedule/scheduler.h"

#include <google/protobuf/text_format.h>

#include "absl/strings/str_split.h"
#include "common/model/names.h"
#include "tests/checks.h"
#include "worker/hardware/simulate.h"

namespace muster {
namespace {

class SchedulerTest : public testing::Test {
 protected:
  // Slots are numbered from 1, and so are workers.
  void Start(int workers, int retries = 0) {
    for (int i = 0; i < workers; ++i) Join();
    v1::RunSpec spec;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        absl::StrCat("project: 'p' directory: '/' suites { name: 's' runner: RUNNER_KIND_LINE ",
                     "command: 'c' retries: ", retries, " }"),
        &spec));
    ASSERT_TRUE(CompleteSpec(spec).ok());
    scheduler_.Submit(1, scheduler_.Plan(spec), spec, now_);
    Pass(0);
  }

  void Join() { scheduler_.AddWorker("w", SimulatedInventory("cpu").value(), now_); }

  // An id's first letter is its group.
  void List(const std::string& ids, bool gives_back = true) {
    for (SlotId slot = 1; slot <= scheduler_.fleet().workers().size(); ++slot) {
      Say(slot, absl::StrCat("ready { gives_back: ", gives_back ? "true" : "false", " }"));
    }
    std::string tests;
    for (absl::string_view id : absl::StrSplit(ids, ' ')) {
      absl::StrAppend(&tests, "tests { id: '", id, "' group: '", id.substr(0, 1), "' }");
    }
    Say(1, "listing { first: true last: true " + tests + " }");
  }

  // Worker n holds slot n.
  void Say(SlotId slot, const std::string& text) {
    v1::Report report;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &report)) << text;
    report.set_slot(slot);
    scheduler_.Receive(slot, report, now_);
    Pass(0);
  }

  void End(SlotId slot, int test, const std::string& outcome) {
    Say(slot, absl::StrCat("result { test: ", test, " attempt { outcome: OUTCOME_", outcome, "}}"));
  }

  void Pass(double seconds) {
    scheduler_.Advance(now_ += seconds);
    const Actions actions = scheduler_.TakeActions();
    for (const LegId& leg : actions.histories_wanted) scheduler_.ReceiveHistory(leg, {history_});
    for (const auto& [worker, order] : actions.orders) {
      std::string text = order.has_recall() ? " recall" : order.shard().fresh() ? " fresh" : "";
      for (const auto& test : order.shard().tests()) text += " " + test.id();
      for (TestNumber test : order.recall().tests()) absl::StrAppend(&text, " ", test);
      if (!text.empty()) orders_.push_back(absl::StrCat(order.slot(), ":", text));
    }
    for (const auto& [run, event] : actions.events) {
      if (event.result().outcome() == v1::OUTCOME_UNSPECIFIED) continue;
      outcomes_.push_back(event.result().id() + " " + Name(event.result().outcome()));
    }
    if (!actions.histories_wanted.empty()) Pass(0);
  }

  std::vector<std::string> Orders() { return std::exchange(orders_, {}); }

  History history_;
  Scheduler scheduler_{{}};
  double now_ = 0;
  std::vector<std::string> orders_, outcomes_;
};

TEST_F(SchedulerTest, LeasesWhatFailedFirstAndThenTheLongestGroupInItsOwnOrder) {
  history_ = {{"a1", {1}}, {"b1", {2}}, {"b2", {3}}, {"c1", {1, true}}};
  Start(1);
  List("a1 b1 b2 c1");
  for (int test : {3, 1, 2}) End(1, test, "PASSED");
  EXPECT_THAT(Orders(), ElementsAre("1: c1", "1: b1 b2", "1: a1"));
}

TEST_F(SchedulerTest, ARunnerThatKeepsItsOwnOrderStillGetsWhatFailedFirst) {
  history_ = {{"a1", {1}}, {"a2", {1}}, {"a3", {0.01, true}}};
  Start(1);
  List("a1 a2 a3", /*gives_back=*/false);
  End(1, 2, "PASSED");
  EXPECT_THAT(Orders(), ElementsAre("1: a3", "1: a1 a2"));
}

TEST_F(SchedulerTest, AnIdleSlotGetsOnlyTheTestsThatTheirHolderGaveUp) {
  Start(2);
  List("a0 a1 a2 a3 a4 a5");
  Say(1, "started: 0");
  EXPECT_THAT(Orders(), ElementsAre("1: a0 a1 a2 a3 a4 a5"));
  Pass(0.15);
  EXPECT_THAT(Orders(), ElementsAre("1: recall 4 5"));
  Say(1, "returned { tests: [5, 0] }");
  EXPECT_THAT(Orders(), ElementsAre("2: a5"));
}

TEST_F(SchedulerTest, OnlyWhereReportsComeLateAreTestsTakenBackForASlotThatIsStillBusy) {
  history_ = {{"a0", {1}}, {"a1", {1}}, {"a2", {1}}, {"a3", {1}}, {"a4", {1}}, {"b0", {1}}};
  Start(2);
  List("a0 a1 a2 a3 a4 b0");
  Say(1, "started: 0");
  Say(2, "started: 5");
  Pass(0.9);
  EXPECT_THAT(Orders(), ElementsAre("1: a0 a1 a2 a3 a4", "2: b0"));
  for (int worker = 0; worker < 200; ++worker) Join();
  Pass(scheduler_.fleet().RoundSeconds() + 0.001);
  EXPECT_THAT(Orders(), ElementsAre("1: recall 3 4"));
}

TEST_F(SchedulerTest, InALargeFleetASlotThatRunsDryDoesNotWaitForTheNextRound) {
  history_ = {{"a0", {3}}, {"b0", {2}}, {"c0", {1}}};
  Start(1);
  List("a0 b0 c0");
  Say(1, "started: 0");
  for (int worker = 0; worker < 1000; ++worker) {
    scheduler_.AddWorker("w", SimulatedInventory("h100").value(), now_);
  }
  ASSERT_GT(scheduler_.fleet().RoundSeconds(), 0);
  EXPECT_THAT(Orders(), ElementsAre("1: a0"));
  End(1, 0, "PASSED");
  EXPECT_THAT(Orders(), testing::Contains("1: b0"));
}

TEST_F(SchedulerTest, ALongTestLeavesItsFileIfThatShortensTheRun) {
  history_ = {{"a0", {2}}, {"a1", {2}}, {"a2", {8}}, {"b0", {2}}, {"b1", {2}}};
  Start(2);
  List("a0 a1 a2 b0 b1");
  EXPECT_THAT(Orders(), ElementsAre("1: a2", "2: a0"));
}

TEST_F(SchedulerTest, ALongTestStaysInItsFileIfTheRunIsNoLongerForIt) {
  history_ = {{"a0", {2}}, {"a1", {8}}, {"b0", {2}}, {"b1", {8}}};
  Start(2);
  List("a0 a1 b0 b1");
  EXPECT_THAT(Orders(), ElementsAre("1: a0 a1", "2: b0 b1"));
}

TEST_F(SchedulerTest, ALateResultFromAWorkerGivenUpForDeadIsNotCounted) {
  Start(1);
  List("a0");
  Say(1, "started: 0");
  for (int second = 0; second < 31; ++second) Pass(1);
  Join();
  Pass(0);
  Say(2, "ready { gives_back: true }");
  End(1, 0, "FAILED");
  End(2, 0, "PASSED");
  EXPECT_THAT(outcomes_, ElementsAre("a0 passed"));
}

TEST_F(SchedulerTest, ItsOwnPauseCostsNoWorkerItsLease) {
  Start(1);
  Pass(600);
  EXPECT_EQ(scheduler_.fleet().workers().size(), 1);
}

TEST_F(SchedulerTest, ARetryThatSkipsItselfDoesNotExcuseTheFailure) {
  Start(1, /*retries=*/1);
  List("a0");
  End(1, 0, "FAILED");
  End(1, 0, "SKIPPED");
  EXPECT_THAT(Orders(), ElementsAre("1: a0", "1: fresh a0"));
  EXPECT_THAT(outcomes_, ElementsAre("a0 failed"));
}

TEST_F(SchedulerTest, ARunAfterAGpuFaultCostsNoRetry) {
  Start(1, /*retries=*/1);
  List("a0");
  Say(1, "result { attempt { outcome: OUTCOME_FAILED gpu_fault: true tests_before: 3 } }");
  End(1, 0, "FAILED");
  EXPECT_THAT(outcomes_, IsEmpty());
  End(1, 0, "FAILED");
  EXPECT_THAT(outcomes_, ElementsAre("a0 failed"));
}

TEST_F(SchedulerTest, ARetryWaitsForAWorkerWhoseIdleSlotIsStillClosing) {
  Start(2, /*retries=*/1);
  List("a0");
  Say(1, "started: 0");
  End(1, 0, "FAILED");
  EXPECT_THAT(Orders(), ElementsAre("1: a0"));
}

TEST_F(SchedulerTest, ARetryWaitsForAnotherWorkerThatServesTheLeg) {
  history_ = {{"a0", {5}}, {"b0", {4}}};
  Start(2, /*retries=*/1);
  List("a0 b0");
  Say(2, "started: 1");
  End(1, 0, "FAILED");
  EXPECT_THAT(Orders(), ElementsAre("1: a0", "2: b0"));
  End(2, 1, "PASSED");
  EXPECT_THAT(Orders(), ElementsAre("2: fresh a0"));
}

TEST(Recovery, AnAnswerToAnEarlierLeaderIsNotBelieved) {
  const auto parse = [](const std::string& text, auto message) {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
    return message;
  };
  v1::RunSpec spec = parse(
      "project: 'p' directory: '/' suites { name: 's' runner: RUNNER_KIND_LINE command: 'c' }",
      v1::RunSpec());
  ASSERT_TRUE(CompleteSpec(spec).ok());
  Scheduler scheduler({.term = 200});
  const v1::LegNote list = parse(
      "listed { listing { tests { id: 'a' } tests { id: 'b' } } hardware { model: 'cpu' simulated: "
      "true } }",
      v1::LegNote());
  scheduler.Resume({1, scheduler.Plan(spec), spec, 0, {{0, {list}}}});
  scheduler.EndReplay(1, 0);
  v1::WorkerRecord worker = parse("name: 'w' slots { id: 7 run: 1 places: 0 }", v1::WorkerRecord());
  *worker.mutable_inventory() = SimulatedInventory("cpu").value();
  scheduler.Resume(1, worker, 0);
  const auto leased_after = [&](const std::string& holding) {
    scheduler.Receive(1, parse("slot: 7 holding { ready {} " + holding + " }", v1::Report()), 0);
    scheduler.Advance(0);
    std::string ids;
    for (const auto& [to, order] : scheduler.TakeActions().orders) {
      for (const auto& test : order.shard().tests()) ids += test.id();
    }
    return ids;
  };
  // The leader of term 100 heard that the slot was empty, leased it a test, and died.
  EXPECT_EQ(leased_after("term: 100"), "");
  EXPECT_EQ(leased_after("term: 200 started: 0 waiting: true"), "b");
}

}  // namespace
}  // namespace muster
