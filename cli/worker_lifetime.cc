#include "cli/worker_lifetime.h"

#include <csignal>
#include <future>

#include "cli/interrupts.h"
#include "cli/slurm/node.h"
#include "common/base/duration.h"
#include "common/base/log.h"
#include "worker/worker.h"

namespace muster {

absl::Status Serve(Worker& worker, const WorkerLifetime& lifetime) {
  constexpr double kHandBackSeconds = 6;
  std::future<absl::Status> ended = std::async(std::launch::async, [&] { return worker.Run(); });
  const auto await = [&](double seconds, const std::function<bool()>& done) {
    const double deadline = MonotonicSeconds() + seconds;
    while (!done() && MonotonicSeconds() < deadline && !lifetime.abandoned() &&
           ended.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    }
  };
  const auto settled = [&] { return worker.Settled(); };

  double busy_at = MonotonicSeconds(), connected_at = busy_at;
  bool idle = false, unreachable = false;
  await(INFINITY, [&] {
    const double now = MonotonicSeconds();
    if (!settled() || !worker.AwaitJoined(absl::ZeroDuration())) busy_at = now;
    if (worker.IsConnected()) connected_at = now;
    idle = now - busy_at > lifetime.idle_seconds;
    unreachable = !idle && now - connected_at > lifetime.unreachable_seconds;
    return idle || unreachable || CaughtSignal() != 0;
  });
  if (idle) LogInfo("leaving, after " + FormatSeconds(lifetime.idle_seconds) + " without work");
  // Slurm may repeat its signal, which does not mean that it is impatient.
  if (RunsUnderSlurm()) std::signal(SIGTERM, SIG_IGN);

  worker.Leave();
  await(idle || CaughtSignal() == SIGTERM ? lifetime.drain_seconds : 0, settled);
  worker.HandBack();
  await(unreachable ? 0 : kHandBackSeconds, settled);
  worker.Stop();
  const absl::Status status = ended.get();
  return status.ok() && unreachable ? absl::UnavailableError(lifetime.unreachable) : status;
}

}  // namespace muster
