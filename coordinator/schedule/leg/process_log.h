#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/schedule/actions.h"

namespace muster {

// Which tests each of a leg's runner processes has run, in order. It follows from the attempts, so
// a new leader rebuilds it from the log.
class ProcessLog {
 public:
  // A moment in one process.
  struct Mark {
    std::pair<WorkerId, uint64_t> process;
    uint32_t tests = 0;
    float seconds = 0;  // That those took.
  };

  // Returns the moment before the attempt.
  Mark Add(TestNumber test, const v1::Attempt& attempt, WorkerId worker) {
    Run& run = processes_[{worker, attempt.process()}];
    const Mark before = {{worker, attempt.process()},
                         static_cast<uint32_t>(run.tests.size()),
                         static_cast<float>(run.seconds)};
    run.tests.push_back(test);
    run.seconds += attempt.seconds();
    return before;
  }
  // For a process that has run once more what came before that moment.
  void AddReplay(const Mark& mark, const v1::Attempt& attempt, WorkerId worker) {
    Run replayed = {Before(mark), mark.seconds};
    processes_[{worker, attempt.process()}] = std::move(replayed);
  }
  std::vector<TestNumber> Before(const Mark& mark) const {
    const std::vector<TestNumber>& all = processes_.at(mark.process).tests;
    return {all.begin(), all.begin() + std::min<size_t>(mark.tests, all.size())};
  }

 private:
  struct Run {
    std::vector<TestNumber> tests;
    double seconds = 0;
  };
  absl::flat_hash_map<std::pair<WorkerId, uint64_t>, Run> processes_;
};

}  // namespace muster
