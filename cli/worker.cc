#include "worker/worker.h"

#include <grp.h>
#include <re2/re2.h>
#include <sys/prctl.h>

#include "absl/strings/ascii.h"
#include "cli/commands.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/locked_scratch.h"
#include "cli/slurm/node.h"
#include "cli/worker_lifetime.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/selector.h"
#include "common/net/address.h"
#include "common/net/http_server.h"
#include "worker/hardware/probe.h"
#include "worker/hardware/simulate.h"
#include "worker/process/launcher.h"

namespace muster {
namespace {

absl::Status AddLabel(const std::string& text, v1::Inventory& inventory) {
  // Only what a selector could match.
  const auto selector = Selector::Parse(text);
  std::string name, value;
  if (!selector.ok() || !RE2::FullMatch(selector->text(), "([^!,<>=]+)=([^,]+)", &name, &value)) {
    return Invalid("--label ", text, ": give NAME=VALUE, as in zone=a");
  }
  (*inventory.mutable_labels())[name] = value;
  return absl::OkStatus();
}

absl::StatusOr<v1::Inventory> TakeInventory(const WorkerOptions& options,
                                            const WorkerStorage::Options& storage,
                                            const GpuChecks::Options& checks) {
  v1::Inventory inventory = CpuInventory();
  if (options.simulate) {
    ASSIGN_OR_RETURN(inventory, SimulatedInventory(*options.simulate));
  }
  if (options.cores) inventory.set_cores(std::min(inventory.cores(), *options.cores));
  if (!options.simulate) {
    std::vector<Account> accounts;
    for (const auto& account : {storage.account, storage.main_account}) {
      if (account) accounts.push_back(*account);
    }
    ProbeGpus(inventory, accounts);
    // A GPU host whose driver is broken must not turn into a CPU worker unasked.
    const bool gpu_host = !inventory.gpus().empty() || !inventory.problems().empty();
    inventory.set_cpu_slots(gpu_host ? 0 : inventory.cores());
  }
  if (options.slots) inventory.set_cpu_slots(*options.slots);
  GpuChecks::CheckAll(checks, inventory);
  for (const std::string& problem : inventory.problems()) {
    LogWarning(problem, {.worker = checks.worker});
  }
  if (inventory.cpu_slots() == 0 && inventory.gpus().empty()) {
    return Invalid("this worker has no GPU and no CPU slot; give it some with --slots");
  }
  for (const std::string& label : options.labels) RETURN_IF_ERROR(AddLabel(label, inventory));
  return inventory;
}

absl::StatusOr<std::optional<Account>> FindAccount(const std::string& name,
                                                   const RemoteOptions& remote) {
  if (name.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const Account account, Account::Find(name));
  // The worker meets the file system as that user at times, and must then have no group of root's.
  setgroups(account.groups.size(), account.groups.data());
  const FileIdentity identity(account);
  for (const std::string& secret : {remote.token_file, remote.tls_key}) {
    if (ReadFile(secret, kMaxConfigBytes).ok()) {
      return Invalid("tests that run as ", name, " could read ", secret, "; chmod 600 it");
    }
  }
  setgroups(0, nullptr);
  return account;
}

absl::StatusOr<WorkerStorage::Options> StorageOptions(const WorkerOptions& options,
                                                      const Credentials& credentials) {
  WorkerStorage::Options storage = {.state_dir = options.state_dir, .credentials = credentials};
  if (RunsUnderSlurm()) storage.check_host = CheckJobGoesOn;
  if (options.cache_gib) storage.cache_bytes = uint64_t{*options.cache_gib} << 30;
  if (options.run_as.empty() && !options.run_main_as.empty()) {
    return Invalid("--run-main-as needs --run-as too");
  }
  ASSIGN_OR_RETURN(storage.account, FindAccount(options.run_as, options.remote));
  ASSIGN_OR_RETURN(storage.main_account, FindAccount(options.run_main_as, options.remote));
  // Or a test of the same user could read the credentials from this process's memory.
  if (!storage.credentials.token.empty() || !storage.credentials.key.empty()) {
    prctl(PR_SET_DUMPABLE, 0);
  }
  return storage;
}

absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(const std::string& listen,
                                                         Worker& worker) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(listen));
  const auto readiness = [&worker] {
    return worker.IsConnected() ? absl::OkStatus()
                                : absl::UnavailableError("it has no coordinator");
  };
  return HttpServer::Start(
      address, "--metrics-listen", {},
      HttpServer::WithProbes([&worker] { return worker.RenderMetrics(); }, readiness));
}

