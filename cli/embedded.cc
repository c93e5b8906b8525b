#include "cli/embedded.h"

#include <map>

#include "cli/exit_code.h"
#include "common/base/status.h"
#include "coordinator/server/coordinator.h"
#include "worker/hardware/probe.h"
#include "worker/hardware/simulate.h"
#include "worker/process/launcher.h"
#include "worker/worker.h"

namespace muster {
namespace {

// Workers in this process cannot be lost, only slow, or suspended with the rest of it.
constexpr double kLeaseSeconds = 365 * 24 * 3600.0;

absl::StatusOr<std::vector<Worker::Options>> Workers(const TargetOptions& options,
                                                     bool probe_gpus) {
  std::vector<Worker::Options> workers = {{.name = "local", .inventory = CpuInventory()}};
  std::map<std::string, int> seen;
  for (const std::string& text : options.simulate) {
    ASSIGN_OR_RETURN(const v1::Inventory inventory, SimulatedInventory(text));
    const std::string& model =
        (inventory.gpus().empty() ? inventory.cpu() : inventory.gpus(0).hardware()).model();
    workers.push_back(
        {.name = absl::StrCat("simulated-", model, "-", ++seen[model]), .inventory = inventory});
  }
  v1::Inventory& local = workers[0].inventory;
  local.set_cpu_slots(options.jobs.value_or(local.cores()));
  if (probe_gpus) ProbeGpus(local);
  for (const std::string& problem : local.problems()) Fail(absl::UnavailableError(problem));
  return workers;
}

}  // namespace

// A socket's own path may be only 107 bytes long, which TMPDIR alone can exceed.
EmbeddedFleet::EmbeddedFleet(LockedScratch scratch)
    : scratch_(std::move(scratch)),
      target_(absl::StrCat("unix:/proc/self/fd/", scratch_.descriptor.get(), "/socket")) {}

absl::StatusOr<std::unique_ptr<EmbeddedFleet>> EmbeddedFleet::Start(const TargetOptions& options,
                                                                    const Purpose& purpose) {
  RETURN_IF_ERROR(StartLauncher());
  ASSIGN_OR_RETURN(std::vector<Worker::Options> workers, Workers(options, purpose.wants_gpus));
  if (!purpose.runs_tests) workers.clear();
  ASSIGN_OR_RETURN(LockedScratch scratch, LockedScratch::CreateTemporary());
  std::unique_ptr<EmbeddedFleet> self(new EmbeddedFleet(std::move(scratch)));

  ASSIGN_OR_RETURN(self->coordinator_,
                   Coordinator::Start(
                       {.core = {.policy = purpose.own_machine ? Policy::Unrestricted() : Policy(),
                                 .lease_seconds = kLeaseSeconds,
                                 .allow_simulated = true,
                                 .embedded = true},
                        .state_dir = options.database_dir.value_or(options.state_dir),
                        .listen = self->target_}));
  for (Worker::Options& worker : workers) {
    worker.coordinators = {self->target_};
    worker.storage = {.scratch = self->scratch_.folder.path(), .state_dir = options.state_dir};
    Worker& started = *self->workers_.emplace_back(std::make_unique<Worker>(worker));
    self->threads_.emplace_back([&started] {
      if (const absl::Status status = started.Run(); !status.ok()) Fail(status);
    });
  }
  for (const auto& worker : self->workers_) {
    if (!worker->AwaitJoined(absl::Seconds(30))) {
      return absl::UnavailableError("the embedded worker cannot reach its coordinator");
    }
  }
  return self;
}

EmbeddedFleet::~EmbeddedFleet() {
  for (const auto& worker : workers_) worker->Stop();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace muster
