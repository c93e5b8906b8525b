#include "coordinator/schedule/leg/overdue.h"

#include <algorithm>

namespace muster {
namespace {

// A test is overdue after so many times its usual time, and never before the least.
constexpr double kTimesUsual = 3;
constexpr double kLeastSeconds = 10;
constexpr double kSecondsWithoutHistory = 30;
constexpr size_t kMostShown = 5;

}  // namespace

std::vector<v1::Leg::Overdue> OverdueTests(const LegSlots& slots, const TestTable& tests,
                                           double now, double submitted_at) {
  std::vector<v1::Leg::Overdue> overdue;
  for (const auto& [id, slot] : slots) {
    if (slot->holdings.started.empty() || slot->holdings.waiting) continue;
    const TestNumber test = slot->holdings.started.front();
    const bool known = tests.estimates().HasHistory(test);
    const double usual = tests.estimates().Seconds(test);
    if (now - slot->busy_since <
        (known ? std::max(kTimesUsual * usual, kLeastSeconds) : kSecondsWithoutHistory)) {
      continue;
    }
    v1::Leg::Overdue& late = overdue.emplace_back();
    late.set_id(tests[test].id);
    late.set_worker(slot->worker_name);
    late.set_began(slot->busy_since - submitted_at);
    if (known) late.set_usual_seconds(usual);
  }
  std::ranges::stable_sort(overdue, {}, &v1::Leg::Overdue::began);
  overdue.resize(std::min(overdue.size(), kMostShown));
  return overdue;
}

}  // namespace muster
