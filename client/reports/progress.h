#pragma once

#include <memory>
#include <string>

#include "client/reports/terminal.h"
#include "client/run_record.h"

namespace muster {

// Shows a run while it goes. It reads the record that it was made with.
class Progress {
 public:
  // What an event, which the record has just taken, was about.
  struct Change {
    static Change Of(const v1::RunEvent& event) {
      return {event.kind_case(), LegOf(event), event.result().test(), event.output()};
    }

    v1::RunEvent::KindCase kind;
    uint32_t leg;
    uint32_t test;
    v1::RunEvent::Output output;  // The record does not keep this.
  };

  virtual ~Progress() = default;
  virtual void Observe(const Change& change) = 0;
  // Called several times a second, and after each group of events.
  virtual void Tick(double seconds_since_start) = 0;
  // A line from the client itself.
  virtual void Say(const std::string& text) = 0;
};

// Plain lines: each failure as it happens, each change of a leg, and at times how far all have got.
std::unique_ptr<Progress> MakeLogProgress(const RunRecord& record, Paint paint);

// Each failure as it happens, above a line for each leg that is redrawn, and erased in the end.
std::unique_ptr<Progress> MakeLiveProgress(const RunRecord& record, Paint paint);

}  // namespace muster
