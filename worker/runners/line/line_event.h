#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "muster/v1/worker_service.pb.h"
#include "worker/process/secrets.h"

// The lines of the line protocol, which docs/line-protocol.md defines.
namespace muster {

struct LineEvent {
  enum class Kind {
    kCollecting,
    kSpool,
    kReady,
    kTest,
    kListed,
    kStarted,
    kNext,
    kResult,
    kError,
    kWarning,
    kLive,
    kPause,
    kStop,
    // These are only between the worker and its own pytest plugin.
    kJoin,
    kInput,
    kOneProcess,
    kSession,
    // And these only between a RankGroup and its ranks. `failing` has the fields of a result.
    kMeet,
    kFailing,
  };
  Kind kind = Kind::kReady;

  std::string id;
  std::string path;
  std::string select;
  std::vector<std::string> rerun;
  std::map<std::string, std::string> versions;
  std::map<std::string, std::string> seeds;
  // As in NodeInput.
  std::map<std::string, std::string> facts;
  std::string obstacle;
  bool takes_offers = false;
  bool updates_tree = false;
  bool on = true;
  v1::ListedTest test;
  v1::Report::Listing listed;
  // Of a result. Its message and output are also those of an error or a warning.
  v1::Attempt attempt;
  bool has_seconds = false;
  std::optional<bool> gpu_fault;
  v1::ErrorKind error_kind = v1::ERROR_KIND_UNSPECIFIED;
  // What was over a limit and has been cut, if anything, as a phrase.
  std::string cut;
};

// Masks the secrets in whatever it cuts.
absl::StatusOr<LineEvent> ParseLineEvent(std::string_view line, const Secrets& secrets = {});

std::string ListCommand();
std::string RunCommand(const std::string& id);
std::string NextCommand(const std::optional<std::string>& id);
std::string ReseedCommand();
std::string InputCommand(const v1::NodeInput& input);
std::string PrepareCommand(const v1::Order::Prepare& order);
std::string OutcomesCommand(const v1::Order::SumUp& order);
std::string FinishCommand(bool failed);
std::string VariablesCommand(const std::map<std::string, std::string>& variables);
std::string GoCommand();

}  // namespace muster
