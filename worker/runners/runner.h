#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/files.h"
#include "worker/process/supervisor.h"
#include "worker/runners/mailbox.h"

namespace muster {

class Recorder;
class SessionPart;
class SharedParent;

using Versions = std::map<std::string, std::string>;

// Lists and runs one leg's tests in one slot, in as many processes as that takes. It takes tests
// from the slot's mailbox and reports there. Every call returns soon after an abort arrives.
//
// A call that returns false has reported why, unless the slot is closing; the runner is then of no
// more use.
class Runner {
 public:
  virtual ~Runner() = default;

  // See Report.Ready.
  virtual bool GivesBack() const = 0;

  virtual bool Start() = 0;
  // What it really uses, if it knows. For after Start.
  virtual Versions versions() const { return {}; }
  virtual bool List() = 0;
  // Runs some or all of the tests in the mailbox. A test that takes its process down gets its
  // result like any other.
  virtual bool RunTests() = 0;
  // Returns when the mailbox may have changed.
  virtual void Idle() = 0;
  // Ends its process in good order, and reports if that goes wrong.
  virtual void Stop() = 0;
};

struct RunnerSetup {
  // With the slot's environment and directory.
  Command command;
  v1::Suite suite;
  // A folder for this runner alone.
  std::string scratch;
  // One for all of the leg's slots on this worker.
  std::string shared_scratch;
  // A second folder, for a runner that cannot use the path of the first.
  std::shared_ptr<ScratchDirectory> spare_scratch;
  // Assignments that a command to rerun a test begins with, each followed by a space.
  std::string rerun_prefix;
  // Turns the client's paths in a shell command into the worker's.
  std::function<std::string(const std::string&)> relocate = std::identity();
  // The hardware of the slot, and the folder of the kernel executables installed with the worker.
  v1::Hardware hardware;
  std::string installed_bin_dir;
  // For a runner with RunnerTraits::has_session; otherwise null.
  SessionPart* session = nullptr;
  // With Suite.reuse, if anything can be recorded; otherwise null.
  Recorder* recorder = nullptr;
  // pytest's processes are forked from one parent, even without Suite.preload.
  bool forks = false;
  // Where pytest's first process may come from; otherwise null.
  SharedParent* shared_parent = nullptr;
};

// For a process that could not be started: a missing command is the suite's fault, and a lack of
// descriptors or disk the fleet's.
v1::ErrorKind ErrorKindOf(const absl::Status& status);

absl::StatusOr<std::unique_ptr<Runner>> MakeRunner(RunnerSetup setup, Mailbox& mailbox);

}  // namespace muster
