#pragma once

#include <map>
#include <string>
#include <tuple>

#include "client/reports/terminal.h"
#include "client/run_record.h"

namespace muster {

// Turns what runners are printing into whole lines, marked by slot once there are several.
class LiveOutput {
 public:
  LiveOutput(const RunRecord& record, Paint paint) : record_(record), paint_(paint) {}

  // Returns the lines that this completes.
  std::string Add(const v1::RunEvent::Output& output);
  // Ends the lines that were already unfinished at the call before, or else all of them.
  std::string Flush(bool all);

 private:
  using Slot = std::tuple<uint32_t, std::string, uint32_t>;  // Its leg, worker and number.
  struct Unfinished {
    std::string text;
    bool waited = false;
  };

  std::string Line(const Slot& slot, std::string_view text) const;

  const RunRecord& record_;
  const Paint paint_;
  std::map<Slot, Unfinished> slots_;
  bool several_ = false;
};

}  // namespace muster
