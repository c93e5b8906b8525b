#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/schedule/actions.h"

namespace muster {

// The order that each process of a leg must keep. A sequence is a set of tests, of which no process
// runs one after another that comes later in the runner's list.
class TestOrder {
 public:
  enum class Sequences : uint8_t { kNone, kFiles, kWholeList };
  struct Place {
    uint32_t file = 0;
    uint32_t rank = 0;  // In the runner's list.
  };

  TestOrder() = default;
  // `places` are by test.
  TestOrder(Sequences sequences, std::vector<Place> places)
      : sequences_(sequences), places_(std::move(places)) {}

  Sequences sequences() const { return sequences_; }
  bool matters() const { return sequences_ != Sequences::kNone; }
  // These two require that it matters.
  uint32_t SequenceOf(TestNumber test) const {
    return sequences_ == Sequences::kFiles ? places_[test].file : 0;
  }
  uint32_t RankOf(TestNumber test) const { return places_[test].rank; }

 private:
  Sequences sequences_ = Sequences::kNone;
  std::vector<Place> places_;
};

// How far a process has come in each sequence.
class Position {
 public:
  // It is also at least as far as `before`, which must outlive it.
  explicit Position(const TestOrder& order, const Position* before = nullptr)
      : order_(&order), before_(before) {}

  // Whether it is too late for the process to run that test.
  bool HasPassed(TestNumber test) const;
  void Pass(TestNumber test);
  // Puts it where `other` is in the sequence of that test. Both must have the same `before`.
  void GoBack(TestNumber test, const Position& other);

 private:
  const TestOrder* order_;
  const Position* before_;
  absl::flat_hash_map<uint32_t, uint32_t> ranks_;  // The highest, by sequence.
};

}  // namespace muster
