#include "coordinator/server/coordinator.h"

#include <filesystem>

#include "absl/time/clock.h"
#include "cli/commands.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "cli/site/site.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "coordinator/policy/config.h"
#include "coordinator/server/pod_label.h"

namespace muster {
namespace {

absl::Status Serve(const CoordinatorOptions& options) {
  ASSIGN_OR_RETURN(Address listen, ParseAddress(options.listen));
  Coordinator::Options settings{.core = {.allow_simulated = options.allow_simulated},
                                .state_dir = options.state_dir,
                                .database = options.database,
                                .blob_dir = options.blob_dir,
                                .listen = listen.ToString()};
  ASSIGN_OR_RETURN(settings.metrics_listen, ParseAddress(options.metrics_listen));
  ASSIGN_OR_RETURN(settings.core.lease_seconds, ParseSeconds(options.lease_timeout));
  if (settings.core.lease_seconds < 1) return Invalid("--lease-timeout must be at least 1s");
  ASSIGN_OR_RETURN(settings.core.retention_seconds, ParseSeconds(options.retention));
  if (settings.core.retention_seconds < 1) return Invalid("--retention must be at least 1s");
  if (options.config) {
    ASSIGN_OR_RETURN(const TomlTable file, TomlTable::Load(*options.config));
    ASSIGN_OR_RETURN(settings.core.policy, ReadPolicy(file));
    ASSIGN_OR_RETURN(settings.access,
                     Access::Read(file, std::filesystem::path(*options.config).parent_path()));
  }
  const bool guarded = settings.access.tls && settings.access.authenticates();
  if (!listen.IsLoopback() && !options.insecure && !guarded) {
    return Invalid("whoever reaches ", listen.ToString(),
                   " could run any command on every worker; give --config ",
                   "a [tls] table and tokens or, on a network that you trust, add --insecure");
  }
  // A browser sends its token with every request.
  settings.pages_in_the_clear = settings.metrics_listen->IsLoopback() || options.insecure;
  if (options.web_listen) {
    ASSIGN_OR_RETURN(settings.web_listen, ParseAddress(*options.web_listen));
    if (!settings.web_listen->IsLoopback() && !options.insecure && !guarded) {
      return Invalid(
          "whoever reaches ", *options.web_listen,
          " could read every run; give --config a [tls] table and tokens, or add --insecure");
    }
  }
  settings.web_url = ToUtf8(options.web_url);
  settings.make_site = [&](Gate& gate, RunCalls& calls) {
    return MakeSite(gate, calls, settings.web_url);
  };
  if (options.cache_gib) settings.blob_bytes = uint64_t{*options.cache_gib} << 30;

  CatchInterrupts();
  ASSIGN_OR_RETURN(const auto coordinator, Coordinator::Start(settings));
  std::jthread labeller;
  if (!options.label_pod.empty()) {
    ASSIGN_OR_RETURN(labeller,
                     KeepPodLabel(options.label_pod, [&] { return coordinator->leading(); }));
  }
  listen.port = coordinator->port();
  LogInfo(absl::StrCat("listening on ", listen.ToString(), ", with metrics at http://",
                       coordinator->metrics_address().ToString(), "/metrics"));
  if (!coordinator->site().empty()) LogInfo("runs and workers are shown at " + coordinator->site());
  while (CaughtSignal() == 0) absl::SleepFor(absl::Milliseconds(100));
  LogInfo("stopping");
  return absl::OkStatus();
}

}  // namespace

int CoordinatorMain(const CoordinatorOptions& options) {
  StartLogging(options.log_format == "json" ? LogStyle::kJson : LogStyle::kText);
  const absl::Status status = Serve(options);
  return status.ok() ? kExitPassed : Fail(status);
}

}  // namespace muster
