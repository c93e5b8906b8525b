#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "worker/process/line_buffer.h"
#include "worker/process/process.h"
#include "worker/runners/line/line_peer.h"

namespace muster {

// One process that speaks the line protocol.
//
// A child that a test forks can give a result before the runner gives its own. So a result that is
// no failure waits until the runner has gone on, and a second one that differs makes it a failure.
class LineProcess : public LinePeer {
 public:
  // `abort_signal` is what it gets first when the slot is aborted. A process that is one `rank` of
  // a group marks its live output, and leaves its errors to its owner.
  static absl::StatusOr<std::unique_ptr<LineProcess>> Start(Command command, Mailbox& mailbox,
                                                            int abort_signal,
                                                            std::optional<uint32_t> rank = {});
  ~LineProcess() override;

  Heard Listen(double deadline, bool unhurried = false) override;
  LineEvent& event() override { return event_; }
  void Send(const std::string& command) override;
  void HangUp() override;
  void Reject(const std::string& why) override;

  std::string TakeOutput() override;
  bool has_reported_error() const override { return has_reported_error_; }
  ProcessRecord& record() override { return record_; }

  std::string ending() const override { return violation_.value_or(exit().Describe()); }
  bool ended_well() const override { return !violation_ && exit().Succeeded(); }
  const Exit& exit() const override { return *process_->exit(); }

  // As in Process. Check gives kEvent, kEnded or nothing.
  void AddDescriptors(std::vector<pollfd>& fds) const;
  std::optional<Heard> Check();
  void Signal(int signal) { process_->Signal(signal); }
  void KillAt(double deadline) { process_->KillAt(deadline); }

 private:
  LineProcess(Mailbox& mailbox, int abort_signal, std::optional<uint32_t> rank)
      : mailbox_(mailbox), abort_signal_(abort_signal), rank_(rank), record_(mailbox) {}
  // Goes through what has been read, as far as an event for the owner or the end of the process.
  std::optional<Heard> NextHeard();
  void ShowLive(std::string_view bytes);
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
  const std::optional<uint32_t> rank_;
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
  LineBuffer live_lines_;  // Of a rank, so that its lines do not mix with others'.
  bool paused_ = false;    // No deadline holds, as someone is debugging it.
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
