#include "client/run_record.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "client/counted_failure.h"
#include "common/base/status.h"
#include "common/model/judgement.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

bool HasOwnFailure(const RunRecord::Leg& leg) {
  return Blocking(leg.counts) > 0 || std::ranges::any_of(leg.errors, [](const v1::LegError& error) {
           return error.kind() != v1::ERROR_KIND_FLEET && !error.excused();
         });
}

void AbandonLeg(v1::Status status, const std::string& reason, RunRecord::Leg& leg) {
  for (RunRecord::Test& test : leg.tests) {
    if (test.outcome != v1::OUTCOME_UNSPECIFIED) continue;
    const v1::Attempt* failure = test.LastFailure();
    test.outcome = OutcomeOfUnfinished(failure != nullptr ? failure->outcome() : test.outcome);
    test.reason = reason;
    if (IsFailure(test.outcome)) test.verdict = v1::VERDICT_NEW;
    v1::RunEvent::Result result;
    result.set_outcome(test.outcome);
    Count(result, leg.counts);
  }
  if (status == v1::STATUS_INCOMPLETE) {
    v1::LegError& error = leg.errors.emplace_back();
    error.set_kind(v1::ERROR_KIND_FLEET);
    error.set_message(reason);
    if (HasOwnFailure(leg)) status = v1::STATUS_FAILED;
  }
  leg.summary.set_status(status);
  leg.summary.set_reason(reason);
}

}  // namespace

const std::vector<v1::Attempt>& RunRecord::Test::attempts() const {
  if (!packed_.empty()) attempts_.emplace_back().ParseFromString(std::exchange(packed_, {}));
  return attempts_;
}

void RunRecord::Test::Add(v1::Attempt attempt) {
  if (attempts().empty() && attempt.outcome() == v1::OUTCOME_PASSED) {
    packed_ = attempt.SerializeAsString();
  } else {
    attempts_.push_back(std::move(attempt));
  }
}

const v1::Attempt* RunRecord::Test::Deciding() const {
  if (reused != nullptr) return &reused->attempt();
  const auto found = std::find_if(attempts().rbegin(), attempts().rend(),
                                  [&](const v1::Attempt& one) { return one.outcome() == outcome; });
  return found == attempts().rend() ? nullptr : &*found;
}

const v1::Attempt* RunRecord::Test::LastFailure() const {
  if (attempts_.empty()) return nullptr;
  const auto found = std::find_if(attempts().rbegin(), attempts().rend(), IsCountedFailure);
  return found == attempts().rend() ? nullptr : &*found;
}

RunRecord::Test::Rate RunRecord::Test::FailureRate() const {
  Rate rate;
  for (const v1::Attempt& attempt : attempts()) {
    const v1::Outcome own = attempt.outcome();
    const bool failed = IsCountedFailure(attempt);
    if (failed) ++rate.failures;
    if (failed || own == v1::OUTCOME_PASSED || own == v1::OUTCOME_XFAILED) ++rate.runs;
  }
  return rate;
}

const std::string& RunRecord::Test::Message() const {
  const v1::Attempt* attempt = Deciding();
  return attempt == nullptr ? reason : attempt->message();
}

RunRecord::RunRecord(const v1::Run& run) { SetRun(run); }

void RunRecord::SetRun(v1::Run run) {
  legs_.resize(run.legs_size());
  for (int index = 0; index < run.legs_size(); ++index) legs_[index].summary = run.legs(index);
  run.clear_legs();
  run_ = std::move(run);
}

bool RunRecord::over() const { return IsFinal(run_.status()); }

bool RunRecord::HasFailure() const { return std::ranges::any_of(legs_, HasOwnFailure); }

std::vector<std::string> RunRecord::UsageErrors() const {
  std::vector<std::string> messages;
  for (const Leg& leg : legs_) {
    for (const v1::LegError& error : leg.errors) {
      if (error.usage() && std::ranges::find(messages, error.message()) == messages.end()) {
        messages.push_back(error.message());
      }
    }
  }
  return messages;
}

