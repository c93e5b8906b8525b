#pragma once

#include <prometheus/labels.h>
#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "coordinator/schedule/scheduler.h"

namespace muster {

// The fleet and its work, as they are now. A standby has none, so no stale figure can pass for the
// fleet's.
std::vector<prometheus::MetricFamily> CollectFleetGauges(const Scheduler& scheduler);

// These add the label `simulated`, and also `hardware`.
prometheus::Labels Marked(bool simulated, prometheus::Labels labels);
prometheus::Labels On(const std::string& model, bool simulated, prometheus::Labels more = {});

}  // namespace muster
