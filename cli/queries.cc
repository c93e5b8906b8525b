// The subcommands that ask a coordinator one thing.

#include <unistd.h>

#include "cli/commands.h"
#include "cli/coordinator_target.h"
#include "cli/exit_code.h"
#include "client/analysis/suggestion.h"
#include "client/follow.h"
#include "client/last_run.h"
#include "client/reports/comparison.h"
#include "client/reports/hardware.h"
#include "client/reports/history.h"
#include "client/reports/runs.h"
#include "client/reports/why.h"
#include "client/rule_config.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

template <typename Ask>
int Query(const TargetOptions& options, Ask ask) {
  absl::StatusOr<CoordinatorTarget> target = CoordinatorTarget::OpenToRead(options);
  const absl::StatusOr<std::string> answer =
      target.ok() ? ask(target->connection) : target.status();
  if (!answer.ok()) return Fail(answer.status());
  Terminal::Print(*answer);
  return kExitPassed;
}

using Answer = absl::StatusOr<std::string>;

// On standard error, so that JSON stays whole.
void SayThatMoreExist(const std::string& shown, const std::string& remedy) {
  WriteAll(STDERR_FILENO, absl::StrCat("muster: only ", shown, "; for more, ", remedy, "\n"));
}

// `history` was asked for with a limit one higher, which shows whether there are more.
void CutHistory(int limit, bool of_one, v1::GetHistoryResponse& history) {
  // The coordinator also ends `tests` at a size in bytes, and has no room for one above its most.
  bool more = of_one && history.slowest_size() > history.tests_size();
  if (of_one) history.clear_slowest();
  int longest = 0;
  for (auto* list :
       {history.mutable_tests(), history.mutable_flakiest(), history.mutable_slowest()}) {
    more = more || list->size() > limit || list->size() == kMostListed;
    if (list->size() > limit) list->DeleteSubrange(limit, list->size() - limit);
    longest = std::max(longest, list->size());
  }
  if (!more) return;
  SayThatMoreExist(absl::StrCat("the first ", longest, " of a list are shown"),
                   "raise --limit or give a narrower pattern");
}

// One side of a comparison: RUN, or RUN:LEG.
struct Side {
  static absl::StatusOr<Side> Read(const Connection& connection, const std::string& text) {
    const size_t end = std::min(text.find_first_of(":/"), text.size());
    ASSIGN_OR_RETURN(const std::string name, ResolveRunName(connection, text.substr(0, end)));
    ASSIGN_OR_RETURN(RunRecord record, ReadSoFar(connection, name));
    if (end == text.size()) return Side{std::move(record)};
    ASSIGN_OR_RETURN(const RunRecord::Leg* leg, record.FindLeg(text.substr(end + 1)));
    return Side{std::move(record), leg->summary.index()};
  }

  RunRecord record;
  std::optional<uint32_t> leg;
};

}  // namespace

int WorkersMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const v1::ListWorkersResponse fleet, connection.ListWorkers());
    return options.json ? MessageToJson(fleet) : FormatWorkers(fleet);
  });
}

int RunsMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const v1::ListRunsResponse runs,
                     connection.ListRuns(ToUtf8(options.project), options.limit.value_or(20)));
    if (!runs.next_page_token().empty()) {
      SayThatMoreExist(absl::StrCat("the newest ", runs.runs_size(), " of the runs are shown"),
                       "raise --limit or give --project");
    }
    return options.json ? MessageToJson(runs) : FormatRuns(runs, Terminal::Colours());
  });
}

int CancelMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const v1::GetRunResponse found, connection.GetRun(options.name));
    const v1::Run& run = found.run();
    if (IsFinal(run.status())) return run.id() + " is already over: " + Name(run.status()) + "\n";
    RETURN_IF_ERROR(connection.Cancel(run.id()));
    return run.id() + " is being cancelled\n";
  });
}

int DrainMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    RETURN_IF_ERROR(connection.Drain(ToUtf8(options.name), options.undo));
    return PrintableLine(options.name) +
           (options.undo ? " takes work again\n"
                         : " will finish its running tests, and take no more\n");
  });
}

int CompareMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const Side a, Side::Read(connection, options.name));
    ASSIGN_OR_RETURN(const Side b, Side::Read(connection, options.other));
    if (a.leg.has_value() != b.leg.has_value()) {
      return Invalid("give two runs, or two legs as RUN:LEG");
    }
    Comparison comparison;
    a.leg ? comparison.AddLegs(a.record.legs()[*a.leg], b.record.legs()[*b.leg])
          : comparison.AddRuns(a.record, b.record);
    return options.json ? FormatComparisonJson(comparison)
                        : FormatComparison(comparison, Terminal::Colours());
  });
}

int HistoryMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    v1::GetHistoryRequest request;
    ASSIGN_OR_RETURN(*request.mutable_project(),
                     options.project.empty() ? ProjectHere() : ToUtf8(options.project));
    request.set_test(ToUtf8(options.name));
    const bool ranked = options.flakiest || options.slowest;
    const bool of_one = !ranked && !options.name.empty();
    const uint32_t limit = options.limit.value_or(of_one ? 200 : 10);
    request.set_limit(limit + 1);
    ASSIGN_OR_RETURN(v1::GetHistoryResponse history, connection.GetHistory(request));
    if (history.tests().empty()) {
      return Invalid("the project ", request.project(), " has no result",
                     options.name.empty() ? "" : " for " + options.name,
                     "; give a whole id or a pattern with *, and perhaps --project");
    }
    if (!of_one) history.clear_tests();
    if (of_one || (ranked && !options.flakiest)) history.clear_flakiest();
    if (ranked && !options.slowest) history.clear_slowest();
    CutHistory(static_cast<int>(limit), of_one, history);
    return options.json ? MessageToJson(history) : FormatHistory(history, Terminal::Colours());
  });
}

int WhyMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const std::string name,
                     ResolveRunName(connection, options.name.empty() ? "last" : options.name));
    ASSIGN_OR_RETURN(const RunRecord record, ReadSoFar(connection, name));
    return FormatWhy(record, ToUtf8(options.other), options.json);
  });
}

int SuggestMain(const QueryOptions& options) {
  return Query(options.target, [&](const Connection& connection) -> Answer {
    ASSIGN_OR_RETURN(const std::string name, ResolveRunName(connection, options.name));
    ASSIGN_OR_RETURN(const RunRecord record, ReadSoFar(connection, name));
    const std::vector<v1::Rule> rules = SuggestRules(record);
    if (options.json) return FormatRulesJson(rules);
    return FormatRules(rules) + DescribeUnsuggested(record, rules.empty());
  });
}

}  // namespace muster
