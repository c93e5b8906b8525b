#pragma once

#include <poll.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/files.h"
#include "worker/process/descendants.h"
#include "worker/process/supervisor.h"

namespace muster {

// A pipe between this process, whose end does not block, and a child.
struct Pipe {
  enum class Direction { kToChild, kFromChild };
  static absl::StatusOr<Pipe> Create(Direction direction);

  Descriptor ours;
  Descriptor theirs;
};

// A command under a supervisor, with all that it starts. Destroying it kills them all.
class Process {
 public:
  // Gets standard output and error together, with the command's secrets masked, during the calls
  // below.
  using OnOutput = std::function<void(std::string_view)>;
  // Between a signal and the kill that follows it.
  static constexpr double kGraceSeconds = 2;

  // Looks `arguments[0]` up in the command's own PATH. `extra` become kFirstExtraDescriptor and up.
  // StartLauncher must have been called.
  static absl::StatusOr<std::unique_ptr<Process>> Start(Command command, OnOutput on_output,
                                                        const std::vector<int>& extra = {});
  ~Process();

  // Returns when one of `others` is ready or the process has ended, or with false at `deadline`.
  // Their `revents` say which are ready.
  bool Wait(std::span<pollfd> others, double deadline);
  // Takes the output that has been written so far.
  void DrainOutput();
  // Sends its group `signal` and, after a grace period, kills all that is left.
  void Terminate(int signal);
  // The two halves of Terminate.
  void Signal(int signal);
  void KillAt(double deadline);
  // Any thread may call it.
  void Tell(Request request) const;

  // For one who waits for several processes: poll these, and then call Check, which never waits.
  void AddDescriptors(std::vector<pollfd>& fds) const;
  void Check();

  // How many of its processes are copies of another, made by fork(). It reads /proc.
  size_t CountForks();

  // Set once the process and all its descendants are gone.
  const std::optional<Exit>& exit() const { return exit_; }

 private:
  Process(const Command& command, pid_t supervisor, Descriptor control, Descriptor output,
          OnOutput on_output)
      : on_lost_supervisor_(command.on_lost_supervisor),
        descendants_(supervisor),
        mask_(command.secrets),
        control_(std::move(control)),
        output_(std::move(output)),
        on_output_(std::move(on_output)) {}
  void ReadExit();

  const std::function<void()> on_lost_supervisor_;
  Descendants descendants_;
  StreamMask mask_;
  Descriptor control_;
  Descriptor output_;
  OnOutput on_output_;
  std::optional<Exit> exit_;
};

}  // namespace muster
