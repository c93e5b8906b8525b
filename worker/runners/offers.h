#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "common/base/files.h"

namespace muster {

struct LeasedTest {
  uint32_t number = 0;
  std::string id;
  bool fresh_seeds = false;  // As in Shard.
};

using TestFilter = std::function<bool(const std::string& id)>;

// Tests laid out ahead of a runner, which takes the next without waiting for the worker.
//
// Each is a packet on a socket that both the runner and the worker can read. The kernel gives a
// packet to only one of them, so the worker can take tests back while the runner is busy.
class Offers {
 public:
  Offers();

  // The runner's end.
  int descriptor() const { return reader_.get(); }
  // Those on offer, and those that the runner took and has not claimed yet.
  const std::deque<LeasedTest>& open() const { return open_; }

  // Moves tests from the front of `tests`, as many as there is room for, up to one that is not
  // `wanted`.
  void Make(std::deque<LeasedTest>& tests, const TestFilter& wanted);
  // The runner says that it took this one. Nothing if that was not on offer.
  std::optional<LeasedTest> Claim(const std::string& id);
  // Puts those that the runner has not taken back in front of `tests`.
  void Withdraw(std::deque<LeasedTest>& tests);
  // Puts all back, for a runner that will claim no more.
  void Cancel(std::deque<LeasedTest>& tests);

 private:
  Descriptor writer_;
  Descriptor reader_;
  std::deque<LeasedTest> open_;
};

}  // namespace muster
