#include "client/follow.h"

#include <limits>

#include "absl/time/clock.h"
#include "common/base/duration.h"
#include "common/base/status.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

constexpr double kTickSeconds = 0.1;
constexpr double kReconnectSeconds = 0.2;
// A watch that lasts this long without an error has found the coordinator.
constexpr double kFoundSeconds = 10;
// GitHub kills a cancelled step after 7.5 s, and the reports must be written by then.
constexpr double kCancelSeconds = 6;
constexpr double kNever = std::numeric_limits<double>::infinity();

class Follower {
 public:
  Follower(Connection& connection, RunRecord& record, Progress& progress)
      : connection_(connection), record_(record), progress_(progress) {}

  void Step(bool interrupted) {
    if (interrupted) Cancel();
    const absl::Status status = Receive();
    const double now = MonotonicSeconds();
    progress_.Tick(now - began_);
    if (record_.over()) return;
    if (now > cancelled_at_ + kCancelSeconds || (interrupted && !status.ok())) {
      record_.Abandon(v1::STATUS_CANCELLED, "the run was interrupted", now - began_);
    } else if (!status.ok()) {
      Recover(status, now);
    }
  }

 private:
  void Cancel() {
    if (cancelled_at_ != kNever) return;
    cancelled_at_ = MonotonicSeconds();
    progress_.Say("interrupted; cancelling the run");
    const absl::Status status = connection_.Cancel(record_.run().id());
    if (status.ok()) return;
    progress_.Say("the run may still be going: " + Message(status));
    cancelled_at_ = -kNever;
  }

  absl::Status Receive() {
    if (watch_ == nullptr) watch_ = connection_.StartWatch(record_.run().id(), position_, writer_);
    absl::StatusOr<v1::WatchRunResponse> response = watch_->Next(kTickSeconds);
    if (absl::IsDataLoss(response.status()) && position_ > 0 && !std::exchange(rewound_, true)) {
      progress_.Say("reading the run from its start again: " + Message(response.status()));
      watch_.reset();
      position_ = writer_ = 0;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(response.status());
    for (v1::RunEvent& event : *response->mutable_events()) {
      // Only now is it known to be the same run. Until then, what was read is all that there is.
      if (position_ == 0 && rewound_) RETURN_IF_ERROR(record_.Restart(event.run()));
      position_ = event.position();
      writer_ = event.writer();
      broken_since_ = kNever;
      const Progress::Change change = Progress::Change::Of(event);
      RETURN_IF_ERROR(record_.Apply(std::move(event)));
      progress_.Observe(change);
    }
    return absl::OkStatus();
  }

  void Recover(const absl::Status& status, double now) {
    if (broken_since_ == kNever || now - last_error_at_ > kFoundSeconds) {
      progress_.Say("lost the coordinator, and trying again: " + Message(status));
      broken_since_ = now;
    }
    last_error_at_ = now;
    rewound_ &= position_ == 0;
    const bool hopeless = absl::IsNotFound(status) || absl::IsDataLoss(status) ||
                          absl::IsOutOfRange(status) || absl::IsUnauthenticated(status) ||
                          absl::IsPermissionDenied(status) || absl::IsFailedPrecondition(status);
    if (hopeless || now - broken_since_ > connection_.patience()) {
      return record_.Abandon(v1::STATUS_INCOMPLETE, "lost the coordinator: " + Message(status),
                             now - began_);
    }
    watch_.reset();
    absl::SleepFor(absl::Seconds(kReconnectSeconds));
    connection_.Renew();
  }

  Connection& connection_;
  RunRecord& record_;
  Progress& progress_;
  const double began_ = MonotonicSeconds();
  std::unique_ptr<Connection::Watch> watch_;
  uint64_t position_ = 0;  // Of the last event, and its writer.
  uint32_t writer_ = 0;
  // The log is being read again. A second loss with no break in between means that it is damaged.
  bool rewound_ = false;
  double cancelled_at_ = kNever;
  double broken_since_ = kNever;
  double last_error_at_ = 0;
};

}  // namespace

absl::StatusOr<RunRecord> ReadSoFar(const Connection& connection, const v1::Run& run) {
  constexpr double kQuietSeconds = 0.3;
  RunRecord record(run);
  const std::unique_ptr<Connection::Watch> watch = connection.StartWatch(run.id());
  for (bool more = true; more;) {
    absl::StatusOr<v1::WatchRunResponse> page = watch->Next(kQuietSeconds);
    if (absl::IsOutOfRange(page.status())) break;
    RETURN_IF_ERROR(page.status());
    // A page that is not full has reached the end of what is stored.
    more = IsFinal(run.status()) || page->ByteSizeLong() >= kPageBytes;
    for (v1::RunEvent& event : *page->mutable_events()) {
      RETURN_IF_ERROR(record.Apply(std::move(event)));
    }
  }
  return record;
}

void Follow(Connection& connection, RunRecord& record, Progress& progress,
            const std::function<bool()>& interrupted) {
  Follower follower(connection, record, progress);
  while (!record.over()) follower.Step(interrupted());
}

absl::StatusOr<RunRecord> ReadSoFar(const Connection& connection, const std::string& run) {
  ASSIGN_OR_RETURN(const v1::GetRunResponse found, connection.GetRun(run));
  return ReadSoFar(connection, found.run());
}

}  // namespace muster
