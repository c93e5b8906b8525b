#include "coordinator/schedule/leg/leg_errors.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"

namespace muster {
namespace {

constexpr size_t kMaxSightings = 64;

bool IsOwn(const v1::LegError& error) { return error.kind() != v1::ERROR_KIND_FLEET; }

}  // namespace

bool LegErrors::Add(const v1::LegError& error, bool replayed) {
  const std::string key =
      absl::StrCat(error.kind(), " ", error.path().empty() ? error.message() : error.path());
  if (const auto place = places_.find(key); place != places_.end()) {
    ErrorSightings& known = errors_[place->second];
    const auto same = [&](const v1::LegError& other) {
      return other.message() == error.message() && other.output() == error.output();
    };
    if (!IsOwn(error) || std::ranges::any_of(known.all, same)) return false;
    known.complete &= known.all.size() < kMaxSightings;
    if (known.complete) known.all.push_back(error);
    return false;
  }
  // The first of either kind is always logged, or a new leader would not know of it.
  const bool first = !std::exchange(IsOwn(error) ? has_own_ : has_fleets_, true);
  if (errors_.size() >= kMaxErrorsInLeg && !first) {
    dropped_own_ |= IsOwn(error);
    return false;
  }
  dropped_own_ |= replayed && errors_.size() + 1 >= kMaxErrorsInLeg;
  places_[key] = errors_.size();
  // The log has only one runner's account, and runners differ in what they meet at their exits.
  errors_.push_back({{error}, !replayed || error.kind() != v1::ERROR_KIND_EXIT});
  if (!error.path().empty()) left_out_.push_back(error.path());
  return true;
}

std::vector<ErrorJudge::Decision> LegErrors::Decide() const {
  std::vector<ErrorJudge::Decision> decisions;
  for (size_t place = 0; judge_ && place < errors_.size(); ++place) {
    if (!IsOwn(errors_[place].all[0])) continue;
    decisions.emplace_back(judge_->Decide(errors_[place])).verdict.set_error(place);
  }
  return decisions;
}

bool LegErrors::Blocks() const {
  const auto excused = [](const ErrorJudge::Decision& one) { return one.verdict.excused(); };
  return has_own_ && (!judge_ || dropped_own_ || !std::ranges::all_of(Decide(), excused));
}

std::vector<std::string> LegErrors::ExcusedPaths() const {
  std::vector<std::string> paths;
  for (const ErrorJudge::Decision& decision : Decide()) {
    const std::string& path = errors_[decision.verdict.error()].all[0].path();
    if (decision.verdict.excused() && !path.empty()) paths.push_back(path);
  }
  return paths;
}

void LegErrors::Remember(v1::Baseline& baseline) const {
  for (const ErrorSightings& error : errors_) {
    if (judge_ && IsOwn(error.all[0])) judge_->Remember(error, baseline);
  }
}

}  // namespace muster
