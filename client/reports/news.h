#pragma once

#include <string>

#include "client/reports/live_output.h"
#include "client/reports/progress.h"

namespace muster {

// The lines that both kinds of progress print as a run goes: errors, failures, unexpected passes,
// every test of a verbose leg, and live output.
class News {
 public:
  News(const RunRecord& record, Paint paint)
      : record_(record), paint_(paint), output_(record, paint) {}

  void Observe(const Progress::Change& change);
  // The line must be safe to print.
  void Add(const std::string& line) { lines_ += line + "\n"; }
  // The lines since the last call. A runner's unfinished line is held back for a second or two.
  std::string Take(double seconds_since_start);
  std::string TakeAll();

 private:
  void AddResult(const RunRecord::Leg& leg, const RunRecord::Test& test);

  const RunRecord& record_;
  const Paint paint_;
  LiveOutput output_;
  std::string lines_;
  double flushed_at_ = 0;
};

}  // namespace muster
