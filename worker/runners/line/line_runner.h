#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/runners/line/line_peer.h"
#include "worker/runners/pytest/fork_server.h"
#include "worker/runners/runner.h"

namespace muster {

// Runs tests in a warm process that speaks the line protocol, and replaces that when it must.
// With Suite.ranks, a RankGroup takes the place of that process.
class LineRunner : public Runner {
 public:
  LineRunner(RunnerSetup setup, Mailbox& mailbox, int abort_signal);

  bool GivesBack() const override { return true; }
  bool Start() override { return StartProcess(/*reports_failure=*/true); }
  Versions versions() const override { return versions_; }
  bool List() override;
  bool RunTests() override;
  void Idle() override;
  void Stop() override;

  // For an owner that decides itself when a process begins and ends.
  bool has_process() const { return process_ != nullptr; }
  bool has_run_tests() const { return has_process() && process_->record().tests_run() > 0; }
  // Starts the parent of its processes if need be, and has that import what is wanted. Returns
  // false if it has reported why there is none, or the slot is closing.
  bool PrepareParent();
  // As Start, but a process that does not get ready is no error.
  bool TryToStart() { return StartProcess(/*reports_failure=*/false); }
  // These two are as List and RunTests, for the process that it has.
  std::optional<v1::Report::Listing> AskForList();
  bool RunInProcess();
  // Ends the process in good order, and reports if that goes wrong. With `ends_session`, it sums
  // up the leg first.
  void StopProcess(bool ends_session = false);

 private:
  using Heard = LinePeer::Heard;

  // One test's stay in the process.
  struct Turn {
    LeasedTest test;
    double began = 0;
    double deadline = 0;
    bool started = false;
    std::string select;
    // What the runner says that it is doing for several tests, and not for this one alone.
    std::string shared_work;
    // Its `next`: when it was asked, if that is still open, and how it was answered.
    std::optional<double> asked_at;
    bool reported_waiting = false;
    std::optional<LeasedTest> next;
    bool last = false;
  };

  bool StartProcess(bool reports_failure);
  // A retry, for one, must not have what was drawn at random as an earlier attempt was collected.
  bool IsFresh() const;
  void ForgetProcess(bool ended_well = false);
  absl::StatusOr<std::unique_ptr<LinePeer>> Launch(Command command);
  // Returns what ended the wait, and sets `file` to what was being collected then.
  Heard AwaitReady(std::string& file);
  // Answers `join` once the controller has. Returns whether it has.
  bool GiveInput();
  // For a process that ended before it was ready. Returns whether that was for its command line.
  bool ReportUsageError(Heard heard, const std::string& output);
  // Returns kEvent once the process has sent the test's result.
  Heard AwaitResult(Turn& turn);
  void AnswerNext(Turn& turn);
  // For a process that gets no more tests: returns what was promised or offered to it.
  void TakeBack(const Turn& turn);
  void Report(const Turn& turn, v1::Attempt attempt, std::optional<bool> probed = {});
  // For a process that went away during the turn. Returns false if no process can start a test.
  bool ReportLoss(const Turn& turn, Heard heard);
  void ReportInterruption(const Turn& turn);
  // Reports that the process ended or timed out while `doing` something, and forgets it.
  void Fail(v1::ErrorKind kind, Heard heard, const std::string& doing, const std::string& path = "",
            std::string output = "");
  std::string DescribeEnd(Heard heard, double limit) const;
  // For a process that is gone. The message names the rank that is to blame, if one is.
  void ReportError(v1::ErrorKind kind, const std::string& message, const std::string& output,
                   const std::string& path = "") const;

  RunnerSetup setup_;
  Mailbox& mailbox_;
  const int abort_signal_;
  std::unique_ptr<ForkServer> fork_server_;  // Only with `preload` or RunnerSetup::forks.
  bool preloads_more_ = true;
  std::unique_ptr<LinePeer> process_;
  const SharedParent* forked_from_ = nullptr;
  std::vector<std::string> rerun_;
  Versions versions_;
  bool takes_offers_ = false;
  bool last_test_was_quick_ = false;
  bool last_test_failed_ = false;
  int barren_processes_ = 0;  // In a row, that ended before they had started a test.
};

}  // namespace muster
