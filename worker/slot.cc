#include "worker/slot.h"

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/runner_traits.h"
#include "worker/blame.h"
#include "worker/hardware/cpu.h"
#include "worker/hardware/masks.h"
#include "worker/hardware/probe.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/pytest/controller.h"
#include "worker/runners/ranks/torchrun.h"
#include "worker/versions.h"

namespace muster {
namespace {

RunnerSetup Prepare(const v1::Lease& lease, const v1::Inventory& inventory) {
  RunnerSetup setup{.suite = lease.suite(),
                    .hardware = lease.hardware(),
                    .installed_bin_dir = std::filesystem::path(OwnExecutable()).parent_path()};
  setup.command.arguments.assign(lease.suite().command().begin(), lease.suite().command().end());

  Environment& environment = setup.command.environment = CurrentEnvironment();
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return name == "MUSTER_TOKEN_FILE" || name.starts_with("MUSTER_TLS") || name == "MUSTER_ROOT" ||
           name.starts_with("MUSTER_MATRIX_");
  });
  for (const auto& [name, value] : lease.suite().secret_env()) environment[name] = value;
  for (const auto& [axis, value] : lease.matrix()) {
    environment["MUSTER_MATRIX_" + absl::AsciiStrToUpper(axis)] = value;
  }
  std::string expected;
  for (const auto& [name, pattern] : lease.suite().expect()) expected += name + " ";
  if (!expected.empty()) environment["MUSTER_EXPECT"] = expected;
  for (const auto& [name, value] :
       Environment(lease.suite().env().begin(), lease.suite().env().end())) {
    environment[name] = value;
    absl::StrAppend(&setup.rerun_prefix, ShellQuote(name), "=", ShellQuote(value), " ");
  }
  environment.emplace(
      "OMP_NUM_THREADS",
      absl::StrCat(std::max(lease.cores() / std::max(lease.suite().ranks(), 1U), 1U)));
  environment["MUSTER_HARDWARE"] = lease.hardware().model();
  environment["MUSTER_SLOT"] = absl::StrCat(lease.number());
  const uint32_t sharing = std::max(lease.suite().resources().slots_per_gpu(), 1U);
  environment["MUSTER_SLOTS"] =
      absl::StrCat((inventory.gpus_size() + inventory.cpu_slots()) * sharing);
  environment.erase("MUSTER_TAKES_PROCESSES");
  if (lease.takes_processes()) environment["MUSTER_TAKES_PROCESSES"] = "1";
  environment["MUSTER_RUN"] = lease.run();
  environment["MUSTER_RUN_BEGAN"] =
      absl::StrFormat("%d.%09d", lease.submitted().seconds(), lease.submitted().nanos());
  environment.erase("MUSTER_SIMULATED");
  if (lease.hardware().simulated()) environment["MUSTER_SIMULATED"] = "1";
  std::vector<v1::Gpu> gpus;
  for (uint32_t index : lease.gpus()) gpus.push_back(inventory.gpus(index));
  SetDeviceMasks(gpus, environment);
  return setup;
}

}  // namespace

Slot::Slot(uint64_t id, const v1::Lease& lease, const v1::Inventory& inventory,
           std::shared_ptr<Workspace> workspace, GpuChecks& checks, StartupQueue& startups,
           Mailbox::Reporter reporter)
    : replacements_(MasksOf(SecretsOf(lease.suite()))),
      // Or the runner's own command would run in another environment than the test did.
      rerun_is_native_(lease.suite().setup().empty() && lease.suite().build().empty() &&
                       lease.matrix().empty()),
      checks_gpus_(checks.enabled() && !lease.gpus().empty()),
      id_(id),
      workspace_(std::move(workspace)),
      checks_(checks),
      startups_(startups),
      reporter_(std::move(reporter)),
      mailbox_(
          id, [this](v1::Report report) { Forward(std::move(report)); }, SecretsOf(lease.suite())),
      thread_([this, lease, &inventory] { Run(lease, inventory); }) {}

Slot::~Slot() {
  Abort();
  thread_.join();
}

void Slot::Abort() {
  v1::Order order;
  order.mutable_close()->set_abort(true);
  Deliver(order);
}

void Slot::Run(const v1::Lease& lease, const v1::Inventory& inventory) {
  const absl::StatusOr<bool> served = Serve(lease, inventory);
  if (const absl::Status& status = served.status(); !status.ok() && !absl::IsCancelled(status)) {
    mailbox_.ReportError(ErrorKindOf(status), Message(status),
                         std::string(status.GetPayload(Workspace::kLog).value_or(absl::Cord())));
  }
  workspace_.reset();
  v1::Report report;
  v1::Report::Closed& closed = *report.mutable_closed();
  closed.set_failed(mailbox_.faulted() || (!served.value_or(false) && !mailbox_.closing()));
  closed.set_cut_short(mailbox_.cut_short());
  closed.set_artifacts_lost(ToUtf8(mailbox_.Shorten(Message(artifacts_), kMaxMessageBytes)));
  mailbox_.Report(std::move(report));
  closed_ = true;
}

void Slot::Forward(v1::Report report) {
  // Only the slot's own thread makes the other kinds, and only those have text.
  if (report.has_started() || report.has_returned()) return reporter_(std::move(report));
  if (report.has_closed()) {
    Sanitize(report);
    return reporter_(std::move(report));
  }
  for (v1::Report& judged : AssignBlame(std::move(report), workspace_->health(), mailbox_)) {
    Sanitize(judged);
    if (session_ && judged.has_error() && judged.error().kind() != v1::ERROR_KIND_FLEET) {
      session_->NoteError(judged.error());
    }
    checks_gpus_&& judged.result().attempt().gpu_fault() ? faults_.push_back(std::move(judged))
                                                         : reporter_(std::move(judged));
  }
}

