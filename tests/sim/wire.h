#pragma once

#include <deque>
#include <optional>

#include "coordinator/server/sink.h"
#include "tests/sim/scenario.h"

namespace muster {

// One direction of a stream. It keeps messages in order, and delays them.
template <typename Message>
class Wire : public Sink<Message> {
 public:
  Wire(World& world, double most_delay) : world_(world), most_delay_(most_delay) {}

  bool writable() const override { return !ended_; }
  void Write(Message message) override {
    if (ended_) return;
    if (recent_.size() == kRepeated) recent_.pop_front();
    recent_.push_back(message);
    Launch(std::move(message));
  }
  void End(const absl::Status&) override { ended_ = true; }

  std::optional<Message> Take() {
    if (flying_.empty() || flying_[0].first > world_.now) return std::nullopt;
    Message message = std::move(flying_[0].second);
    flying_.pop_front();
    return message;
  }
  // Also those that have arrived: the copy of a result may then meet its test's retry.
  void RepeatRecent() {
    if (ended_) return;
    for (const Message& message : recent_) Launch(message);
  }
  // Whether the sender has ended it, and all that it sent has arrived.
  bool drained() const { return ended_ && flying_.empty(); }

 private:
  static constexpr size_t kRepeated = 8;

  void Launch(Message message) {
    flying_.emplace_back(world_.now + world_.Chance() * most_delay_, std::move(message));
  }

  World& world_;
  const double most_delay_;
  std::deque<std::pair<double, Message>> flying_;  // With the time of arrival.
  std::deque<Message> recent_;
  bool ended_ = false;
};

}  // namespace muster
