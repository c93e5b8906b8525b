#pragma once

#include <memory>
#include <string>

#include "worker/runners/line/line_process.h"
#include "worker/runners/runner.h"

namespace muster {

// Serves a slot with ROLE_CONTROLLER: one pytest process that prepares the leg's nodes and, at the
// end, sums up their journals. The other half is muster_pytest/controller.py.
//
// If that process is killed, the slot closes with no Report.session, and the coordinator opens
// another.
class PytestController {
 public:
  PytestController(RunnerSetup setup, Mailbox& mailbox)
      : setup_(std::move(setup)), mailbox_(mailbox) {}

  // Returns false if the process broke down, and the suite is to blame.
  absl::StatusOr<bool> Serve();

 private:
  using Heard = LineProcess::Heard;

  // Returns kEvent for `ready` or `one_process`.
  Heard AwaitStart();
  // Returns whether the suite is blameless.
  bool ReportFailedStart(Heard heard);
  // Until the slot closes, the process ends, or it has summed up. Returns as Serve does.
  absl::StatusOr<bool> Obey();
  absl::Status SumUp(const v1::Order::SumUp& order);
  // Hangs up, and waits. Sets `summary_path` if the process names one.
  Heard AwaitExit(double limit, std::string& summary_path);
  // Whether a signal ended it, which may have been nothing to do with the suite.
  bool ReportIfKilled(Heard heard);

  RunnerSetup setup_;
  Mailbox& mailbox_;
  std::unique_ptr<LineProcess> process_;
};

}  // namespace muster
