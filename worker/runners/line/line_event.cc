#include "worker/runners/line/line_event.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/names.h"

namespace muster {
namespace {

using nlohmann::json;
using Kind = LineEvent::Kind;

constexpr size_t kMaxMapEntries = 256;
constexpr size_t kMaxPropertyBytes = 4096;
constexpr double kMaxSeconds = 1e8;

// Null counts as absent. Throws if the field has another type.
template <typename T>
std::optional<T> Optional(const json& object, const char* name) {
  const auto field = object.find(name);
  if (field == object.end() || field->is_null()) return std::nullopt;
  try {
    return field->get<T>();
  } catch (const json::exception&) {
    throw std::invalid_argument(absl::StrCat("\"", name, "\" has the wrong type"));
  }
}

std::string Text(const json& object, const char* name) {
  return Optional<std::string>(object, name).value_or("");
}

std::string Required(const json& object, const char* name) {
  std::string text = Text(object, name);
  if (text.empty()) throw std::invalid_argument(absl::StrCat("it has no \"", name, "\""));
  return text;
}

std::string Shorten(const Secrets& secrets, const std::string& text, size_t limit) {
  return ToUtf8(Clip(Masked(secrets, text), limit));
}

// Calls `add` for each entry of an object, in the order of their names and up to the limit.
template <typename Add>
void ForEachEntry(const json& object, const char* name, const Secrets& secrets, LineEvent& event,
                  Add add) {
  const auto field = object.find(name);
  if (field == object.end() || field->is_null()) return;
  if (!field->is_object()) {
    throw std::invalid_argument(absl::StrCat("\"", name, "\" must be an object"));
  }
  const auto note = [&](const std::string& cut) {
    absl::StrAppend(&event.cut, event.cut.empty() ? "" : "; ", cut);
  };
  size_t count = 0, longest = 0;
  for (const auto& entry : field->items()) {
    if (++count > kMaxMapEntries) {
      note(absl::StrCat(field->size(), " ", name, " were cut to ", kMaxMapEntries));
      break;
    }
    const std::string key = Masked(secrets, entry.key());
    longest = std::max(longest, key.size());
    add(ToUtf8(key.substr(0, kMaxNameBytes)), entry.value());
  }
  if (longest > kMaxNameBytes) {
    note(absl::StrCat("names of ", name, " were cut to ", kMaxNameBytes, " bytes"));
  }
}

std::map<std::string, std::string> ReadTexts(const json& object, const char* name,
                                             const Secrets& secrets, LineEvent& event) {
  std::map<std::string, std::string> texts;
  ForEachEntry(object, name, secrets, event, [&](const std::string& key, const json& value) {
    if (value.is_string()) texts[key] = ToUtf8(value.get<std::string>().substr(0, kMaxNameBytes));
  });
  return texts;
}

void ReadResult(const json& object, const Secrets& secrets, LineEvent& event) {
  v1::Attempt& attempt = event.attempt;
  const auto outcome = ParseName<v1::Outcome>("outcome", Required(object, "outcome"));
  if (!outcome.ok() || *outcome == v1::OUTCOME_LOST) {
    throw std::invalid_argument("\"outcome\" must be passed, failed, skipped, xfailed or not_run");
  }
  attempt.set_outcome(*outcome);
  attempt.set_xpassed(*outcome == v1::OUTCOME_PASSED &&
                      Optional<bool>(object, "xpassed").value_or(false));
  attempt.set_traceback(Text(object, "traceback"));
  const auto seconds = Optional<double>(object, "seconds");
  event.has_seconds = seconds.has_value();
  attempt.set_seconds(std::clamp(seconds.value_or(0), 0.0, kMaxSeconds));
  attempt.set_gpu_memory_bytes(
      std::clamp(Optional<double>(object, "gpu_memory_bytes").value_or(0), 0.0, 1e15));
  event.gpu_fault = Optional<bool>(object, "gpu_fault");
  ForEachEntry(object, "metrics", secrets, event, [&](const std::string& name, const json& value) {
    double& number = (*attempt.mutable_metrics())[name];
    if (value.is_number()) {
      number = value.get<double>();
    } else if (!value.is_string() || !absl::SimpleAtod(value.get<std::string>(), &number)) {
      throw std::invalid_argument("the metric \"" + name + "\" is not a number");
    }
  });
  ForEachEntry(object, "properties", secrets, event,
               [&](const std::string& name, const json& value) {
                 if (!value.is_string()) {
                   throw std::invalid_argument("the property \"" + name + "\" is no string");
                 }
                 (*attempt.mutable_properties())[name] =
                     Shorten(secrets, value.get<std::string>(), kMaxPropertyBytes);
               });
}

LineEvent ReadEvent(const json& object, const Secrets& secrets) {
  static const auto* kinds = new std::map<std::string, Kind>{{"collecting", Kind::kCollecting},
                                                             {"spool", Kind::kSpool},
                                                             {"ready", Kind::kReady},
                                                             {"test", Kind::kTest},
                                                             {"listed", Kind::kListed},
                                                             {"started", Kind::kStarted},
                                                             {"next", Kind::kNext},
                                                             {"result", Kind::kResult},
                                                             {"error", Kind::kError},
                                                             {"warning", Kind::kWarning},
                                                             {"live", Kind::kLive},
                                                             {"pause", Kind::kPause},
                                                             {"stop", Kind::kStop},
                                                             {"join", Kind::kJoin},
                                                             {"input", Kind::kInput},
                                                             {"one_process", Kind::kOneProcess},
                                                             {"session", Kind::kSession},
                                                             {"meet", Kind::kMeet},
                                                             {"failing", Kind::kFailing}};
  if (!object.is_object()) throw std::invalid_argument("it is not a JSON object");
  const auto kind = kinds->find(Required(object, "event"));
  if (kind == kinds->end()) throw std::invalid_argument("there is no such event");

  LineEvent event{.kind = kind->second, .path = Text(object, "path")};
  event.attempt.set_message(Text(object, "message"));
  event.attempt.set_output(Text(object, "output"));
  switch (event.kind) {
    case Kind::kReady:
      event.rerun = Optional<std::vector<std::string>>(object, "rerun").value_or(event.rerun);
      event.takes_offers = Optional<bool>(object, "takes_offers").value_or(false);
      event.updates_tree = Optional<bool>(object, "updates_tree").value_or(false);
      event.versions = ReadTexts(object, "versions", secrets, event);
      event.seeds = ReadTexts(object, "seeds", secrets, event);
      break;
    case Kind::kLive:
      event.on = Optional<bool>(object, "on").value_or(true);
      break;
    case Kind::kInput:
      event.id = Required(object, "id");
      event.facts = ReadTexts(object, "facts", secrets, event);
      event.obstacle = event.cut.empty() ? ToUtf8(Text(object, "obstacle"))
                                         : "pytest's controller gives too much to its nodes";
      break;
    case Kind::kNext:
      event.id = Text(object, "took");
      break;
    case Kind::kTest:
      event.test.set_id(Required(object, "id"));
      event.test.set_group(Shorten(secrets, Text(object, "group"), kMaxMessageBytes));
      event.test.set_together(ToUtf8(Clip(Text(object, "together"), kMaxMessageBytes)));
      if (const auto markers = Optional<std::vector<std::string>>(object, "markers")) {
        event.test.mutable_markers()->Add(markers->begin(), markers->end());
      }
      if (const auto skip = Optional<std::string>(object, "skip")) {
        event.test.set_skip(Shorten(secrets, *skip, kMaxMessageBytes));
      }
      break;
    case Kind::kListed:
      event.listed.set_max_failures(
          std::clamp(Optional<double>(object, "max_failures").value_or(0), 0.0, 1e9));
      event.listed.set_processes(
          std::clamp<double>(Optional<double>(object, "processes").value_or(0), 0, kMaxSlots));
      event.listed.set_auto_processes(Optional<bool>(object, "auto_processes").value_or(false));
      event.listed.set_keep_order(Optional<bool>(object, "keep_order").value_or(false));
      event.listed.set_verbose(Optional<bool>(object, "verbose").value_or(false));
      event.listed.set_junit_path(ToUtf8(Clip(Text(object, "junit"), kMaxMessageBytes)));
      break;
    case Kind::kStarted:
      event.id = Required(object, "id");
      event.select = Text(object, "select");
      break;
    case Kind::kResult:
      event.id = Required(object, "id");
      ReadResult(object, secrets, event);
      break;
    case Kind::kFailing:
      ReadResult(object, secrets, event);
      break;
    case Kind::kError:
      event.error_kind =
          ParseName<v1::ErrorKind>("kind", Required(object, "kind")).value_or(v1::ERROR_KIND_FLEET);
      if (event.error_kind > v1::ERROR_KIND_EXIT) {
        throw std::invalid_argument("\"kind\" must be collection, setup or exit");
      }
      break;
    default:
      break;
  }
  return event;
}

}  // namespace

absl::StatusOr<LineEvent> ParseLineEvent(std::string_view line, const Secrets& secrets) {
  try {
    return ReadEvent(json::parse(ToUtf8(line), nullptr, /*allow_exceptions=*/false), secrets);
  } catch (const std::invalid_argument& error) {
    return Invalid("broke the line protocol with `", Masked(secrets, line).substr(0, 200),
                   "`: ", error.what());
  }
}

std::string ListCommand() { return R"({"op":"list"})"; }

std::string RunCommand(const std::string& id) {
  return R"({"op":"run","tests":[)" + json(id).dump() + "]}";
}

std::string NextCommand(const std::optional<std::string>& id) {
  return R"({"op":"next","test":)" + (id ? json(*id).dump() : "null") + "}";
}

std::string ReseedCommand() { return R"({"op":"reseed"})"; }

std::string InputCommand(const v1::NodeInput& input) {
  return json({{"op", "input"}, {"input", input.json()}}).dump();
}

std::string PrepareCommand(const v1::Order::Prepare& order) {
  return json({{"op", "prepare"}, {"slot", absl::StrCat(order.slot())}, {"number", order.number()}})
      .dump();
}

std::string OutcomesCommand(const v1::Order::SumUp& order) {
  json tests = json::array();
  for (const auto& test : order.tests()) {
    json& entry = tests.emplace_back(json::array({test.id(), Name(test.outcome())}));
    if (!test.has_reused()) continue;
    entry.insert(entry.end(), {test.reused().run(), test.reused().attempt().message()});
  }
  return json({{"op", "outcomes"}, {"tests", std::move(tests)}}).dump();
}

std::string FinishCommand(bool failed) {
  return json({{"op", "finish"}, {"failed", failed}}).dump();
}

std::string VariablesCommand(const std::map<std::string, std::string>& variables) {
  return json({{"op", "variables"}, {"variables", variables}}).dump();
}

std::string GoCommand() { return R"({"op":"go"})"; }

}  // namespace muster
