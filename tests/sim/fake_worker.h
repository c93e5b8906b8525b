#pragma once

#include <map>
#include <memory>

#include "coordinator/server/sessions.h"
#include "tests/sim/promises.h"
#include "tests/sim/wire.h"
#include "worker/runners/mailbox.h"
#include "worker/session_state.h"

namespace muster {

// The real SessionState and the real mailboxes, around made-up runners.
class FakeWorker {
 public:
  FakeWorker(World& world, const Scenario& scenario, Promises& promises,
             const std::string& hardware, bool bad);

  // `sessions` is null while no coordinator runs.
  void Step(Sessions* sessions);

  // The faults. A stream that breaks loses what is on its way.
  void Break(Sessions* sessions);
  void Die(Sessions* sessions);
  void Freeze(double seconds) { frozen_until_ = world_.now + seconds; }
  void CutOff(double seconds) { cut_until_ = world_.now + seconds; }
  void RepeatMessages();
  void Leave();

  const std::string& hardware() const { return hardware_; }
  WorkerId epoch() const { return epoch_; }
  bool alive() const { return alive_; }

 private:
  struct Slot {
    v1::Lease lease;
    std::unique_ptr<Mailbox> mailbox;
    double busy_until = 0;
    bool ready = false;
    std::optional<LeasedTest> running;
    std::optional<Promises::Process> process;
    bool exiting = false;
    int processes = 0;
    bool had_neighbours = false;  // Since its running test began.
    std::optional<v1::Order::SumUp> summing_up;
  };
  struct Stream {
    Wire<v1::ServeRequest> up;
    Wire<v1::ServeResponse> down;
    bool welcomed = false;
  };

  void Exchange(Sessions* sessions);
  void Hear(v1::ServeResponse response);
  void Obey(const v1::Order& order);
  // Another slot on its GPU holds memory, whatever that is doing.
  bool HasNeighbours(const Slot& slot) const;
  void EndTest(Slot& slot, const LeasedTest& test);
  void List(const Mailbox& mailbox) const;
  // These return whether the slot is still open.
  bool Work(Slot& slot);
  bool Control(Slot& slot);

  World& world_;
  const Scenario& scenario_;
  Promises& promises_;
  const std::string hardware_;
  const bool bad_;
  SessionState session_;
  WorkerId epoch_ = 0;
  std::unique_ptr<Stream> stream_;
  std::map<SlotId, Slot> slots_;
  std::map<uint64_t, uint64_t> unacknowledged_;  // Executions, by the number of their report.
  bool alive_ = true;
  bool leaving_ = false;
  bool doomed_ = false;
  double frozen_until_ = 0;
  double cut_until_ = 0;
  double heartbeat_at_ = 0;
};

}  // namespace muster