absl::Status Work(const WorkerOptions& options, const Credentials& credentials,
                  const WorkerLifetime& lifetime) {
  Worker::Options settings{.name = PrintableLine(options.name.value_or(HostName()))};
  ASSIGN_OR_RETURN(settings.coordinators, ParseTargets(options.remote.coordinator));
  ASSIGN_OR_RETURN(settings.storage, StorageOptions(options, credentials));
  settings.checks.worker = settings.name;
  settings.checks.command = options.gpu_check;
  settings.checks.account = settings.storage.account;
  ASSIGN_OR_RETURN(settings.checks.again_seconds, ParseSeconds(options.gpu_recheck));
  unsetenv("MUSTER_PROXY");  // It may hold a password, which tests must not inherit.
  RETURN_IF_ERROR(StartLauncher());
  ASSIGN_OR_RETURN(settings.inventory, TakeInventory(options, settings.storage, settings.checks));
  RETURN_IF_ERROR(MakeStateDirectory(options.state_dir));
  CatchInterrupts();
  ASSIGN_OR_RETURN(const auto scratch, LockedScratch::Create(options.state_dir + "/scratch"));
  settings.storage.scratch = scratch.folder.path();
  RETURN_IF_ERROR(WorkerStorage::Prepare(settings.storage));

  Worker worker(settings);
  std::unique_ptr<HttpServer> metrics;
  if (options.metrics_listen) {
    ASSIGN_OR_RETURN(metrics, ServeMetrics(*options.metrics_listen, worker));
    LogInfo("its metrics are at http://" + metrics->address().ToString() + "/metrics",
            {.worker = settings.name});
  }
  return Serve(worker, lifetime);
}

absl::Status WorkForFleet(const WorkerOptions& options) {
  constexpr double kLeastSecondsToConnect = 10;
  WorkerLifetime lifetime = {.unreachable =
                                 "cannot reach a coordinator at " + options.remote.coordinator};
  ASSIGN_OR_RETURN(lifetime.drain_seconds, ParseSeconds(options.drain_timeout));
  if (options.exit_when_idle) {
    const absl::StatusOr<double> seconds = ParseSeconds(*options.exit_when_idle);
    if (!seconds.ok()) return Invalid("--exit-when-idle: ", seconds.status().message());
    lifetime.idle_seconds = *seconds;
    lifetime.unreachable_seconds = std::max(*seconds, kLeastSecondsToConnect);
  }
  ASSIGN_OR_RETURN(const Credentials credentials, LoadCredentials(options.remote));
  return Work(options, credentials, lifetime);
}

// It keeps nothing. It stays while it is idle, since another node may yet hand tests back.
absl::Status WorkForSlurmRun(WorkerOptions options) {
  ASSIGN_OR_RETURN(const Credentials credentials, PrepareNode(options));
  CatchInterrupts();
  ASSIGN_OR_RETURN(const LockedScratch state, LockedScratch::CreateTemporary());
  options.state_dir = state.folder.path();
  // Slurm's SIGKILL follows its SIGTERM after 30 s by default.
  return Work(
      options, credentials,
      {.drain_seconds = 10,
       .unreachable_seconds = 60,
       .unreachable = absl::StrCat(
           options.name.value_or(""), " cannot reach the client at ", options.remote.coordinator,
           "; if a firewall is in the way, name an open port with --slurm-port"),
       .abandoned = ClientHasEnded});
}

}  // namespace

int WorkerMain(const WorkerOptions& options) {
  const LogStyle style = options.log_format == "json" ? LogStyle::kJson : LogStyle::kText;
  StartLogging(options.of_slurm_run ? LogStyle::kQuiet : style);
  const absl::Status status =
      options.of_slurm_run ? WorkForSlurmRun(options) : WorkForFleet(options);
  return status.ok() ? kExitPassed : Fail(status);
}

}  // namespace muster
