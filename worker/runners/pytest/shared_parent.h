#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "worker/runners/pytest/fork_server.h"
#include "worker/runners/runner.h"

namespace muster {

// One pytest process that imports and collects for all of a leg's slots on this worker, and forks
// the first runner of each. It only saves time: where it fails, each slot starts its own process,
// and that one reports what is wrong. The other half is muster_pytest/shared_parent.py.
class SharedParent {
 public:
  // What a forked runner needs besides its descriptors.
  struct Legacy {
    std::string first_command;
    std::string output;  // What the parent printed.
  };

  // Whether a slot with that setup can be served at all.
  static bool Suits(const v1::Lease& lease, const Command& command);

  // The parent keeps in `stop_file` how far a later run's may go.
  explicit SharedParent(std::string stop_file) : stop_file_(std::move(stop_file)) {}

  // Starts the parent if nobody has, waits for it, and has `command` forked from it. Gives nothing
  // if the slot must start its own process, or is closing. Any slot's thread may call it.
  std::optional<Legacy> Adopt(Command& command, const RunnerSetup& setup, Mailbox& mailbox);
  // How long it took to start. For after Adopt.
  double seconds() const { return seconds_; }
  bool has_served_several() const { return served_ > 1; }

 private:
  // Returns whether it is ready to fork.
  bool Start(Command command, const RunnerSetup& setup, Mailbox& mailbox);

  const std::string stop_file_;
  std::atomic<double> seconds_ = 0;
  std::atomic<int> served_ = 0;
  std::timed_mutex mutex_;  // Guards all below.
  bool tried_ = false;
  std::unique_ptr<ForkServer> server_;
  Environment common_;  // The variables that must be the same for each slot.
  std::string output_;
  double serves_until_ = 0;
};

}  // namespace muster
