#include "cli/slurm/slurm_fleet.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/slurm/certificate.h"
#include "client/reports/terminal.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "coordinator/server/coordinator.h"
#include "worker/hardware/probe.h"

namespace muster {
namespace {

// When no further worker has joined for this long, the run begins without the rest.
constexpr double kStragglerSeconds = 20;

std::string NewToken() { return absl::BytesToHexString(Gate::NewKey()); }

std::string LabelOf(const v1::WorkerStatus& worker, const char* name) {
  const auto& labels = worker.inventory().labels();
  return labels.contains(name) ? labels.at(name) : "";
}

}  // namespace

SlurmFleet::SlurmFleet(TargetOptions options) : options_(std::move(options)) {}
SlurmFleet::~SlurmFleet() = default;

absl::StatusOr<std::unique_ptr<SlurmFleet>> SlurmFleet::Start(const TargetOptions& options,
                                                              bool own_machine) {
  std::unique_ptr<SlurmFleet> self(new SlurmFleet(options));
  ASSIGN_OR_RETURN(const Access::Tls tls, MakeHostCertificate());
  self->credentials_ = {.tls = true, .authority = tls.certificate, .token = NewToken()};
  self->node_ = {.token = NewToken(), .certificate = tls.certificate};
  const Access access = {.tls = tls,
                         .tokens = {{self->credentials_.token, Caller::Anyone()},
                                    {self->node_.token, {.name = "slurm", .role = Role::kWorker}}}};
  auto coordinator =
      Coordinator::Start({.core = {.policy = own_machine ? Policy::Unrestricted() : Policy(),
                                   .embedded = true,
                                   .remote_workers = true},
                          .state_dir = options.database_dir.value_or(options.state_dir),
                          .listen = absl::StrCat("[::]:", options.slurm_port.value_or(0)),
                          .access = access});
  if (options.slurm_port && coordinator.status().message().find("cannot listen") == 0) {
    return Invalid("cannot listen on port ", *options.slurm_port, "; give another --slurm-port");
  }
  ASSIGN_OR_RETURN(self->coordinator_, std::move(coordinator));
  return self;
}

std::string SlurmFleet::target() const {
  return Address{"127.0.0.1", coordinator_->port()}.ToString();
}

absl::StatusOr<v1::ListWorkersResponse> SlurmFleet::AwaitWorkers(const Connection& connection,
                                                                 double queue_seconds) {
  double deadline = MonotonicSeconds() + queue_seconds;
  for (size_t most = 0;; absl::SleepFor(absl::Milliseconds(50))) {
    srun_->ShowOutput();
    if (CaughtSignal() != 0) return absl::CancelledError("the run was interrupted");
    RETURN_IF_ERROR(srun_->Check());
    ASSIGN_OR_RETURN(v1::ListWorkersResponse fleet, connection.ListWorkers());
    const size_t joined = fleet.workers_size();
    if (joined > most) {
      most = joined;
      deadline = MonotonicSeconds() + kStragglerSeconds;
    }
    const bool late = MonotonicSeconds() > deadline;
    if (joined == 0 && late) {
      return absl::UnavailableError(most > 0 ? "Slurm's workers left before the run could begin"
                                             : "Slurm started no worker within --queue-timeout, " +
                                                   FormatSeconds(queue_seconds));
    }
    if (joined == 0 || !absl::SimpleAtoi(LabelOf(fleet.workers(0), kWorkersLabel), &workers_)) {
      continue;
    }
    if (joined >= workers_ || late) return fleet;
  }
}

absl::Status SlurmFleet::StartWorkers(const Connection& connection, const std::string& directory,
                                      double queue_seconds) {
  node_.directory = directory;
  node_.inode = InodeOf(directory);
  std::vector<std::string> command = {OwnExecutable(), "worker", kOfSlurmRun, "--coordinator",
                                      Address{HostName(), coordinator_->port()}.ToString()};
  if (options_.jobs) command.push_back(absl::StrCat("--slots=", *options_.jobs));
  ASSIGN_OR_RETURN(srun_, Srun::Start(options_.slurm.value_or(""), command, node_.ToLine()));
  ASSIGN_OR_RETURN(const v1::ListWorkersResponse fleet, AwaitWorkers(connection, queue_seconds));

  size_t slots = 0, gpus = 0;
  for (const v1::WorkerStatus& worker : fleet.workers()) {
    slots += worker.inventory().cpu_slots();
    gpus += worker.inventory().gpus_size();
    shares_directory_ &= LabelOf(worker, kSeesDirectoryLabel) == "yes";
    for (const std::string& problem : worker.inventory().problems()) {
      Fail(absl::UnavailableError(worker.name() + ": " + problem));
    }
  }
  const size_t joined = fleet.workers_size();
  Terminal::Print(absl::StrCat("Slurm started ", Plural(joined, "worker"), ", with ",
                               Plural(slots, "CPU slot"), " and ", Plural(gpus, "GPU"), "\n"));
  if (joined < workers_) {
    Terminal::Print(absl::StrCat("warning: the run begins without ",
                                 Plural(workers_ - joined, "worker"), " that did not join\n"));
  }
  return absl::OkStatus();
}

}  // namespace muster
