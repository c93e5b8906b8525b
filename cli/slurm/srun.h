#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/files.h"

namespace muster {

// One call of srun, whose tasks must exit when their standard input ends. Its job then ends with
// this object, or with this process if that is killed, whether it is running or still queued.
class Srun {
 public:
  // `options` are the user's, in one string. Each task reads `input`, which is on no command line
  // and in no file.
  static absl::StatusOr<std::unique_ptr<Srun>> Start(const std::string& options,
                                                     const std::vector<std::string>& command,
                                                     const std::string& input);
  // Waits for srun to end.
  ~Srun();

  // Copies to standard error what srun and its tasks have printed since the last call.
  void ShowOutput();
  // OK for as long as srun runs, and then why it ended.
  absl::Status Check();

 private:
  Srun(pid_t pid, Descriptor input, Descriptor output)
      : pid_(pid), input_(std::move(input)), output_(std::move(output)) {}

  const pid_t pid_;  // Of its supervisor.
  Descriptor input_;
  // A file in memory. Unlike a pipe, it needs no reader while the run is shown.
  const Descriptor output_;
  std::string shown_;
  bool ended_ = false;
  int wait_status_ = 0;
};

}  // namespace muster
