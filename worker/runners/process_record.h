#pragma once

#include <deque>
#include <optional>
#include <string>

#include "worker/process/supervisor.h"
#include "worker/runners/mailbox.h"

namespace muster {

// What one runner process has run. Every result goes through it, to be cut to size and checked for
// a GPU fault or a lack of GPU memory.
class ProcessRecord {
 public:
  explicit ProcessRecord(Mailbox& mailbox);
  ProcessRecord(const ProcessRecord&) = delete;
  ~ProcessRecord() { Release(); }

  uint32_t tests_run() const { return tests_run_ + (held_ ? 1 : 0); }
  // Whether the process has had a sticky GPU error, and must run no more tests.
  bool poisoned() const { return poisoned_; }
  // Whether it must run no more tests: it is poisoned or retired, it has had the last failure that
  // its leg allows, or the worker is at fault.
  bool spent() const { return poisoned_ || retired_ || mailbox_.faulted(); }
  void Retire() { retired_ = true; }

  // `probed` is the answer of the runner's own probe for a GPU fault, if it has one.
  void Report(const LeasedTest& test, v1::Attempt attempt, std::optional<bool> probed = {});
  // Keeps the next result back until Release or the one after it, as it may yet be contradicted.
  void HoldNext() { hold_next_ = true; }
  bool holds() const { return held_.has_value(); }
  void Release();
  // Makes the held result a failure. Returns false if it is not that test's.
  bool Overrule(const std::string& id, const v1::Attempt& failure);

  // Warns if the process left others behind.
  void ReportLeaks(const Exit& exit) const;

 private:
  struct Held {
    LeasedTest test;
    v1::Attempt attempt;
    std::optional<bool> probed;
  };
  void Send(const LeasedTest& test, v1::Attempt attempt, std::optional<bool> probed);

  Mailbox& mailbox_;
  const uint64_t number_;
  uint32_t tests_run_ = 0;
  std::deque<std::string> recent_;
  bool poisoned_ = false;
  bool retired_ = false;
  bool hold_next_ = false;
  std::optional<Held> held_;
};

// The attempt of a test that had run for so long when its run was cancelled.
v1::Attempt Interruption(double seconds);

}  // namespace muster
