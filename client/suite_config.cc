#include "client/suite_config.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/limits.h"

namespace muster {
namespace {

using Texts = google::protobuf::RepeatedPtrField<std::string>;

absl::Status Read(const TomlTable& table, const std::string& key, std::string& text) {
  ASSIGN_OR_RETURN(const auto value, table.String(key));
  text = value.value_or("");
  return absl::OkStatus();
}

absl::Status Read(const TomlTable& table, const std::string& key, Texts& texts) {
  ASSIGN_OR_RETURN(const auto values, table.Strings(key));
  texts.Add(values.begin(), values.end());
  return absl::OkStatus();
}

absl::Status ReadResources(const TomlTable& table, v1::Resources& resources) {
  ASSIGN_OR_RETURN(const auto gpus, table.Integer("gpus", 1, kMaxSlots));
  resources.set_gpus(gpus.value_or(0));
  ASSIGN_OR_RETURN(const auto cores, table.Integer("cores", 1, kMaxSlots));
  resources.set_cores(cores.value_or(0));
  if (table.IsString("slots_per_gpu")) {
    const absl::Status status = SetSlotsPerGpu(**table.String("slots_per_gpu"), resources);
    if (!status.ok()) return table.Error("slots_per_gpu", status.message());
  } else {
    ASSIGN_OR_RETURN(const auto sharing, table.Integer("slots_per_gpu", 1, kMaxSlotsPerGpu));
    resources.set_slots_per_gpu(sharing.value_or(0));
  }
  return Read(table, "lock", *resources.mutable_lock());
}

// Its values are all strings, or all tables with a name.
absl::Status ReadAxis(const TomlTable& matrix, v1::Suite::Axis& axis) {
  const auto entries = matrix.Tables(axis.name());
  if (!entries.ok()) {
    if (Read(matrix, axis.name(), *axis.mutable_values()).ok()) return absl::OkStatus();
    return matrix.Error(axis.name(), "the axis " + axis.name() +
                                         " must be a list of strings, each in quotes, or of tables "
                                         R"(such as { name = "nightly", cuda = "12.6" })");
  }
  for (const TomlTable& entry : *entries) {
    if (!entry.Has("name")) {
      return entry.Error("", "each entry of " + axis.name() + " needs a name");
    }
    std::string& name = *axis.add_values();
    RETURN_IF_ERROR(Read(entry, "name", name));
    auto& fields = *(*axis.mutable_with())[name].mutable_fields();
    for (const std::string& key : entry.Keys()) {
      if (key != "name") {
        RETURN_IF_ERROR(Read(entry, key, fields[absl::StrReplaceAll(key, {{"-", "_"}})]));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetSlotsPerGpu(const std::string& text, v1::Resources& resources) {
  uint32_t count = 0;
  const bool automatic = absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "auto");
  if (!automatic && !(absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMaxSlotsPerGpu)) {
    return Invalid("the slots for each GPU must be auto, or a number from 1 to ", kMaxSlotsPerGpu,
                   ", and not \"", text, "\"");
  }
  resources.set_slots_per_gpu(count);
  resources.set_auto_slots_per_gpu(automatic);
  return absl::OkStatus();
}

absl::Status ReadMatrix(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto matrix, table.Table("matrix"));
  for (const std::string& name : matrix ? matrix->Keys() : std::vector<std::string>()) {
    v1::Suite::Axis& axis = *suite.add_matrix();
    axis.set_name(name);
    RETURN_IF_ERROR(ReadAxis(*matrix, axis));
  }
  ASSIGN_OR_RETURN(const auto exclusions, table.Tables("exclude"));
  for (const TomlTable& entry : exclusions) {
    v1::Suite::Exclusion& exclusion = *suite.add_exclude();
    for (const std::string& key : entry.Keys()) {
      RETURN_IF_ERROR(Read(
          entry, key, key == "on" ? *exclusion.mutable_on() : (*exclusion.mutable_matrix())[key]));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadEnvironment(const TomlTable& table, v1::Suite& suite) {
  RETURN_IF_ERROR(Read(table, "setup", *suite.mutable_setup()));
  RETURN_IF_ERROR(Read(table, "setup_inputs", *suite.mutable_setup_inputs()));
  RETURN_IF_ERROR(Read(table, "preload", *suite.mutable_preload()));
  RETURN_IF_ERROR(Read(table, "build", *suite.mutable_build()));
  RETURN_IF_ERROR(Read(table, "artifacts", *suite.mutable_artifacts()));
  ASSIGN_OR_RETURN(const auto age, table.Seconds("setup_max_age"));
  if (age) *suite.mutable_setup_max_age() = ToDuration(*age);
  ASSIGN_OR_RETURN(const auto timeout, table.Seconds("setup_timeout"));
  if (timeout) *suite.mutable_setup_timeout() = ToDuration(*timeout);
  ASSIGN_OR_RETURN(const auto expect, table.StringMap("expect"));
  suite.mutable_expect()->insert(expect.begin(), expect.end());
  ASSIGN_OR_RETURN(const auto secrets, table.Strings("pass_env"));
  for (const std::string& name : secrets) (*suite.mutable_secret_env())[name] = "";
  return absl::OkStatus();
}

absl::Status ReadReuse(const TomlTable& table, v1::Suite& suite) {
  ASSIGN_OR_RETURN(const auto reuse, table.Bool("reuse"));
  if (reuse) suite.set_reuse(*reuse);
  ASSIGN_OR_RETURN(const auto age, table.Seconds("reuse_max_age"));
  if (age) *suite.mutable_reuse_max_age() = ToDuration(*age);
  RETURN_IF_ERROR(Read(table, "not_inputs", *suite.mutable_not_inputs()));
  return Read(table, "never_reuse", *suite.mutable_never_reuse());
}

absl::Status ReadPlacement(const TomlTable& table, v1::Suite& suite) {
  RETURN_IF_ERROR(ReadResources(table, *suite.mutable_resources()));
  ASSIGN_OR_RETURN(const auto group, table.String("group"));
  if (group && absl::AsciiStrToLower(*group) != "file") {
    return table.Error("group", R"("group" can only be "file")");
  }
  suite.set_whole_groups(group.has_value());
  ASSIGN_OR_RETURN(const auto isolate, table.Bool("isolate"));
  suite.set_isolate(isolate.value_or(false));
  ASSIGN_OR_RETURN(const auto ranks, table.Integer("ranks", 1, kMaxRanks));
  suite.set_ranks(ranks.value_or(0));
  ASSIGN_OR_RETURN(const auto needs, table.NamedTables("needs"));
  for (const auto& [name, entry] : needs) {
    RETURN_IF_ERROR(
        entry.Expect({"tests", "marker", "on", "gpus", "cores", "slots_per_gpu", "lock", "ranks"}));
    v1::Need& need = *suite.add_needs();
    need.set_name(name);
    RETURN_IF_ERROR(Read(entry, "tests", *need.mutable_tests()));
    RETURN_IF_ERROR(Read(entry, "marker", *need.mutable_marker()));
    RETURN_IF_ERROR(Read(entry, "on", *need.mutable_on()));
    RETURN_IF_ERROR(ReadResources(entry, *need.mutable_resources()));
    ASSIGN_OR_RETURN(const auto own_ranks, entry.Integer("ranks", 1, kMaxRanks));
    need.set_ranks(own_ranks.value_or(0));
  }
  return absl::OkStatus();
}

}  // namespace muster
