#include "coordinator/schedule/leg/job_split.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <unordered_map>

namespace muster {
namespace {

// In microseconds, whose sums are the same on every machine.
using Time = int64_t;

// What even an empty test costs.
constexpr Time kLeastTime = 500;

// Tests that cannot be parted.
struct Unit {
  std::vector<size_t> tests;
  Time time = 0;
};

// Units of one file, which are better kept together.
struct Piece {
  void Add(size_t unit, Time its_time) {
    units.push_back(unit);
    time += its_time;
  }
  bool operator<(const Piece& other) const {
    return std::pair(time, other.units[0]) < std::pair(other.time, units[0]);
  }

  std::vector<size_t> units;
  Time time = 0;
};

// A test with no history is expected to take the mean of its file, or else of all.
std::vector<Time> ExpectedTimes(const std::vector<TestToSplit>& tests) {
  struct Mean {
    Time sum = 0;
    Time count = 0;
  } all;
  std::unordered_map<std::string_view, Mean> files;
  std::vector<Time> times(tests.size());
  for (size_t i = 0; i < tests.size(); ++i) {
    if (!tests[i].seconds) continue;
    times[i] = kLeastTime + static_cast<Time>(*tests[i].seconds * 1e6);
    if (*tests[i].seconds == 0) continue;
    for (Mean* mean : {&all, &files[tests[i].file]}) {
      *mean = {mean->sum + times[i], mean->count + 1};
    }
  }
  for (size_t i = 0; i < tests.size(); ++i) {
    if (tests[i].seconds) continue;
    const Mean& mean = files[tests[i].file].count > 0 ? files[tests[i].file] : all;
    times[i] = mean.count > 0 ? mean.sum / mean.count : 1'000'000;
  }
  return times;
}

// In the order of their least ids.
std::vector<Unit> UnitsOf(const std::vector<TestToSplit>& tests) {
  const std::vector<Time> times = ExpectedTimes(tests);
  std::vector<size_t> by_id(tests.size());
  std::iota(by_id.begin(), by_id.end(), 0);
  std::ranges::sort(by_id, {}, [&](size_t i) { return tests[i].id; });
  std::unordered_map<std::string_view, size_t> groups;
  std::vector<Unit> units;
  for (const size_t i : by_id) {
    const size_t place = tests[i].group.empty()
                             ? units.size()
                             : groups.try_emplace(tests[i].group, units.size()).first->second;
    if (place == units.size()) units.emplace_back();
    units[place].tests.push_back(i);
    units[place].time += times[i];
  }
  return units;
}

}  // namespace

std::vector<uint32_t> SplitBetweenJobs(const std::vector<TestToSplit>& tests, uint32_t jobs,
                                       uint32_t first_job) {
  const std::vector<Unit> units = UnitsOf(tests);
  Time share = 0;
  for (const Unit& unit : units) share += unit.time;
  share /= jobs;

  std::vector<uint32_t> answer(tests.size());
  std::vector<Time> loads(jobs);
  const auto freest = [&] { return std::ranges::min_element(loads) - loads.begin(); };
  const auto give = [&](size_t unit, size_t job) {
    loads[job] += units[unit].time;
    for (const size_t test : units[unit].tests) answer[test] = (job + first_job) % jobs;
  };

  // Long units go first and by themselves, since they would fit nowhere at the end.
  std::multimap<Time, size_t, std::greater<>> long_units;
  std::unordered_map<std::string_view, Piece> files;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (units[unit].time > share / 10) {
      long_units.emplace(units[unit].time, unit);
    } else {
      files[tests[units[unit].tests[0]].file].Add(unit, units[unit].time);
    }
  }
  for (const auto& [time, unit] : long_units) give(unit, freest());

  // The longest piece goes to the freest job. What does not fit there is a piece again.
  std::priority_queue<Piece> pieces;
  for (auto& [file, piece] : files) pieces.push(std::move(piece));
  while (!pieces.empty()) {
    const Piece piece = pieces.top();
    pieces.pop();
    const size_t job = freest();
    std::vector<size_t> order = piece.units;
    const auto longest =
        std::ranges::max_element(order, {}, [&](size_t unit) { return units[unit].time; });
    std::rotate(order.begin(), longest, order.end());
    Piece rest;
    for (const size_t unit : order) {
      const bool fits = loads[job] + units[unit].time <= share + share / 200;
      fits || unit == order[0] ? give(unit, job) : rest.Add(unit, units[unit].time);
    }
    if (!rest.units.empty()) pieces.push(std::move(rest));
  }
  return answer;
}

}  // namespace muster
