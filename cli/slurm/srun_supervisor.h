#pragma once

// srun's parent is a process of its own, so that the job ends even if the client is killed. A
// runner's supervisor would not do: its SIGKILL leaves a queued job in the queue.
namespace muster {

// The subcommand under which this program calls SuperviseSrun.
inline constexpr char kSuperviseSrunCommand[] = "supervise-srun";

// Runs `command` on this process's standard streams, and ends it once the pipe that is standard
// input has been closed. Returns its exit code, as a shell would.
int SuperviseSrun(char** command);

}  // namespace muster
