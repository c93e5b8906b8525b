#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/schedule/leg/bad_worker_detector.h"
#include "coordinator/schedule/leg/gpu_sharing.h"
#include "coordinator/schedule/leg/leg_log.h"
#include "coordinator/schedule/leg/reuse_plan.h"
#include "coordinator/schedule/leg/selection.h"
#include "coordinator/schedule/leg/test_table.h"

namespace muster {

// Takes each of a leg's tests from its attempts to exactly one outcome. It asks the policies what
// to do, moves the test in the table, and writes the result to the log.
class TestTracker {
 public:
  TestTracker(const v1::RunSpec& spec, const v1::Suite& suite, LegLog& log)
      : spec_(spec), suite_(suite), log_(log), table_(suite.isolate()), sharing_(spec, suite) {}

  TestTable& table() { return table_; }
  const TestTable& table() const { return table_; }
  BadWorkerDetector& detector() { return detector_; }
  const BadWorkerDetector& detector() const { return detector_; }
  GpuSharing& sharing() { return sharing_; }
  const GpuSharing& sharing() const { return sharing_; }
  const ReusePlan& reuse() const { return reuse_; }
  // Null until Begin.
  const Judge* judge() const { return judge_ ? &*judge_ : nullptr; }

  // Takes the leg's tests, and queues them for so many slots. A leg that `stops_early`, as for -x,
  // cannot wait to learn whether a failure was a worker's.
  void Begin(Selection& selection, LegHistory history, bool stops_early, size_t slots);

  // Returns true if the test stays with its slot, to run again at once in a fresh process.
  bool Record(v1::Report::Result result, WorkerId worker);
  // For all that a slot held when its worker went away, in order.
  void Lose(const std::vector<TestNumber>& tests, bool first_was_running,
            const std::string& worker_name);
  // They run once more, since nobody saw how their process ended. Their outcomes stand.
  void RepeatForExit(const std::vector<TestNumber>& tests);
  // For a slot that ends while it holds these: the tests that have passed in their whole groups,
  // on which they may build. Those must be given back with them, and their outcomes stand.
  std::vector<TestNumber> ReopenGroupsOf(const std::vector<TestNumber>& held);
  // The tests that must run before it, in a fresh process: if its next attempt is such a check, or
  // if it may build on them and ran out of GPU memory.
  std::vector<TestNumber> PredecessorsOf(TestNumber test) const;
  // For when that worker has no slot to give.
  void DropProbes(WorkerId worker);
  // Workers that were found to be bad since the last call, and the tests that showed it.
  std::vector<std::pair<WorkerId, std::string>> TakeBadWorkers() { return std::exchange(bad_, {}); }
  // These must run, though they have results that stood when they were listed.
  void Spoil(const std::vector<TestNumber>& tests, const std::string& why);
  // For a leg that has no slot. Once all other tests are over, the reusable ones take their
  // results.
  void Reuse();
  // Gives every test that lacks one an outcome. Returns whether none still owes an exit.
  bool EndAll(const std::string& reason);

  // For a leg that an earlier coordinator began: its results in order, and then what its slots
  // hold.
  absl::Status Replay(v1::RunEvent::Result result);
  void EndRecovery(const absl::flat_hash_set<TestNumber>& leased, size_t slots);

 private:
  // Marks those of the tests that must have their GPU alone.
  void PlanSharing(const std::vector<TestNumber>& tests);
  AttemptRules RulesFor(TestNumber test) const;
  NextStep ApplyAttempt(v1::RunEvent::Result& event);
  void RecordRepeat(TestNumber test, const v1::Attempt& attempt);
  // For a test that is in no line and no slot. `event` is that of its attempt, if it has just had
  // one.
  void RetryOrFinish(TestNumber test, v1::RunEvent::Result* event = nullptr);
  void Conclude(TestNumber test, v1::Outcome outcome, v1::RunEvent::Result& event);
  // What a check for pollution adds to the evidence.
  std::string DescribePollution(TestNumber test) const;
  void ConcludeUnrun(TestNumber test, const std::string& reason);
  // Returns whether it may run again.
  bool Strike(TestNumber test, v1::Attempt attempt);
  // Carries out what the detector decides.
  void Review();
  void VoidFailures(BadWorkerDetector::Decision& decision);
  // Sets aside those that are reusable, and queues the others.
  void Enqueue(const std::vector<TestNumber>& tests, size_t slots);

  const v1::RunSpec& spec_;
  const v1::Suite& suite_;
  LegLog& log_;
  TestTable table_;
  GpuSharing sharing_;
  std::optional<Judge> judge_;
  ReusePlan reuse_;
  BadWorkerDetector detector_;
  ProcessLog processes_;
  double replay_seconds_left_ = 0;
  bool stops_early_ = false;
  std::vector<std::pair<WorkerId, std::string>> bad_;
  // For each test that awaits its run in a fresh process: the error to raise if the fault is gone.
  absl::flat_hash_map<TestNumber, std::string> inherited_faults_;
};

}  // namespace muster
