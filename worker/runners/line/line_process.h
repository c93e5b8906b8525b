#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "worker/process/line_buffer.h"
#include "worker/process/process.h"
#include "worker/runners/line/line_event.h"
#include "worker/runners/process_record.h"

namespace muster {

// One process that speaks the line protocol. It passes errors, warnings and live output on by
// itself, and hands its owner the other events one by one.
//
// A child that a test forks can give a result before the runner gives its own. So a result that is
// no failure waits until the runner has gone on, and a second one that differs makes it a failure.
class LineProcess {
 public:
  enum class Heard {
    kEvent,
    kDoorbell,
    // After any of these the process is gone.
    kEnded,  // It exited, was killed, or broke the protocol: see ending().
    kTimedOut,
    kAborted,
  };

  // `abort_signal` is what it gets first when the slot is aborted.
  static absl::StatusOr<std::unique_ptr<LineProcess>> Start(Command command, Mailbox& mailbox,
                                                            int abort_signal);
  ~LineProcess();

  // With `unhurried`, it lets events gather for a few milliseconds before it reads more.
  Heard Listen(double deadline, bool unhurried = false);
  LineEvent& event() { return event_; }
  void Send(const std::string& command);
  // Tells it to exit, after the commands that it has been sent.
  void HangUp();
  // Ends it for sending the latest event out of turn.
  void Reject(const std::string& why);

  // What it wrote since the last call and, once it is gone, what it had held back.
  std::string TakeOutput();
  // "exited with code 3", for example.
  std::string ending() const { return violation_.value_or(process_->exit()->Describe()); }
  bool ended_well() const { return !violation_ && process_->exit()->Succeeded(); }
  bool has_reported_error() const { return has_reported_error_; }
  const Exit& exit() const { return *process_->exit(); }
  ProcessRecord& record() { return record_; }

 private:
  LineProcess(Mailbox& mailbox, int abort_signal)
      : mailbox_(mailbox), abort_signal_(abort_signal), record_(mailbox) {}
  // Returns whether the event was one for the owner.
  bool Accept(std::string_view line);
  bool AcceptResult(const LineEvent& result);
  void AcceptSecondResult(const LineEvent& result, v1::Outcome first);
  // Whether it has more forks than when it was ready, and they do not end within a moment.
  bool HasLastingFork();
  void Flush();
  void Kill(std::string violation);

  Mailbox& mailbox_;
  const int abort_signal_;
  ProcessRecord record_;
  ClippedBuffer output_{kMaxOutputBytes};
  std::vector<std::string> spools_;
  Descriptor commands_;
  std::string unsent_;
  Descriptor events_;
  LineBuffer lines_;
  LineEvent event_;
  bool hung_up_ = false;
  bool live_ = false;
  bool paused_ = false;  // No deadline holds, as someone is debugging it.
  bool has_reported_error_ = false;
  bool late_ = false;
  bool warned_of_cut_ = false;
  // It has used `next`, so it may be in its next test already and cannot be stopped between two.
  bool runs_ahead_ = false;
  size_t forks_when_ready_ = 0;
  double release_at_ = 0;  // Of the held result, if nothing is heard before.
  // By the command that runs the test, which makes room for a new result when it is sent again.
  absl::flat_hash_map<std::string, v1::Outcome> results_;
  std::optional<std::string> violation_;
  std::unique_ptr<Process> process_;
};

}  // namespace muster
