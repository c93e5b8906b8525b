#include "coordinator/schedule/leg/bad_worker_detector.h"

#include <deque>

#include "tests/checks.h"

namespace muster {
namespace {

TEST(JudgeWorker, NeedsThreeConfirmedWitnessesThatAreNotRare) {
  const struct {
    const char* what;
    WorkerEvidence evidence;  // Passes, failed tests, witnesses, and those confirmed.
    bool bad;
    size_t confirmations_lacking;
    size_t opinions_wanted;
  } rows[] = {
      {"two failures", {0, 2, 0, 0}, false, 0, 0},
      {"failures that nobody else has tried", {0, 3, 0, 0}, false, 0, 1},
      {"one of them passed elsewhere", {0, 3, 1, 0}, false, 0, 3},
      {"too few witnesses", {0, 9, 2, 2}, false, 0, 3},
      {"none is confirmed", {0, 3, 3, 0}, false, 3, 3},
      {"two are confirmed", {0, 9, 9, 2}, false, 1, 3},
      {"three are confirmed", {0, 3, 3, 3}, true, 0, 3},
      {"one failure for twenty passes", {60, 3, 3, 3}, true, 0, 3},
      {"rarer than that", {61, 3, 3, 3}, false, 0, 3},
  };
  for (const auto& row : rows) {
    const WorkerFinding finding = JudgeWorker(row.evidence);
    EXPECT_EQ(finding.bad, row.bad) << row.what;
    EXPECT_EQ(finding.confirmations_lacking, row.confirmations_lacking) << row.what;
    EXPECT_EQ(finding.opinions_wanted, row.opinions_wanted) << row.what;
  }
}

// Tests fail on worker 1, and then do as the row says on worker 2 and in probes.
struct Row {
  const char* what;
  int failures;
  int passes_there;  // Of other tests on worker 1.
  bool has_retry;
  v1::Outcome elsewhere;
  v1::Outcome fresh_there;
  const char* other_kind;
  bool bad;
  int probes;
};

TEST(BadWorkerDetector, ConvictsOnlyWhenFreshProcessesFailThereAndPassElsewhere) {
  constexpr v1::Outcome kPassed = v1::OUTCOME_PASSED, kFailed = v1::OUTCOME_FAILED;
  const Row rows[] = {
      {"a bad worker", 5, 0, true, kPassed, kFailed, "avx2", true, 3},
      {"the same without retries", 5, 0, false, kPassed, kFailed, "avx2", true, 6},
      {"pollution, or flakes", 3, 1, true, kPassed, kPassed, "avx2", false, 3},
      {"the same without retries", 3, 0, false, kPassed, kPassed, "avx2", false, 6},
      {"too few", 2, 0, true, kPassed, kFailed, "avx2", false, 0},
      {"too rare", 3, 61, true, kPassed, kFailed, "avx2", false, 0},
      {"they fail everywhere", 9, 0, false, kFailed, kFailed, "avx2", false, 1},
      {"another instruction set", 5, 0, true, kPassed, kFailed, "avx512", false, 0},
  };
  for (const Row& row : rows) {
    BadWorkerDetector detector;
    detector.AddWorker(1, "avx2");
    detector.AddWorker(2, row.other_kind);
    for (int i = 0; i < row.passes_there; ++i) detector.Observe({100U + i, 1, kPassed});
    const v1::Outcome outcome = row.has_retry ? row.elsewhere : kFailed;
    int held = 0, probes = 0;
    std::deque<BadWorkerDetector::Probe> out;
    const auto offer = [&](TestNumber test, bool last) {
      held += detector.Hold(test, outcome) ? 1 : 0;
      const BadWorkerDetector::Decision decision = detector.Decide(last);
      held -= static_cast<int>(decision.released.size() + decision.probes.size());
      out.insert(out.end(), decision.probes.begin(), decision.probes.end());
    };
    for (TestNumber test = 0; test < static_cast<TestNumber>(row.failures); ++test) {
      detector.Observe({test, 1, kFailed, /*fresh=*/false});
      if (row.has_retry) detector.Observe({test, 2, row.elsewhere});
      offer(test, false);
    }
    for (; !out.empty(); out.pop_front(), ++probes) {
      const auto [test, suspect, there] = out.front();
      detector.Observe({test, there ? suspect : 2, there ? row.fresh_there : row.elsewhere});
      offer(test, false);
    }
    held -= static_cast<int>(detector.Decide(/*last=*/true).released.size());
    EXPECT_EQ(detector.IsBad(1), row.bad) << row.what;
    EXPECT_EQ(probes, row.probes) << row.what;
    EXPECT_EQ(held, 0) << row.what;
  }
}

}  // namespace
}  // namespace muster
