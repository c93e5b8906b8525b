#include "worker/runners/offers.h"

#include <sys/socket.h>

#include <algorithm>

namespace muster {
namespace {

constexpr size_t kMaxOpen = 64;
// What a runner reads at once. A test with a longer id waits until the runner asks.
constexpr size_t kMaxPacketBytes = 4096;

}  // namespace

Offers::Offers() {
  int sockets[2] = {-1, -1};  // Without them, no runner can be started.
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, sockets);
  writer_ = Descriptor(sockets[0]);
  reader_ = Descriptor(sockets[1]);
}

void Offers::Make(std::deque<LeasedTest>& tests, const TestFilter& wanted) {
  while (!tests.empty() && open_.size() < kMaxOpen) {
    const std::string& id = tests.front().id;
    if (wanted && !wanted(id)) return;
    if (id.size() > kMaxPacketBytes || send(writer_.get(), id.data(), id.size(), 0) < 0) return;
    open_.push_back(std::move(tests.front()));
    tests.pop_front();
  }
}

std::optional<LeasedTest> Offers::Claim(const std::string& id) {
  const auto found = std::ranges::find(open_, id, &LeasedTest::id);
  if (found == open_.end()) return std::nullopt;
  LeasedTest test = std::move(*found);
  open_.erase(found);
  return test;
}

void Offers::Withdraw(std::deque<LeasedTest>& tests) {
  char packet[kMaxPacketBytes];
  for (auto place = tests.begin(); !open_.empty();) {
    const ssize_t size = recv(reader_.get(), packet, sizeof packet, MSG_DONTWAIT);
    if (size <= 0) return;
    if (auto test = Claim(std::string(packet, size))) {
      place = std::next(tests.insert(place, *std::move(test)));
    }
  }
}

void Offers::Cancel(std::deque<LeasedTest>& tests) {
  Withdraw(tests);
  tests.insert(tests.begin(), open_.begin(), open_.end());
  open_.clear();
}

}  // namespace muster