void Slot::Sanitize(v1::Report& report) const {
  if (report.has_result() && !rerun_is_native_) {
    report.mutable_result()->mutable_attempt()->clear_rerun();
  }
  Redact(replacements_, report);
}

bool Slot::CheckGpus(const v1::Lease& lease) {
  if (faults_.empty()) return true;
  std::string reason;
  for (const uint32_t gpu : lease.gpus()) {
    const std::string own = checks_.Check(gpu, [this] { return mailbox_.aborted(); });
    if (!own.empty()) reason = absl::StrCat("GPU ", gpu, " was put in quarantine: ", own);
  }
  // The check was cut short, so nobody knows whose fault it was. The tests go back.
  if (reason.empty() && mailbox_.aborted()) faults_.clear();
  for (v1::Report& report : std::exchange(faults_, {})) {
    if (!reason.empty()) {
      report.mutable_result()->mutable_attempt()->set_outcome(v1::OUTCOME_LOST);
      report.mutable_result()->mutable_attempt()->set_message(reason);
    }
    reporter_(std::move(report));
  }
  return reason.empty();
}

absl::StatusOr<bool> Slot::Serve(const v1::Lease& lease, const v1::Inventory& inventory) {
  if (!mailbox_.usable()) return absl::ResourceExhaustedError("the worker has no descriptors left");
  Workspace& workspace = *workspace_;
  RunnerSetup setup = Prepare(lease, inventory);
  setup.command.secrets = mailbox_.secrets();
  setup.command.account = workspace.zone().account;
  const FileIdentity identity(setup.command.account);
  RETURN_IF_ERROR(workspace.Enter(lease, mailbox_, setup.command));
  const absl::Cleanup leave = [&] { artifacts_ = workspace.Leave(lease, mailbox_); };
  if (!workspace.root().empty()) replacements_.emplace_back(workspace.root(), lease.root());
  setup.relocate = [&](const std::string& text) { return workspace.Relocated(text, lease); };
  setup.shared_scratch = workspace.shared_scratch();
  ASSIGN_OR_RETURN(const ScratchDirectory scratch, ScratchDirectory::Create(setup.shared_scratch));
  setup.scratch = scratch.path();
  const v1::Suite& suite = lease.suite();
  setup.command.limits = {
      suite.max_memory_bytes() > 0 ? suite.max_memory_bytes() : UsableMemory() / 5 * 4,
      suite.max_processes() > 0 ? suite.max_processes() : kDefaultMaxProcesses};
  if (suite.ranks() > 0) RETURN_IF_ERROR(ReplaceTorchrun(setup, mailbox_));
  if (!TraitsOf(suite.runner()).has_session) return Drive(lease, std::move(setup));

  setup.session =
      &session_.emplace(id_, lease,
                        SessionPart::Place{workspace.root(), setup.shared_scratch, setup.scratch,
                                           replacements_, workspace.open_blobs()},
                        mailbox_);
  const absl::Cleanup send = [&] {
    session_->SendJournal();
    session_.reset();
  };
  return lease.role() == v1::ROLE_CONTROLLER ? PytestController(std::move(setup), mailbox_).Serve()
                                             : Drive(lease, std::move(setup));
}

absl::StatusOr<bool> Slot::Drive(const v1::Lease& lease, RunnerSetup setup) {
  const Command command = setup.command;
  std::optional<Recorder> recorder;
  if (lease.suite().reuse()) {
    recorder.emplace(workspace_->Records(lease, command), lease, setup, mailbox_);
  }
  const std::shared_ptr<SharedParent> parent =
      SharedParent::Suits(lease, command) ? workspace_->Parent(lease) : nullptr;
  setup.shared_parent = parent.get();
  ASSIGN_OR_RETURN(const std::unique_ptr<Runner> runner, MakeRunner(std::move(setup), mailbox_));
  double opened = 0;
  bool started = false;
  startups_.InTurn(
      id_, [this] { return mailbox_.closing(); },
      [&] {
        opened = MonotonicSeconds();
        started = runner->Start();
      });
  if (!started) return false;
  const absl::StatusOr<Versions> versions =
      CheckVersions(runner->versions(), lease, command, mailbox_);
  if (!versions.ok()) return mailbox_.closing() ? absl::StatusOr<bool>(false) : versions.status();
  v1::Report report;
  report.mutable_ready()->mutable_versions()->insert(versions->begin(), versions->end());
  // The coordinator takes this for the cost of a new process, which is not forked.
  report.mutable_ready()->set_startup_seconds(
      std::max(MonotonicSeconds() - opened, parent == nullptr ? 0 : parent->seconds()));
  if (session_) {
    report.mutable_ready()->mutable_seeds()->insert(session_->seeds().begin(),
                                                    session_->seeds().end());
  }
  report.mutable_ready()->set_gives_back(runner->GivesBack());
  mailbox_.Report(std::move(report));

  while (!mailbox_.closing()) {
    if (mailbox_.TakeListRequest()) {
      if (!runner->List()) return false;
    } else if (mailbox_.HasTests()) {
      const bool sound = runner->RunTests();
      if (!CheckGpus(lease)) break;
      if (!sound) return false;
    } else {
      runner->Idle();
    }
  }
  runner->Stop();
  return true;
}

}  // namespace muster
