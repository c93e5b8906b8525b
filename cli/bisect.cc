#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "cli/interrupts.h"
#include "client/analysis/bisection.h"
#include "client/counted_failure.h"
#include "client/follow.h"
#include "client/last_run.h"
#include "client/reports/phrases.h"
#include "client/rerun.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/outcomes.h"
#include "nlohmann/json.hpp"

namespace muster {
namespace {

using Ids = std::vector<std::string>;

class Silence : public Progress {
  void Observe(const Change&) override {}
  void Tick(double) override {}
  void Say(const std::string&) override {}
};

struct Victim {
  const RunRecord::Leg* leg;
  const v1::Attempt* failure;
};

// Of its failures, the one with the fewest tests before it, but one at least if it can.
absl::StatusOr<Victim> FindVictim(const RunRecord& record, const QueryOptions& options) {
  const RunRecord::Leg* only = nullptr;
  if (!options.leg.empty()) {
    ASSIGN_OR_RETURN(only, record.FindLeg(options.leg));
  }
  std::vector<Victim> found;
  bool listed = false;
  for (const RunRecord::Leg& leg : record.legs()) {
    const auto test = std::ranges::find(leg.tests, options.other, &RunRecord::Test::id);
    if (test == leg.tests.end() || (only != nullptr && only != &leg)) continue;
    listed = true;
    const auto failure = std::ranges::find_if(test->attempts(), IsCountedFailure);
    if (failure != test->attempts().end()) found.push_back({&leg, &*failure});
  }
  if (found.empty()) {
    return Invalid(options.other, listed ? " did not fail in " : " is no test's whole id in ",
                   options.name);
  }
  return *std::ranges::min_element(
      found, {}, [](const Victim& one) { return one.failure->tests_before() - 1; });
}

// Each trial is a run of its own.
class Trials {
 public:
  Trials(Connection& connection, v1::RepeatRunRequest request, std::string victim)
      : connection_(connection), request_(std::move(request)), victim_(std::move(victim)) {}

  absl::StatusOr<bool> FailsAfter(const Ids& before) {
    auto& tests = *request_.mutable_trial()->mutable_tests() = {before.begin(), before.end()};
    *tests.Add() = victim_;
    ASSIGN_OR_RETURN(const v1::Run run, connection_.Repeat(request_));
    RunRecord record(run);
    Silence silence;
    Follow(connection_, record, silence, [] { return CaughtSignal() != 0; });
    const RunRecord::Leg& leg = record.legs()[0];
    const auto test = std::ranges::find(leg.tests, victim_, &RunRecord::Test::id);
    if (test == leg.tests.end() || test->attempts().empty() ||
        test->attempts()[0].tests_before() != before.size() ||
        !(IsFailure(test->attempts()[0].outcome()) ||
          test->attempts()[0].outcome() == v1::OUTCOME_PASSED)) {
      return absl::UnavailableError("the trial " + run.id() +
                                    " did not get to it in one process; see: muster show " +
                                    run.id());
    }
    const bool failed = IsFailure(test->attempts()[0].outcome());
    runs_.push_back(run.id());
    Terminal::Print(absl::StrCat(run.id(), ": after ", Plural(before.size(), "test"), " it ",
                                 failed ? "fails\n" : "passes\n"));
    return failed;
  }

  const Ids& runs() const { return runs_; }

 private:
  Connection& connection_;
  v1::RepeatRunRequest request_;
  const std::string victim_;
  Ids runs_;
};

struct Conclusion {
  std::string result;
  std::string text;
  Ids culprits;
};

absl::StatusOr<Conclusion> Search(const Ids& suspects, Trials& trials) {
  ASSIGN_OR_RETURN(const bool alone, trials.FailsAfter({}));
  if (alone) return Conclusion{"fails_alone", "it also fails alone, so no other test is to blame"};
  ASSIGN_OR_RETURN(const bool again,
                   suspects.empty() ? absl::StatusOr<bool>(false) : trials.FailsAfter(suspects));
  if (!again) {
    return Conclusion{"not_reproduced", "it passes after the same tests, so it may be flaky"};
  }
  ASSIGN_OR_RETURN(Ids culprits, FindCulprits(suspects, [&](const Ids& some) {
                     return trials.FailsAfter(some);
                   }));
  // A flaky test would have led the search to anyone.
  ASSIGN_OR_RETURN(const bool confirmed, trials.FailsAfter(culprits));
  if (!confirmed) {
    return Conclusion{"not_reproduced", "its failures do not repeat, so it may be flaky"};
  }
  return Conclusion{"found", "it is broken by " + absl::StrJoin(culprits, " together with "),
                    culprits};
}

absl::StatusOr<int> Bisect(QueryOptions options) {
  if (options.json) Terminal::UseStandardError();
  ASSIGN_OR_RETURN(CoordinatorTarget target, CoordinatorTarget::OpenToRepeat(options.target));
  ASSIGN_OR_RETURN(options.name, ResolveRunName(target.connection, options.name));
  ASSIGN_OR_RETURN(const v1::GetRunResponse found, target.connection.GetRun(options.name));
  ASSIGN_OR_RETURN(const RunRecord record, ReadSoFar(target.connection, found.run()));
  ASSIGN_OR_RETURN(const Victim victim, FindVictim(record, options));
  ASSIGN_OR_RETURN(v1::RepeatRunRequest request,
                   RequestToRepeat(options.name, found.spec(), options.pass_env));
  Terminal::Print(DescribeTreeOf(request, found.spec()));
  request.mutable_trial()->set_leg(victim.leg->summary.name());
  const Ids suspects = TestsBefore(*victim.leg, *victim.failure);
  Terminal::Print(absl::StrCat("on ", LegTitle(victim.leg->summary), " it failed after ",
                               Plural(suspects.size(), "test"), "\n"));

  RETURN_IF_ERROR(target.StartWorkers(found.spec()));
  Trials trials(target.connection, request, options.other);
  ASSIGN_OR_RETURN(const Conclusion conclusion, Search(suspects, trials));
  Terminal::Print(PrintableLine(options.other + ": " + conclusion.text) + "\n");
  const nlohmann::ordered_json json = {{"test", options.other},
                                       {"leg", request.trial().leg()},
                                       {"simulated", victim.leg->summary.simulated()},
                                       {"result", conclusion.result},
                                       {"culprits", conclusion.culprits},
                                       {"trials", trials.runs()}};
  if (options.json) WriteAll(STDOUT_FILENO, json.dump(1) + "\n");
  return conclusion.culprits.empty() ? kExitFailed : kExitPassed;
}

}  // namespace

int BisectMain(const QueryOptions& options) {
  CatchInterrupts();
  const absl::StatusOr<int> code = Bisect(options);
  if (CaughtSignal() != 0) return kExitSignal + CaughtSignal();
  return code.ok() ? *code : Fail(code.status());
}

}  // namespace muster
