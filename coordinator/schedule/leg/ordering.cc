#include "coordinator/schedule/leg/ordering.h"

#include <algorithm>
#include <queue>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace muster {
namespace {

// Below this a difference is noise, and is no reason to change the listed order.
constexpr double kNoiseSeconds = 0.05;

double Total(std::span<const TestNumber> tests, const Estimates& estimates) {
  double seconds = 0;
  for (TestNumber test : tests) seconds += estimates.Seconds(test);
  return seconds;
}

std::vector<Stretch> Sorted(std::vector<Stretch> stretches, const Estimates& estimates) {
  std::vector<std::pair<double, Stretch>> timed;
  for (Stretch& stretch : stretches) {
    const double seconds = Total(stretch, estimates);
    timed.emplace_back(seconds < kNoiseSeconds ? 0 : seconds, std::move(stretch));
  }
  std::ranges::stable_sort(timed, std::greater(), [](const auto& entry) { return entry.first; });
  for (size_t i = 0; i < timed.size(); ++i) stretches[i] = std::move(timed[i].second);
  return stretches;
}

// Plays the run ahead: slots take whole stretches, then the far half of the longest backlog.
double Makespan(const std::vector<Stretch>& stretches, const Estimates& estimates, size_t slots) {
  struct Backlog {
    std::span<const TestNumber> tests;
    double seconds = 0;
  };
  std::vector<Backlog> backlogs(slots);
  using Free = std::pair<double, size_t>;
  std::priority_queue<Free, std::vector<Free>, std::greater<>> free_at;
  for (size_t slot = 0; slot < slots; ++slot) free_at.emplace(0, slot);

  auto next = stretches.begin();
  double now = 0;
  while (!free_at.empty()) {
    now = free_at.top().first;
    const size_t slot = free_at.top().second;
    free_at.pop();
    Backlog& mine = backlogs[slot];
    if (mine.tests.empty() && next != stretches.end()) {
      mine = {*next, Total(*next, estimates)};
      ++next;
    } else if (mine.tests.empty()) {
      Backlog& other = *std::ranges::max_element(
          backlogs, {}, [](const Backlog& b) { return b.tests.empty() ? -1 : b.seconds; });
      if (other.tests.empty()) continue;
      const auto taken = other.tests.subspan(other.tests.size() / 2);
      mine = {taken, Total(taken, estimates)};
      other = {other.tests.first(other.tests.size() / 2), other.seconds - mine.seconds};
    }
    const double seconds = estimates.Seconds(mine.tests.front());
    mine = {mine.tests.subspan(1), mine.seconds - seconds};
    free_at.emplace(now + seconds, slot);
  }
  return now;
}

// Gives each test of at least so many seconds a stretch of its own, in those from `first` on.
std::vector<Stretch> WithLongTestsApart(std::vector<Stretch> stretches, size_t first,
                                        double seconds, const Estimates& estimates) {
  for (size_t i = first, end = stretches.size(); i < end; ++i) {
    for (const TestNumber test : std::exchange(stretches[i], {})) {
      const bool apart = estimates.HasHistory(test) && !estimates.StaysWhole(test) &&
                         estimates.Seconds(test) >= std::max(seconds, kNoiseSeconds);
      apart ? stretches.push_back({test}) : stretches[i].push_back(test);
    }
  }
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.empty(); });
  return Sorted(std::move(stretches), estimates);
}

// Where the last `count` stretches of several tests begin.
size_t StartOfLast(const std::vector<Stretch>& stretches, size_t count) {
  size_t first = stretches.size();
  while (first > 0 && count > 0) count -= stretches[--first].size() > 1 ? 1 : 0;
  return first;
}

// Joins neighbouring pieces for as long as a file of theirs has more tests to come.
std::vector<Stretch> SplitIntoStretches(const std::vector<TestNumber>& tests,
                                        const Estimates& estimates, const TestOrder& order) {
  const bool by_file = order.sequences() == TestOrder::Sequences::kFiles;
  absl::flat_hash_map<uint32_t, size_t> ends;
  for (size_t i = 0; by_file && i < tests.size(); ++i) ends[order.SequenceOf(tests[i])] = i + 1;
  std::vector<Stretch> stretches;
  size_t done = 0, end = 0;
  for (const std::span<const TestNumber> piece : SplitIntoPieces(tests, estimates)) {
    if (done >= end) stretches.emplace_back();
    for (const TestNumber test : piece) {
      stretches.back().push_back(test);
      if (by_file) end = std::max(end, ends[order.SequenceOf(test)]);
    }
    done += piece.size();
  }
  return stretches;
}

