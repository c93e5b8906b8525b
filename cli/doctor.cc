#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "client/project.h"
#include "client/recognition.h"
#include "client/reports/terminal.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/blob.h"
#include "common/model/legs.h"
#include "common/model/runner_traits.h"
#include "common/net/address.h"
#include "coordinator/policy/config.h"
#include "coordinator/server/access.h"
#include "worker/gpu_checks.h"
#include "worker/hardware/probe.h"
#include "worker/process/environment.h"
#include "worker/process/launcher.h"
#include "worker/runners/line/kernel_command.h"
#include "worker/runners/script.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using Answer = absl::StatusOr<std::string>;

// Prints each finding as it comes, and keeps the exit code.
class Findings {
 public:
  explicit Findings(bool json) : json_(json) {}

  // Returns whether all is well.
  bool Add(const std::string& subject, const Answer& answer) {
    Print(answer.ok() ? "ok" : "fix", subject, answer.value_or(Message(answer.status())));
    if (!answer.ok() && code_ != kExitUsage) {
      code_ = absl::IsInvalidArgument(answer.status()) ? kExitUsage : kExitIncomplete;
    }
    return answer.ok();
  }
  // For what may well be meant.
  void Note(const std::string& subject, const std::string& text) { Print("note", subject, text); }

  int Conclude() const {
    if (json_) Terminal::Print(all_.dump(1) + "\n");
    return code_;
  }

 private:
  void Print(const std::string& result, const std::string& subject, const std::string& text) {
    all_.push_back({{"result", result},
                    {"subject", PrintableLine(subject)},
                    {"message", PrintableLine(text)}});
    if (json_) return;
    const std::string word = result + std::string(6 - result.size(), ' ');
    Terminal::Print((result == "fix" ? Terminal::Colours().Bad(word) : word) +
                    PrintableLine(subject + ": " + text) + "\n");
  }

  const bool json_;
  nlohmann::ordered_json all_;
  int code_ = kExitPassed;
};

Answer CheckCoordinatorConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Load(path));
  ASSIGN_OR_RETURN(const Policy policy, ReadPolicy(file));
  ASSIGN_OR_RETURN(const Access access, Access::Read(file, fs::path(path).parent_path()));
  return absl::StrCat(Plural(policy.pools().size(), "pool"), ", ",
                      Plural(access.tokens.size(), "token"), ", ",
                      Plural(access.issuers.size(), "issuer"), access.tls ? ", TLS" : ", no TLS");
}

Answer CheckState(const std::string& folder) {
  RETURN_IF_ERROR(MakeStateDirectory(folder));
  RETURN_IF_ERROR(ScratchDirectory::Create(folder).status());
  std::error_code ignored;
  const uint64_t free = fs::space(folder, ignored).available >> 20;
  if (free < 100) {
    return absl::UnavailableError(folder +
                                  " is nearly full; make room, or give another --state-dir");
  }
  return absl::StrCat(folder, ", with ", free, " MiB free");
}

v1::Inventory CheckHardware(Findings& findings) {
  v1::Inventory inventory = CpuInventory();
  ProbeGpus(inventory);
  findings.Add("hardware",
               Plural(inventory.cores(), "core") + " and " + Plural(inventory.gpus_size(), "GPU"));
  for (const std::string& problem : std::exchange(*inventory.mutable_problems(), {})) {
    findings.Add("hardware", absl::UnavailableError(problem));
  }
  GpuChecks::CheckAll({.command = ""}, inventory);
  for (const std::string& problem : inventory.problems()) findings.Note("hardware", problem);
  for (int index = 0; index < inventory.gpus_size(); ++index) {
    const v1::Gpu& gpu = inventory.gpus(index);
    findings.Add(absl::StrCat("GPU ", index),
                 gpu.quarantine().empty()
                     ? Answer(gpu.hardware().model())
                     : absl::UnavailableError(
                           gpu.quarantine() +
                           "; look at its driver, or give the worker your own --gpu-check"));
  }
  return inventory;
}

Answer CheckRunner(const v1::Suite& suite, const std::string& directory,
                   const v1::Inventory& inventory) {
  if (!suite.setup().empty() || !suite.build().empty()) return "its program is made when it runs";
  if (TraitsOf(suite.runner()).source == RunnerTraits::Source::kKernels) {
    const std::string folder = suite.bin_dir().empty()
                                   ? fs::path(OwnExecutable()).parent_path().string()
                                   : suite.bin_dir();
    ASSIGN_OR_RETURN(const auto command, KernelCommand(inventory.cpu(), folder, directory));
    return command[0];
  }
  if (suite.command().empty()) return Plural(suite.commands_size(), "command");
  ASSIGN_OR_RETURN(const std::string program, FindCommand(suite, directory));
  // A script that starts pytest might take --version for a reason to run everything.
  const auto& words = suite.command();
  const auto pytest = std::ranges::find_if(words, [](const std::string& word) {
    return RE2::FullMatch(word, R"((?:.*/|-m)?py\.?test(?:-?[\d.]+)?)");
  });
  if (!RecogniseRunner(suite, directory).ok() || !TraitsOf(suite.runner()).python ||
      pytest == words.end()) {
    return program;
  }
  Command command = {.arguments = {words.begin(), pytest + 1},
                     .environment = CurrentEnvironment(),
                     .directory = directory};
  for (const auto& [name, value] : suite.env()) command.environment[name] = value;
  command.arguments.emplace_back("--version");
  ASSIGN_OR_RETURN(const Finished asked,
                   RunBriefly(command, /*limit_seconds=*/60, /*output_bytes=*/1000));
  std::string version;
  int major = 0;
  if (!asked.Succeeded() ||
      !RE2::PartialMatch(asked.output, R"(pytest (?:version )?((\d+)\.[\w.]+))", &version,
                         &major)) {
    return Invalid("`", ShellJoin(command.arguments), "` ", asked.Describe(),
                   ", so install pytest there or mend what it says: ",
                   absl::StripAsciiWhitespace(asked.output));
  }
  if (major < 7) return Invalid("this is pytest ", version, "; install 7.0 or later");
  return "pytest " + version;
}

