#include "cli/site/live_runs.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "client/reports/run_news.h"
#include "common/base/duration.h"
#include "common/base/status.h"

namespace muster {
namespace {

constexpr double kRefreshSeconds = 1;
// A hidden browser tab may ask only once a minute.
constexpr double kIdleSeconds = 90;
constexpr size_t kMostBytes = size_t{256} << 20;
constexpr size_t kMostRuns = 500;

}  // namespace

// Follows one run's log.
class LiveRuns::Follower {
 public:
  Follower(RunCalls& calls, RunId id) : calls_(calls), id_(id) {}

  // Whoever finds it out of date refreshes it, and the others wait for that. A page that is being
  // opened, from position 0, is never behind the terminal that gave its link.
  absl::StatusOr<absl::Cord> News(const Caller& caller, uint64_t after) {
    const double asked_at = MonotonicSeconds();
    const std::lock_guard lock(mutex_);
    if (state_ == nullptr || refreshed_at_ < asked_at - (after == 0 ? 0 : kRefreshSeconds)) {
      const double began = MonotonicSeconds();
      RETURN_IF_ERROR(Refresh(caller));
      refreshed_at_ = after == 0 ? began : MonotonicSeconds();
    }
    RETURN_IF_ERROR(MaySee(caller, state_->run));
    return state_->news.After(after);
  }

  size_t bytes() const { return bytes_; }

 private:
  struct State {
    v1::Run run;
    std::unique_ptr<RunRecord> record;  // Until the run is over.
    RunNews news;
    uint64_t position = 0;
  };

  absl::Status Refresh(const Caller& caller) {
    v1::GetRunRequest request;
    request.set_run(RunName(id_));
    v1::GetRunResponse found;
    RETURN_IF_ERROR(calls_.Answer(caller, request, found));
    if (state_ == nullptr || IdentityOf(state_->run) != IdentityOf(found.run())) {
      state_ = std::make_unique<State>(
          State{found.run(), std::make_unique<RunRecord>(found.run()),
                RunNews(found.spec(), RerunCommandsOfClient(found.spec()))});
      state_->record->set_repeat(found.spec().repeat());
    }
    if (state_->record == nullptr) return absl::OkStatus();
    absl::Status status = CatchUp(*state_);
    // Half an instalment would leave tests out for good.
    if (!status.ok()) state_.reset();
    bytes_ = state_ == nullptr ? 0 : state_->news.bytes();
    return status;
  }

  absl::Status CatchUp(State& state) {
    RunRecord& record = *state.record;
    const uint64_t before = state.position;
    std::vector<RunNews::Place> changed;
    while (true) {
      ASSIGN_OR_RETURN(std::vector<v1::RunEvent> events,
                       calls_.ReadEvents(state.run, state.position));
      if (events.empty()) break;
      state.position = events.back().position();
      for (v1::RunEvent& event : events) RETURN_IF_ERROR(Apply(std::move(event), record, changed));
    }
    std::ranges::sort(changed);
    changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
    if (before == 0 || state.position != before) state.news.Add(record, changed, state.position);
    RunCalls::Activity activity;
    if (record.over()) {
      state.record.reset();
    } else {
      ASSIGN_OR_RETURN(activity, calls_.ActivityOf(state.run));
    }
    state.news.SetRunning(activity.running, activity.seconds);
    return absl::OkStatus();
  }

  static absl::Status Apply(v1::RunEvent event, RunRecord& record,
                            std::vector<RunNews::Place>& changed) {
    if (event.has_result()) changed.emplace_back(event.result().leg(), event.result().test());
    const uint32_t leg = event.listed().leg();
    const int listed = event.listed().ids_size();
    RETURN_IF_ERROR(record.Apply(std::move(event)));
    for (int back = listed; back > 0; --back) {
      changed.emplace_back(leg, record.legs()[leg].tests.size() - back);
    }
    return absl::OkStatus();
  }

  RunCalls& calls_;
  const RunId id_;
  std::atomic<size_t> bytes_ = 0;
  std::mutex mutex_;
  std::unique_ptr<State> state_;  // Guarded by mutex_.
  double refreshed_at_ = 0;       // Guarded by mutex_.
};

absl::StatusOr<absl::Cord> LiveRuns::News(const Caller& caller, const std::string& name,
                                          uint64_t after) {
  ASSIGN_OR_RETURN(const RunId id, ParseRunName(name));
  return FollowerOf(id)->News(caller, after);
}

std::shared_ptr<LiveRuns::Follower> LiveRuns::FollowerOf(RunId id) {
  const double now = MonotonicSeconds();
  const std::lock_guard lock(mutex_);
  Entry& own = entries_[id];
  own.used_at = now;
  if (own.follower == nullptr) own.follower = std::make_shared<Follower>(calls_, id);

  size_t bytes = 0;
  for (const auto& [run, entry] : entries_) bytes += entry.follower->bytes();
  while (true) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.used_at; });
    const bool crowded = bytes > kMostBytes || entries_.size() > kMostRuns;
    if (oldest->first == id || (!crowded && now - oldest->second.used_at < kIdleSeconds)) break;
    bytes -= std::min(bytes, oldest->second.follower->bytes());
    entries_.erase(oldest);
  }
  return own.follower;
}

}  // namespace muster
