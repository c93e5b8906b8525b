#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "coordinator/schedule/leg/estimates.h"
#include "coordinator/schedule/leg/ordering.h"
#include "coordinator/schedule/leg/test_order.h"

namespace muster {

struct Shard {
  std::vector<TestNumber> tests;
  bool fresh = false;  // Each test must be the first in its process.
};

// About so many seconds of work. A stretch that is longer is still taken whole, up to
// `most_seconds`.
struct ShardSize {
  static constexpr double kAll = std::numeric_limits<double>::infinity();

  double seconds = 0;
  double most_seconds = 0;
  // A stretch that is longer than this goes out in parts, each a quarter as long as this.
  double big_seconds = kAll;
  // Up to so much, a group that stays whole takes along the tests that lie between its own.
  double span_seconds = kAll;
  // Of the tests that go alone, those under this go in the order of the list, and not by length.
  double short_seconds = 0;
};

// The tests of one leg that no slot holds.
class TestQueue {
 public:
  // What the queue has for a process.
  struct Prospect {
    bool found = false;
    bool alone = false;  // Only an idle slot may take it.
    // Of the tests that go before that, and which the process has passed.
    double passed_seconds = 0;
  };

  TestQueue(const Estimates& estimates, const TestOrder& order)
      : estimates_(estimates), order_(order) {}

  void PushBack(const Stretch& tests, bool fresh = false);
  void PushFront(const Stretch& tests);
  // It gets a shard to itself, which only an idle slot gets, as a fresh test does. These go before
  // all others, the longest first.
  void PushAlone(TestNumber test, bool fresh);
  // How many of those should take longer, counted no further than `most`.
  size_t AloneOver(double seconds, size_t most) const;

  // No shard holds tests from both sides of this place.
  void PushBreak();

  // Looks only so far from the front. A new process finds any test.
  Prospect Look(const ShardSize& size, const Position& position) const {
    return Find(size, position).prospect;
  }
  // Takes what Look finds, which is at least one test.
  Shard Take(const ShardSize& size, const Position& position);
  // Whether the process has passed what a new one would take. The queue must not be empty.
  bool HasPassedFront(const Position& position) const;

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  void Clear();
  double Seconds() const;

 private:
  // As SplitIntoPieces gives them.
  struct Entry {
    std::span<const TestNumber> left() const { return std::span(tests).subspan(taken); }

    Stretch tests;
    size_t taken = 0;
    // If it has several sequences, the first test of each.
    std::vector<TestNumber> firsts;
    bool fresh = false;
    double known_seconds = 0;
    size_t unknown = 0;
    bool ends_shard = false;
  };
  using Alone = std::multimap<double, Entry, std::greater<>>;
  struct Found {
    Prospect prospect;
    std::optional<Alone::const_iterator> alone;
    size_t index = 0;  // Otherwise, in `entries_`.
  };

  Entry MakeEntry(Stretch tests, bool fresh);
  void Insert(size_t index, const Stretch& tests, bool fresh);
  double Seconds(const Entry& entry) const;
  static bool HasPassed(const Position& position, const Entry& entry);
  Found Find(const ShardSize& size, const Position& position) const;
  // These add to the shard and to its seconds, and return whether they took all of the entry.
  bool TakeFromStretch(size_t index, const ShardSize& size, Shard& shard, double& seconds);
  bool TakeFromSpan(size_t index, const ShardSize& size, Shard& shard, double& seconds);

  const Estimates& estimates_;
  const TestOrder& order_;
  Alone alone_;
  std::deque<Entry> entries_;
  size_t size_ = 0;
};

}  // namespace muster
