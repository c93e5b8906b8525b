#pragma once

#include <memory>
#include <string>

#include "coordinator/schedule/scheduler.h"

namespace muster {

// What Prometheus scrapes. No label has a value that a submission chooses.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // `run` is the summary before the event.
  void Observe(const v1::Run& run, const v1::RunEvent& event);
  void ObserveCommit(double seconds);
  void ObserveLoopDelay(double seconds);
  void ObserveLostLeases(size_t count);
  // Counts the fleet and its work afresh, but so rarely that this takes a small share of the loop's
  // time. With `news`, which a client or worker is about to hear, a quick count is never put off.
  void RefreshGauges(const Scheduler& scheduler, double now, bool news);
  void DropGauges();

  // Any thread may call these two.
  void ObserveCall(const char* method, double seconds);
  // In Prometheus's text format, with the gauges as they were last taken.
  std::string Render(bool leading);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
  double count_after_ = 0;
};

}  // namespace muster
