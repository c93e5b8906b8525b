#include "cli/coordinator_target.h"

#include "cli/interrupts.h"
#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/model/selector.h"
#include "common/net/address.h"

namespace muster {

bool WantsGpus(const v1::RunSpec& spec) {
  const Selector gpu = *Selector::Parse("!cpu");
  return std::any_of(spec.suites().begin(), spec.suites().end(), [&](const v1::Suite& suite) {
    return std::any_of(suite.on().begin(), suite.on().end(),
                       [&](const std::string& on) { return Selector::Parse(on)->Overlaps(gpu); });
  });
}

namespace {

absl::StatusOr<CoordinatorTarget> OpenFor(const TargetOptions& options,
                                          const EmbeddedFleet::Purpose& purpose,
                                          bool patient = true) {
  StartLogging(LogStyle::kQuiet);
  std::unique_ptr<EmbeddedFleet> embedded;
  std::unique_ptr<SlurmFleet> slurm;
  std::vector<std::string> targets;
  Credentials credentials;
  if (options.slurm) {
    ASSIGN_OR_RETURN(slurm, SlurmFleet::Start(options, purpose.own_machine));
    targets = {slurm->target()};
    credentials = slurm->credentials();
  } else if (options.remote.coordinator.empty()) {
    ASSIGN_OR_RETURN(embedded, EmbeddedFleet::Start(options, purpose));
    targets = {embedded->target()};
  } else if (!options.simulate.empty()) {
    return Invalid("--simulate is for a run without a coordinator; for a fleet, start ",
                   "`muster worker --simulate`");
  } else {
    ASSIGN_OR_RETURN(targets, ParseTargets(options.remote.coordinator));
    ASSIGN_OR_RETURN(credentials, LoadCredentials(options.remote));
  }
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(options.reconnect_timeout));
  const Connection::Patience patience = {patient ? seconds : 0, [] { return CaughtSignal() != 0; }};
  ASSIGN_OR_RETURN(Connection connection, Connection::Open(targets, credentials, patience));
  return CoordinatorTarget{std::move(embedded), std::move(slurm), std::move(connection)};
}

}  // namespace

absl::StatusOr<CoordinatorTarget> CoordinatorTarget::Open(const TargetOptions& options,
                                                          const v1::RunSpec& spec) {
  return OpenFor(options, {true, WantsGpus(spec), spec.trigger().event() == v1::EVENT_UNSPECIFIED});
}

absl::StatusOr<CoordinatorTarget> CoordinatorTarget::OpenToRepeat(const TargetOptions& options) {
  return OpenFor(options, {true, true, GetEnv("CI").empty()});
}

absl::StatusOr<CoordinatorTarget> CoordinatorTarget::OpenToRead(const TargetOptions& options,
                                                                bool patient) {
  return OpenFor(options, {}, patient);
}

absl::Status CoordinatorTarget::StartWorkers(const v1::RunSpec& spec, double queue_seconds) const {
  if (slurm == nullptr) return absl::OkStatus();
  return slurm->StartWorkers(connection, spec.directory(), queue_seconds);
}

}  // namespace muster
