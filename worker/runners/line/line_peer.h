#pragma once

#include <optional>
#include <string>

#include "worker/process/supervisor.h"
#include "worker/runners/line/line_event.h"
#include "worker/runners/process_record.h"

namespace muster {

// The runner's end of the line protocol: one process, or several ranks that speak as one. It passes
// errors, warnings and live output on by itself, and hands its owner the other events one by one.
class LinePeer {
 public:
  enum class Heard {
    kEvent,
    kDoorbell,
    // After any of these the peer is gone.
    kEnded,  // It exited, was killed, or broke the protocol: see ending().
    kTimedOut,
    kAborted,
  };

  virtual ~LinePeer() = default;

  // With `unhurried`, it may let events gather for a few milliseconds before it reads more.
  virtual Heard Listen(double deadline, bool unhurried = false) = 0;
  virtual LineEvent& event() = 0;
  virtual void Send(const std::string& command) = 0;
  // Tells it to exit, after the commands that it has been sent.
  virtual void HangUp() = 0;
  // Ends it for sending the latest event out of turn.
  virtual void Reject(const std::string& why) = 0;

  // What it wrote since the last call and, once it is gone, what it had held back.
  virtual std::string TakeOutput() = 0;
  virtual bool has_reported_error() const = 0;
  virtual ProcessRecord& record() = 0;

  // These are for when it is gone. The ending is "exited with code 3", for example.
  virtual std::string ending() const = 0;
  virtual bool ended_well() const = 0;
  virtual const Exit& exit() const = 0;
  // The rank that is to blame, if it has ranks and that is known.
  virtual std::optional<uint32_t> rank() const { return std::nullopt; }
};

}  // namespace muster