// `main` is the branch that the coordinator takes for the main one.
void CheckMainBranch(const v1::RunSpec& spec, const std::string& main, bool on_fleet,
                     Findings& findings) {
  const std::string& said = spec.trigger().main_branch();
  const std::string meant = on_fleet && !said.empty() ? said : DefaultBranchOf(spec.directory());
  const std::string text = absl::StrCat(
      "muster takes it to be ", main, ", and this project's is ", meant, "; set main_branch = \"",
      meant, "\" in ", on_fleet ? "the coordinator's configuration" : "muster.toml");
  if (meant.empty() || meant == main) {
    findings.Add("main branch", main);
  } else if (on_fleet && !said.empty()) {
    findings.Add("main branch", Invalid(text));
  } else {
    findings.Note("main branch", text);  // git's default branch need not be the one that is meant.
  }
}

void CheckLegs(const Connection& connection, const v1::RunSpec& spec, bool on_fleet,
               Findings& findings) {
  const absl::StatusOr<v1::Run> plan = connection.Plan(spec);
  if (!findings.Add("plan", plan.ok() ? Answer(Plural(plan->legs_size(), "leg")) : plan.status())) {
    return;
  }
  CheckMainBranch(spec, MainBranchOf(plan->trigger()), on_fleet, findings);
  for (const std::string& warning : plan->warnings()) findings.Note("plan", warning);
  for (const v1::Leg& leg : plan->legs()) {
    if (!leg.reason().empty()) findings.Note("leg " + leg.name(), leg.reason());
  }
}

void CheckFleet(const TargetOptions& options, const std::optional<v1::RunSpec>& spec,
                Findings& findings) {
  if (const absl::Status status = LoadCredentials(options.remote).status(); !status.ok()) {
    findings.Add("credentials", status);
    return;
  }
  const absl::StatusOr<CoordinatorTarget> target = CoordinatorTarget::OpenToRead(options);
  if (!findings.Add("connection",
                    target.ok() ? Answer(options.remote.coordinator) : target.status())) {
    return;
  }
  const auto fleet = target->connection.ListWorkers();
  // Any role may ask for a blob.
  const std::string digest = DigestOf("");
  if (absl::IsInvalidArgument(fleet.status()) &&
      target->connection.OpenBlobs()->FindMissing({&digest, 1}).ok()) {
    findings.Add("credentials", "they are a worker's, and cannot submit runs");
    return;
  }
  if (!findings.Add("credentials", fleet.ok() ? Answer("they are a client's") : fleet.status())) {
    return;
  }
  findings.Add("fleet", Plural(fleet->workers_size(), "worker"));
  for (const v1::WorkerStatus& worker : fleet->workers()) {
    const std::string subject = "worker " + worker.name();
    if (!worker.taken_out().empty()) {
      findings.Note(subject, "it is taken out: " + worker.taken_out());
    }
    for (const std::string& problem : worker.inventory().problems()) {
      findings.Note(subject, problem);
    }
    for (const v1::Gpu& gpu : worker.inventory().gpus()) {
      if (!gpu.quarantine().empty()) {
        findings.Note(subject, "a GPU is in quarantine: " + gpu.quarantine());
      }
    }
  }
  if (spec) CheckLegs(target->connection, *spec, /*on_fleet=*/true, findings);
}

}  // namespace

int DoctorMain(const DoctorOptions& options) {
  if (const absl::Status status = StartLauncher(); !status.ok()) return Fail(status);
  Findings findings(options.json);
  std::optional<v1::RunSpec> spec;
  if (std::error_code ignored; options.submission.config || fs::exists("muster.toml", ignored)) {
    const absl::StatusOr<v1::RunSpec> built = BuildSpec(options.submission, GetEnv);
    if (findings.Add("configuration",
                     built.ok() ? Answer(Plural(built->suites_size(), "suite")) : built.status())) {
      spec = *built;
    }
  } else {
    findings.Note("configuration", "there is no muster.toml here");
  }
  if (options.coordinator_config) {
    findings.Add("coordinator's configuration",
                 CheckCoordinatorConfig(*options.coordinator_config));
  }
  const v1::Inventory inventory = CheckHardware(findings);
  // A fleet's workers have their own runners.
  if (!options.target.remote.coordinator.empty()) {
    CheckFleet(options.target, spec, findings);
    return findings.Conclude();
  }
  if (!findings.Add("state", CheckState(options.target.state_dir)) || !spec) {
    return findings.Conclude();
  }
  for (const v1::Suite& suite : spec->suites()) {
    findings.Add("suite " + suite.name(), CheckRunner(suite, spec->directory(), inventory));
  }
  const absl::StatusOr<CoordinatorTarget> target = CoordinatorTarget::Open(options.target, *spec);
  target.ok() ? CheckLegs(target->connection, *spec, /*on_fleet=*/false, findings)
              : void(findings.Add("state", target.status()));
  return findings.Conclude();
}

}  // namespace muster
