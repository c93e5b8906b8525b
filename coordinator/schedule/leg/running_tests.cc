#include "coordinator/schedule/leg/running_tests.h"

#include <algorithm>
#include <cmath>

namespace muster {
namespace {

// A test is overdue after so many times its usual time, and never before the least.
constexpr double kTimesUsual = 3;
constexpr double kLeastSeconds = 10;
constexpr double kSecondsWithoutHistory = 30;
constexpr size_t kMostShown = 5;

}  // namespace

std::vector<v1::Leg::Overdue> RunningTests(const LegSlots& slots, const TestTable& tests,
                                           double submitted_at) {
  std::vector<v1::Leg::Overdue> running;
  for (const auto& [id, slot] : slots) {
    if (slot->holdings.started.empty() || slot->holdings.waiting) continue;
    const TestNumber test = slot->holdings.started.front();
    v1::Leg::Overdue& one = running.emplace_back();
    one.set_id(tests[test].id);
    one.set_worker(slot->worker_name);
    one.set_began(slot->busy_since - submitted_at);
    if (tests.estimates().HasHistory(test)) one.set_usual_seconds(tests.estimates().Seconds(test));
  }
  std::ranges::stable_sort(running, {}, &v1::Leg::Overdue::began);
  return running;
}

std::vector<v1::Leg::Overdue> OverdueTests(const LegSlots& slots, const TestTable& tests,
                                           double now, double submitted_at) {
  std::vector<v1::Leg::Overdue> overdue = RunningTests(slots, tests, submitted_at);
  std::erase_if(overdue, [&](const v1::Leg::Overdue& test) {
    const double allowed = test.has_usual_seconds()
                               ? std::max(kTimesUsual * test.usual_seconds(), kLeastSeconds)
                               : kSecondsWithoutHistory;
    return now - submitted_at - test.began() < allowed;
  });
  overdue.resize(std::min(overdue.size(), kMostShown));
  return overdue;
}

double LongestWait(const LegSlots& slots, const TestTable& tests, double now) {
  double longest = 0;
  for (const auto& [id, slot] : slots) {
    if (slot->holdings.started.empty() || slot->holdings.waiting) continue;
    const double expected = tests.estimates().Seconds(slot->holdings.started.front());
    longest = std::max(longest, std::abs(expected - (now - slot->busy_since)));
  }
  return longest;
}

}  // namespace muster