// Whether most of the work is in sequences that are too long for one slot.
bool SlotsShareSequences(const std::vector<TestNumber>& tests, const Estimates& estimates,
                         const TestOrder& order, size_t slots) {
  if (!order.matters()) return false;
  absl::flat_hash_map<uint32_t, double> sequences;
  for (const TestNumber test : tests) sequences[order.SequenceOf(test)] += estimates.Seconds(test);
  const double total = Total(tests, estimates);
  double shared = 0;
  for (const auto& [sequence, seconds] : sequences) {
    shared += seconds > total / static_cast<double>(slots) ? seconds : 0;
  }
  return shared > total / 2;
}

// Plays the run backwards from an even end, each slot taking the last test that is left. Played
// forwards, every slot then keeps to the order of `tests`, and no long test starts too late.
std::vector<Stretch> WithLongTestsInTime(const std::vector<TestNumber>& tests,
                                         const Estimates& estimates, size_t slots) {
  std::vector<std::span<const TestNumber>> units;
  for (const std::span<const TestNumber> piece : SplitIntoPieces(tests, estimates)) {
    const size_t step = estimates.StaysWhole(piece[0]) ? piece.size() : 1;
    for (size_t i = 0; i < piece.size(); i += step) units.push_back(piece.subspan(i, step));
  }
  const double share = Total(tests, estimates) / static_cast<double>(slots);
  std::priority_queue<double, std::vector<double>, std::greater<>> free_at;
  for (size_t slot = 0; slot < slots; ++slot) free_at.push(0);
  // By how long before the end each must start. Short ones count as points, and so stay in order.
  std::vector<std::pair<double, size_t>> starts(units.size());
  for (size_t i = units.size(); i-- > 0;) {
    const double seconds = Total(units[i], estimates);
    const double end = free_at.top();
    free_at.pop();
    free_at.push(end + seconds);
    const bool is_long = seconds >= std::max(share / 100, kNoiseSeconds);
    starts[i] = {end + (is_long ? seconds : 0), i};
  }
  std::ranges::stable_sort(starts, std::greater(), &std::pair<double, size_t>::first);
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (i == 0 || starts[i].second < starts[i - 1].second) stretches.emplace_back();
    std::ranges::copy(units[starts[i].second], std::back_inserter(stretches.back()));
  }
  return stretches;
}

}  // namespace

std::vector<std::span<const TestNumber>> SplitIntoPieces(std::span<const TestNumber> tests,
                                                         const Estimates& estimates) {
  absl::flat_hash_map<uint32_t, size_t> ends;
  for (size_t i = 0; i < tests.size(); ++i) {
    if (estimates.StaysWhole(tests[i])) ends[estimates.GroupOf(tests[i])] = i + 1;
  }
  std::vector<std::span<const TestNumber>> pieces;
  for (size_t i = 0, begin = 0, end = 0; i < tests.size(); ++i) {
    const uint32_t group = estimates.GroupOf(tests[i]);
    if (estimates.StaysWhole(tests[i])) end = std::max(end, ends[group]);
    if (i + 1 == tests.size() || (i + 1 >= end && estimates.GroupOf(tests[i + 1]) != group)) {
      pieces.push_back(tests.subspan(begin, i + 1 - begin));
      begin = i + 1;
    }
  }
  return pieces;
}

void SortAsListed(std::vector<TestNumber>& tests, const TestOrder& order) {
  if (!order.matters()) return;
  std::ranges::sort(tests, {}, [&](TestNumber test) { return order.RankOf(test); });
}

std::vector<Stretch> OrderForSlots(std::vector<TestNumber> tests, const Estimates& estimates,
                                   const TestOrder& order, size_t slots) {
  SortAsListed(tests, order);
  if (std::ranges::none_of(tests, [&](TestNumber t) { return estimates.HasHistory(t); }) ||
      (order.matters() && slots < 2)) {
    return {tests};
  }
  if (SlotsShareSequences(tests, estimates, order, slots)) {
    return WithLongTestsInTime(tests, estimates, slots);
  }
  std::vector<Stretch> best = Sorted(SplitIntoStretches(tests, estimates, order), estimates);
  if (slots < 2) return best;

  // A test that leaves its file may pay for the file's fixtures again, so the gain must be clear.
  const auto consider = [&](std::vector<Stretch> split) {
    if (split.size() == best.size()) return;
    const double seconds = Makespan(best, estimates, slots);
    if (seconds - Makespan(split, estimates, slots) > std::max(kNoiseSeconds, 0.01 * seconds)) {
      best = std::move(split);
    }
  };
  // A test matters to the end of the run if it is a twentieth of a slot's share, or a hundredth in
  // a file that runs last.
  const double share = Total(tests, estimates) / static_cast<double>(slots);
  consider(WithLongTestsApart(best, 0, share / 20, estimates));
  consider(WithLongTestsApart(best, StartOfLast(best, slots), share / 100, estimates));
  return best;
}

}  // namespace muster
