#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "worker/process/process.h"
#include "worker/runners/mailbox.h"

namespace muster {

// A pytest process that has imported a suite's `preload` and no conftest.py, and forks one slot's
// runners. Each gets a supervisor of its own. The other half is muster_pytest/forking.py.
class ForkServer {
 public:
  // In the slot's scratch folder: more modules for it to import, as muster_pytest/preloading.py
  // lists them.
  static constexpr char kWanted[] = "/preload-wanted";

  // Returns null if it has reported why, or the slot is closing.
  static std::unique_ptr<ForkServer> Start(Command command, const v1::Suite& suite,
                                           Mailbox& mailbox);
  // Gives a script around pytest a moment to finish.
  ~ForkServer();

  int socket() const { return socket_.get(); }
  bool IsAlive() const;
  // Has it import what is wanted in that folder, if anything. Returns whether it can still fork.
  bool PreloadWanted(const std::string& scratch, const v1::Suite& suite, Mailbox& mailbox);
  // Tells it to exit, and reports if that goes wrong: a script around pytest may yet fail.
  void Stop(const v1::Suite& suite, Mailbox& mailbox);

 private:
  ForkServer() = default;
  absl::Status Launch(Command command);
  // Returns false if it ends or takes too long first, or the slot is closing.
  bool AwaitImports(double limit, Mailbox& mailbox);

  ClippedBuffer output_{kMaxOutputBytes};
  Descriptor socket_;
  std::unique_ptr<Process> process_;
  double exit_seconds_ = 0;
};

}  // namespace muster
