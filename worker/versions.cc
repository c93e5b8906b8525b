#include "worker/versions.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "worker/runners/pytest/plugin.h"
#include "worker/runners/script.h"

namespace muster {
namespace {

Versions AskPython(const v1::Suite& suite, Command command, const Mailbox& mailbox) {
  command.arguments = {"python3", "-c", std::string(PytestPluginFile("versions.py"))};
  command.secrets.clear();  // Its output is read, and never shown.
  const auto finished =
      RunToEnd(command, ToSeconds(suite.startup_timeout()), mailbox, StopOn::kClose);
  const auto answer = nlohmann::json::parse(finished.ok() ? finished->output : "", nullptr,
                                            /*allow_exceptions=*/false);
  Versions versions;
  if (!answer.is_object()) return versions;
  for (const auto& entry : answer.items()) {
    if (entry.value().is_string()) versions[entry.key()] = entry.value();
  }
  return versions;
}

}  // namespace

absl::StatusOr<Versions> CheckVersions(Versions versions, const v1::Lease& lease, Command command,
                                       const Mailbox& mailbox) {
  const v1::Suite& suite = lease.suite();
  if (versions.empty() && (!suite.expect().empty() || !suite.setup().empty())) {
    versions = AskPython(suite, std::move(command), mailbox);
  }
  if (!lease.hardware().driver().empty()) versions["driver"] = lease.hardware().driver();
  for (auto [name, pattern] : Versions(suite.expect().begin(), suite.expect().end())) {
    for (const auto& [axis, value] : lease.matrix()) {
      absl::StrReplaceAll({{"{" + axis + "}", value}}, &pattern);
    }
    const auto found = versions.find(name);
    // As in pip, 2.5.1 matches 2.5.1+cu124.
    if (found != versions.end() &&
        (MatchesText(pattern, found->second) || MatchesText(pattern + "+*", found->second))) {
      continue;
    }
    return Invalid("it expects ", name, " ", pattern, ", and its environment has ",
                   found == versions.end() ? "none" : found->second);
  }
  return versions;
}

}  // namespace muster
