#include "common/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"

namespace muster {

std::string EnumName(const google::protobuf::EnumDescriptor& type, int value) {
  const auto* entry = type.FindValueByNumber(value);
  if (value == 0 || entry == nullptr) return "";
  const size_t prefix = type.value(0)->name().size() - std::string_view("UNSPECIFIED").size();
  return absl::AsciiStrToLower(entry->name().substr(prefix));
}

absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type, const std::string& what,
                              const std::string& name) {
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
  std::vector<std::string> known;
  for (int i = 1; i < type.value_count(); ++i) {
    known.push_back(EnumName(type, type.value(i)->number()));
    if (known.back() == word) return type.value(i)->number();
  }
  return Invalid("unknown ", what, " \"", name, "\" (known: ", absl::StrJoin(known, ", "), ")",
                 DidYouMean(word, known));
}

bool IsFailure(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_FAILED || outcome == v1::OUTCOME_CRASHED ||
         outcome == v1::OUTCOME_TIMED_OUT;
}

bool IsSimulated(const v1::Inventory& inventory) {
  return (inventory.cpu().simulated() && inventory.cpu_slots() > 0) ||
         std::ranges::any_of(inventory.gpus(),
                             [](const v1::Gpu& gpu) { return gpu.hardware().simulated(); });
}

bool IsPushToMain(const v1::Trigger& trigger) {
  return trigger.event() == v1::EVENT_PUSH && trigger.ref() == "refs/heads/main";
}

bool IsFinal(v1::Status status) { return status >= v1::STATUS_PASSED; }

void Count(const v1::RunEvent::Result& result, v1::Counts& counts) {
  if (result.verdict() == v1::VERDICT_FLAKY) counts.set_flaky(counts.flaky() + 1);
  if (result.excused()) counts.set_excused(counts.excused() + 1);
  switch (result.outcome()) {
    case v1::OUTCOME_PASSED:
      return counts.set_passed(counts.passed() + 1);
    case v1::OUTCOME_FAILED:
      return counts.set_failed(counts.failed() + 1);
    case v1::OUTCOME_CRASHED:
      return counts.set_crashed(counts.crashed() + 1);
    case v1::OUTCOME_TIMED_OUT:
      return counts.set_timed_out(counts.timed_out() + 1);
    case v1::OUTCOME_SKIPPED:
      return counts.set_skipped(counts.skipped() + 1);
    case v1::OUTCOME_XFAILED:
      return counts.set_xfailed(counts.xfailed() + 1);
    default:
      return counts.set_not_run(counts.not_run() + 1);
  }
}

uint32_t Failures(const v1::Counts& counts) {
  return counts.failed() + counts.crashed() + counts.timed_out();
}

uint32_t Blocking(const v1::Counts& counts) { return Failures(counts) - counts.excused(); }

uint32_t Finished(const v1::Counts& counts) {
  return counts.passed() + Failures(counts) + counts.skipped() + counts.xfailed() +
         counts.not_run();
}

}  // namespace muster
