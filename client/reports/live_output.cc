#include "client/reports/live_output.h"

#include "absl/strings/str_cat.h"
#include "common/base/text.h"

namespace muster {

std::string LiveOutput::Line(const Slot& slot, std::string_view text) const {
  // A progress bar redraws its line after a carriage return, so only its last state counts.
  while (text.ends_with('\r')) text.remove_suffix(1);
  std::string line = paint_.Quote(text.substr(text.rfind('\r') + 1)) + "\n";
  if (!several_) return line;
  const auto& [leg, worker, number] = slot;
  const std::string of_leg =
      record_.legs().size() == 1 ? "" : record_.legs()[leg].summary.name() + " ";
  return paint_.Faint(PrintableLine(absl::StrCat("[", of_leg, worker, ":", number, "]"))) + " " +
         line;
}

std::string LiveOutput::Add(const v1::RunEvent::Output& output) {
  const Slot slot = {output.leg(), output.worker(), output.slot()};
  Unfinished& unfinished = slots_[slot];
  several_ = several_ || slots_.size() > 1 || record_.legs().size() > 1 ||
             record_.legs()[output.leg()].summary.slots() > 1;
  std::string lines;
  std::string_view rest = output.text();
  for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    lines += Line(slot, std::exchange(unfinished, {}).text.append(rest.substr(0, end)));
    rest.remove_prefix(end + 1);
  }
  unfinished.text += rest;
  return lines;
}

std::string LiveOutput::Flush(bool all) {
  std::string lines;
  for (auto& [slot, unfinished] : slots_) {
    if (!unfinished.text.empty() && (std::exchange(unfinished.waited, true) || all)) {
      lines += Line(slot, std::exchange(unfinished, {}).text);
    }
  }
  return lines;
}

}  // namespace muster
