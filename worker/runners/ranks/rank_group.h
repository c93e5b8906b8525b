#pragma once

#include <cmath>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/runners/line/line_process.h"
#include "worker/runners/ranks/port.h"
#include "worker/runners/ranks/rank_blame.h"
#include "worker/runners/ranks/rank_errors.h"

namespace muster {

// Several pytest processes that run each test together, and speak as one runner. The other half is
// muster_pytest/rank_step.py.
//
// Each rank gets every command, and an event such as `ready` or `result` is handed on once all have
// sent it. When a rank fails, dies or hangs, the group ends, and tells that rank's story.
class RankGroup : public LinePeer {
 public:
  static absl::StatusOr<std::unique_ptr<LinePeer>> Start(const Command& command, uint32_t count,
                                                         Mailbox& mailbox, int abort_signal);
  ~RankGroup() override;

  Heard Listen(double deadline, bool unhurried) override;
  LineEvent& event() override { return event_; }
  void Send(const std::string& command) override;
  void HangUp() override;
  void Reject(const std::string& why) override;

  std::string TakeOutput() override;
  bool has_reported_error() const override { return errors_.any(); }
  ProcessRecord& record() override { return record_; }

  std::string ending() const override { return ending_.value_or(exit_.Describe()); }
  bool ended_well() const override { return !ending_ && exit_.Succeeded(); }
  const Exit& exit() const override { return exit_; }
  std::optional<uint32_t> rank() const override { return blamed_; }

 private:
  struct Rank {
    uint32_t number = 0;
    std::unique_ptr<LineProcess> process;
    // Its events that wait for the other ranks'.
    std::deque<LineEvent> waiting;
    // Its latest of each kind.
    LineEvent collecting;
    LineEvent started;
    std::optional<LineEvent> failure;
    // What has been taken from its process, and not handed on.
    std::string output;
    bool gone = false;
    // It passed its test and knew the next, so it needs no `run`.
    bool gone_on = false;

    bool settled() const { return gone || failure || !waiting.empty(); }
    bool in_shared_work() const { return !started.attempt.message().empty(); }
    const std::string& GatherOutput() { return output += process->TakeOutput(); }
  };

  RankGroup(Port port, uint32_t count, Mailbox& mailbox, int abort_signal)
      : port_(std::move(port)),
        mailbox_(mailbox),
        abort_signal_(abort_signal),
        record_(mailbox),
        errors_(mailbox, count) {}

  // Takes in what the ranks have sent, without waiting. Returns whether there was anything.
  bool Read();
  // Returns whether the doorbell rang.
  bool Wait(double deadline);
  void Accept(Rank& rank, LineEvent event);
  void AcceptStarted(Rank& rank, LineEvent event);
  void AcceptExit(Rank& rank);
  // For a rank that has failed or died. If it only `follows` another, that one gets time to speak.
  void Suspect(Rank& rank, bool follows);
  // For when every rank has an event waiting.
  void TakeStep();

  // These end the group.
  void EndForSuspect();
  void EndForFailure(Rank& rank);
  void EndForHang();
  void End(Heard heard);
  // Sends the signal to all ranks but `spared`, and kills those that outlast it.
  void Stop(int signal, const Rank* spared = nullptr);
  // Stops all ranks, and says where each was.
  std::vector<RankSighting> StopAndLook();
  // Makes that rank's output the group's, followed by the others' if there are `sightings`.
  void Blame(std::optional<uint32_t> rank, const std::vector<RankSighting>& sightings = {});

  const Port port_;
  Mailbox& mailbox_;
  const int abort_signal_;
  ProcessRecord record_;
  RankErrors errors_;
  std::vector<Rank> ranks_;
  std::deque<LineEvent> events_;  // For the owner, before the group's end.
  LineEvent event_;

  bool ready_ = false;
  bool in_test_ = false;
  bool promised_ = false;  // The ranks have been told the next test.
  bool hung_up_ = false;
  bool told_of_shared_work_ = false;
  // Rank 0's summary. It only speaks for the leg if no other rank goes wrong as it exits.
  std::optional<LineEvent> session_;
  bool others_went_wrong_ = false;

  Rank* suspect_ = nullptr;
  bool suspect_follows_ = false;
  double give_up_at_ = INFINITY;

  std::optional<Heard> end_;
  std::optional<uint32_t> blamed_;
  std::optional<std::string> ending_;
  Exit exit_;
  std::string last_output_;
};

}  // namespace muster