absl::Status RunRecord::CheckIsSame(const v1::Run& run) const {
  if (run.submitted().seconds() == run_.submitted().seconds() &&
      run.submitted().nanos() == run_.submitted().nanos() &&
      static_cast<size_t>(run.legs_size()) == legs_.size()) {
    return absl::OkStatus();
  }
  return absl::NotFoundError("it has lost the run, and given its id, " + run_.id() +
                             ", to another");
}

absl::Status RunRecord::Restart(const v1::Run& run) {
  RETURN_IF_ERROR(CheckIsSame(run));
  legs_.clear();
  SetRun(run);
  return absl::OkStatus();
}

absl::Status RunRecord::Apply(v1::RunEvent event) {
  const uint32_t index = LegOf(event);
  if (index >= legs_.size() ||
      (event.has_result() && event.result().test() >= legs_[index].tests.size())) {
    return absl::DataLossError("the run's log speaks of a leg or a test that it never listed");
  }
  Leg& leg = legs_[index];
  if (event.has_run()) RETURN_IF_ERROR(CheckIsSame(event.run()));
  if (event.has_result() && leg.tests[event.result().test()].outcome != v1::OUTCOME_UNSPECIFIED) {
    return absl::DataLossError("the run's log gives a test two outcomes");
  }
  if (event.has_run()) SetRun(event.run());
  if (event.has_leg()) leg.summary = event.leg();
  leg.most_slots = std::max(leg.most_slots, leg.summary.slots());
  if (event.has_error()) leg.errors.push_back(event.error().error());
  if (const auto& judged = event.error_verdict();
      event.has_error_verdict() && judged.error() < leg.errors.size()) {
    v1::LegError& error = leg.errors[judged.error()];
    error.set_verdict(judged.verdict());
    error.set_excused(judged.excused());
    *error.mutable_evidence() = judged.evidence();
  }
  if (event.has_warning()) leg.warnings.push_back(event.warning().message());
  if (event.has_artifacts()) leg.artifacts[event.artifacts().worker()] = event.artifacts().tree();
  if (event.has_missing()) leg.missing.MergeFrom(event.missing());
  if (event.has_session()) leg.session = event.session().end();
  if (event.has_listed()) {
    for (const std::string& id : event.listed().ids()) leg.tests.emplace_back().id = id;
    leg.counts.set_listed(leg.tests.size());
  }
  if (event.has_result()) {
    v1::RunEvent::Result& result = *event.mutable_result();
    Test& test = leg.tests[result.test()];
    if (result.outcome() != v1::OUTCOME_UNSPECIFIED) Count(result, leg.counts);
    test.xpassed = IsXpass(result);
    if (result.has_reused()) test.reused.reset(result.release_reused());
    test.why = std::move(*result.mutable_why());
    if (result.has_attempt()) test.Add(std::move(*result.mutable_attempt()));
    test.outcome = result.outcome();
    test.verdict = result.verdict();
    test.reason = result.reason();
    test.evidence.Swap(result.mutable_evidence());
    test.cause = result.cause();
    test.excused = result.excused();
  }
  return absl::OkStatus();
}

void RunRecord::Abandon(v1::Status status, const std::string& reason, double wall_seconds) {
  for (Leg& leg : legs_) {
    if (!IsFinal(leg.summary.status())) AbandonLeg(status, reason, leg);
  }
  run_.set_status(status == v1::STATUS_INCOMPLETE && HasFailure() ? v1::STATUS_FAILED : status);
  run_.set_wall_seconds(wall_seconds);
}

absl::StatusOr<const RunRecord::Leg*> RunRecord::FindLeg(const std::string& name) const {
  std::vector<std::string> names;
  std::vector<const Leg*> on_it;
  for (const Leg& leg : legs_) {
    if (names.emplace_back(leg.summary.name()) == name) return &leg;
    if (leg.summary.on() == name) on_it.push_back(&leg);
  }
  if (on_it.size() == 1) return on_it[0];
  return Invalid(run_.id(), " has no leg \"", name, "\"; its legs are ",
                 absl::StrJoin(names, ", "));
}

}  // namespace muster
