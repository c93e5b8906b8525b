#pragma once

#include <map>
#include <set>
#include <string>

#include "common/net/outbox.h"
#include "coordinator/schedule/scheduler.h"
#include "coordinator/server/sink.h"

namespace muster {

// Turns workers' streams, which may break and resume, into what the scheduler expects: each report
// once and in order, and each order delivered likewise.
class Sessions {
 public:
  using Stream = Sink<v1::ServeResponse>;

  // Orders are numbered from `term`.
  Sessions(Scheduler& scheduler, uint64_t term, bool allow_simulated, double heartbeat_seconds)
      : scheduler_(scheduler),
        term_(term),
        allow_simulated_(allow_simulated),
        heartbeat_seconds_(heartbeat_seconds) {}

  // For a worker of an earlier coordinator, whose reports are stored up to `received`.
  void Resume(WorkerId worker, const std::string& name, uint64_t received);
  void EndAll(const absl::Status& status);

  void Receive(Stream& stream, v1::ServeRequest request, double now);
  void Remove(Stream& stream, double now);

  void Send(WorkerId worker, v1::Order order);
  void Expire(WorkerId worker);
  // The last report of each worker that has sent any since the last call.
  std::map<WorkerId, uint64_t> TakeReceipts() { return std::exchange(receipts_, {}); }
  // All that has been received is stored, and may be acknowledged.
  void MarkStored();
  // Writes to each stream that is ready and has something to hear. Those that are only owed an
  // acknowledgement are looked for every Fleet::RoundSeconds.
  void Flush(double now);

 private:
  struct Session {
    std::string name;
    Outbox<v1::Order> orders = Outbox<v1::Order>();
    uint64_t received = 0;
    uint64_t stored = 0;
    uint64_t acknowledged = 0;
    Stream* stream = nullptr;
    bool welcomed = false;
    double written_at = 0;
  };
  absl::Status Greet(Stream& stream, const v1::Hello& hello, double now);
  void Flush(WorkerId worker, Session& session, double now);
  void Detach(Session& session, const std::string& why);

  Scheduler& scheduler_;
  const uint64_t term_;
  const bool allow_simulated_;
  const double heartbeat_seconds_;
  std::map<WorkerId, Session> sessions_;
  std::map<Stream*, WorkerId> worker_of_;
  std::map<WorkerId, uint64_t> receipts_;
  std::set<WorkerId> with_news_;  // They may be owed a welcome or orders.
  bool all_stored_ = true;
  double swept_at_ = 0;
};

}  // namespace muster
