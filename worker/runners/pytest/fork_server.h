#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "worker/process/process.h"
#include "worker/runners/mailbox.h"

namespace muster {

// A pytest process that forks runners. Each gets a supervisor of its own. The other half is
// muster_pytest/forking.py.
class ForkServer {
 public:
  // In the slot's scratch folder: more modules for it to import, as muster_pytest/preloading.py
  // lists them.
  static constexpr char kWanted[] = "/preload-wanted";

  // One for a single slot, which has imported the suite's `preload` and no conftest.py. Returns
  // null if it has reported why, or the slot is closing.
  static std::unique_ptr<ForkServer> Start(Command command, const v1::Suite& suite,
                                           Mailbox& mailbox);
  // For an owner that follows its start itself.
  static absl::StatusOr<std::unique_ptr<ForkServer>> Launch(Command command,
                                                            const v1::Suite& suite);
  // Gives a script around pytest a moment to finish.
  ~ForkServer();

  // Its next byte; nothing if it ends or takes too long first, or the slot is closing.
  std::optional<char> Hear(double limit, Mailbox& mailbox);
  bool Say(char byte) const;
  // From now on its runners are of several slots, so that they outlast it and each other. Returns
  // what it has printed.
  std::string Share();
  // Has that command forked from it.
  void Adopt(Command& command) const;
  bool IsAlive() const;
  // Has it import what is wanted in that folder, if anything. Returns whether it can still fork.
  bool PreloadWanted(const std::string& scratch, const v1::Suite& suite, Mailbox& mailbox);
  // Tells it to exit, and reports if that goes wrong: a script around pytest may yet fail.
  void Stop(const v1::Suite& suite, Mailbox& mailbox);

 private:
  ForkServer() = default;
  int socket() const { return socket_.get(); }

  ClippedBuffer output_{kMaxOutputBytes};
  Descriptor socket_;
  std::unique_ptr<Process> process_;
  double exit_seconds_ = 0;
  bool shared_ = false;
};

}  // namespace muster
