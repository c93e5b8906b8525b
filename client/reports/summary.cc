#include "client/reports/summary.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/analysis/problems.h"
#include "client/reports/phrases.h"
#include "client/reports/table.h"
#include "client/reports/why.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"

namespace muster {
namespace {

// Nobody reads further than this in a log. The JSON and JUnit reports hold everything.
constexpr size_t kMaxDetailed = 50;
constexpr size_t kMaxListed = 1000;
// Of one problem's tests, so many are named; and if the run has no more, each is shown in full.
constexpr size_t kFew = 10;
constexpr size_t kMaxShownBytes = 12 << 10;

// Python's dump of a crash or a hang has some forty of these below the test's own.
bool IsHarnessFrame(absl::string_view line) {
  static const LazyRE2 kFrame = {
      R"(  File ".*/(_pytest|pluggy|muster_pytest)/.*", line \d+ in \S+)"};
  return RE2::FullMatch({line.data(), line.size()}, *kFrame);
}

std::string Indented(const std::string& bytes, const Paint& paint = Paint(false)) {
  const std::string text = paint.Quote(Clip(bytes, kMaxShownBytes));
  const absl::string_view trimmed = absl::StripTrailingAsciiWhitespace(text);
  std::string block;
  if (trimmed.empty()) return block;
  for (absl::string_view line : absl::StrSplit(trimmed, '\n')) {
    if (IsHarnessFrame(line)) continue;
    absl::StrAppend(&block, line.empty() ? "" : "    ", line, "\n");
  }
  return block;
}

// The failures and errors of all legs, in less and less detail.
class Problems {
 public:
  Problems(const RerunCommand& rerun, const Paint& paint) : rerun_(rerun), paint_(paint) {}

  void AddError(const v1::Leg& leg, const v1::LegError& error) {
    if (++count_ > kMaxListed) return;
    absl::StrAppend(&text_, "\n", error.excused() ? paint_.Doubtful("ERROR") : paint_.Bad("ERROR"),
                    " ", LegTitle(leg), ": ", Name(error.kind()), "\n", Indented(error.message()));
    if (count_ <= kMaxDetailed && !error.output().empty() && !error.excused()) {
      text_ += "\n" + Indented(error.output());
    }
    AddVerdict(error.verdict(), error.evidence().text());
  }

  void AddProblem(const Problem& problem, bool all_in_full) {
    const size_t named = std::min(problem.members.size(), kFew);
    for (size_t i = 0; i < named && ++count_ <= kMaxListed; ++i) {
      AddTest(problem.members[i],
              count_ <= kMaxDetailed && (i == 0 || all_in_full) && !problem.first().excused);
      if (i + 1 == named && named < problem.members.size()) {
        absl::StrAppend(&text_, "\nand ", problem.members.size() - named,
                        " more with this cause\n");
      }
    }
  }

  std::string Text() const {
    if (count_ <= kMaxDetailed) return text_;
    return absl::StrCat(text_, "\nOnly the first ", kMaxDetailed,
                        " are shown in full; --json, --junit and --html write them all.\n");
  }

 private:
  void AddTest(const Problem::Member& member, bool in_full) {
    const RunRecord::Test& test = *member.test;
    const v1::Attempt& failed = *test.LastFailure();
    const std::string tries =
        test.attempts().size() > 1 ? ", " + Plural(test.attempts().size(), "attempt") : "";
    const std::string rank = failed.has_rank() ? absl::StrCat(", rank ", failed.rank()) : "";
    absl::StrAppend(&text_, "\n", Badge(test, paint_), " ", LegTitle(member.leg->summary), " ",
                    paint_.Bold(PrintableLine(test.id)),
                    paint_.Faint(absl::StrCat(" (", FormatSeconds(failed.seconds()), " on ",
                                              PrintableLine(failed.worker()), rank, tries, ")")),
                    "\n");
    if (in_full) {
      text_ += Indented(failed.traceback().empty() ? failed.message() : failed.traceback(), paint_);
      if (!failed.output().empty()) text_ += "\n" + Indented(failed.output(), paint_);
    } else {
      text_ += Indented(TitleOf(failed.message()));
    }
    AddVerdict(test.verdict, DescribeEvidence(member));
    absl::StrAppend(&text_, "  ", paint_.Bold("rerun:"), " ",
                    PrintableLine(rerun_(member.leg->summary, test)), "\n");
  }

  void AddVerdict(v1::Verdict verdict, const std::string& evidence) {
    if (evidence.empty()) return;
    absl::StrAppend(&text_, "  ", paint_.Bold(Name(verdict) + ":"), " ", PrintableLine(evidence),
                    "\n");
  }

  const RerunCommand& rerun_;
  const Paint& paint_;
  std::string text_;
  size_t count_ = 0;
};

std::string FormatProblems(const RunRecord& record, const RerunCommand& rerun, const Paint& paint) {
  Problems problems(rerun, paint);
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const v1::LegError& error : leg.errors) {
      if (!error.usage()) problems.AddError(leg.summary, error);
    }
  }
  const std::vector<Problem> found = FindProblems(record);
  size_t failures = 0;
  for (const Problem& problem : found) failures += problem.members.size();
  std::vector<Row> digest;
  for (const Problem& problem : found) {
    problems.AddProblem(problem, failures <= kFew);
    if (digest.size() == kMaxDetailed) continue;
    const std::string verdict = Name(problem.first().verdict),
                      where = PrintableLine(problem.Where());
    digest.push_back({absl::StrCat("  ", problem.members.size()),
                      problem.first().excused ? paint.Doubtful(verdict) : paint.Bad(verdict),
                      problem.Title() + (where.empty() ? "" : paint.Bold(" (" + where + ")"))});
  }
  if (failures <= 1) return problems.Text();
  return absl::StrCat(problems.Text(), "\n", Plural(failures, "failure"), " with ",
                      Plural(found.size(), "cause"), ":\n", FormatTable(digest));
}

// For --repeat: the highest first.
std::string FormatFailureRates(const RunRecord& record, const Paint& paint) {
  if (record.repeat() == 0) return "";
  std::multimap<double, Row, std::greater<>> rates;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) {
      const auto [failures, runs] = test.FailureRate();
      if (runs == 0) continue;
      const double percent = 100.0 * static_cast<double>(failures) / static_cast<double>(runs);
      const std::string share = absl::StrFormat("%.3g%%", percent);
      rates.emplace(percent, Row{"  " + (failures == 0 ? share : paint.Bad(share)),
                                 absl::StrCat(failures, " of ", runs), LegTitle(leg.summary),
                                 PrintableLine(test.id)});
    }
  }
  std::vector<Row> rows;
  for (auto& [percent, row] : rates) {
    if (rows.size() < (percent > 0 ? kMaxListed : kMaxDetailed)) rows.push_back(std::move(row));
  }
  if (rows.empty()) return "";
  const size_t more = rates.size() - rows.size();
  return absl::StrCat(
      "\nfailure rates:\n", FormatTable(rows),
      more == 0 ? "" : absl::StrCat("  and ", more, " more; --json has them all\n"));
}

// The tests that were running when the run was cancelled, each with its stack and its output.
std::string FormatInterrupted(const RunRecord& record, const Paint& paint) {
  std::string text;
  size_t count = 0;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const RunRecord::Test& test : leg.tests) {
      if (test.outcome == v1::OUTCOME_PASSED || test.attempts().empty()) continue;
      const v1::Attempt& last = test.attempts().back();
      if (!last.interrupted() || ++count > kMaxListed) continue;
      absl::StrAppend(&text, "\n", paint.Doubtful("INTERRUPTED"), " ", LegTitle(leg.summary), " ",
                      paint.Bold(PrintableLine(test.id)),
                      paint.Faint(absl::StrCat(" (", FormatSeconds(last.seconds()), " on ",
                                               PrintableLine(last.worker()), ")")),
                      "\n");
      if (count > kMaxDetailed) continue;
      text += Indented(last.traceback());
      if (!last.output().empty()) text += "\n" + Indented(last.output());
    }
  }
  return text;
}

// What pytest and its plugins print at the end: warnings, durations, coverage and so on.
std::string FormatSessions(const RunRecord& record, const Paint& paint) {
  std::string text;
  for (const RunRecord::Leg& leg : record.legs()) {
    if (!leg.session) continue;
    const std::string summary(absl::StripTrailingAsciiWhitespace(leg.session->summary()));
    if (summary.empty()) continue;
    absl::StrAppend(&text, "\n",
                    record.legs().size() == 1 ? "" : paint.Bold(LegTitle(leg.summary) + ":") + "\n",
                    paint.Quote(summary.substr(summary.find_first_not_of('\n'))), "\n");
  }
  return text;
}

std::string FormatNotes(const RunRecord& record, const Paint& paint) {
  std::string text;
  for (const RunRecord::Leg& leg : record.legs()) {
    for (const std::string& warning : leg.warnings) {
      absl::StrAppend(&text, paint.Doubtful("warning"), " ", LegTitle(leg.summary), ": ",
                      PrintableLine(warning), "\n");
    }
    const bool missed = leg.summary.audit().misses() > 0;
    absl::StrAppend(&text, DescribeMissing(leg, kFew), DescribeReuse(leg),
                    missed ? paint.Bad("REUSE MISSED A FAILURE") + " " : "",
                    DescribeAudit(leg.summary));
    if (const std::vector<std::string> seeds = SeedOptions(leg.summary); !seeds.empty()) {
      absl::StrAppend(&text, LegTitle(leg.summary), " ran with ", PrintableLine(ShellJoin(seeds)),
                      "\n");
    }
  }
  text += DescribeFindings(record.run());
  return text.empty() ? "" : "\n" + text;
}

std::string Result(const RunRecord::Leg& leg, const Paint& paint) {
  const size_t excused = std::ranges::count(leg.errors, true, &v1::LegError::excused);
  std::vector<std::string> parts = {
      DescribeCounts(leg.counts, paint),
      leg.errors.size() == excused ? "" : paint.Bad(Plural(leg.errors.size() - excused, "error")),
      excused == 0 ? "" : paint.Doubtful(Plural(excused, "excused error")),
      PrintableLine(leg.summary.reason())};
  if (!leg.tests.empty() && leg.counts.skipped() == leg.tests.size() &&
      !leg.tests[0].Message().empty()) {
    parts.push_back("the first because: " + Headline(leg.tests[0].Message()));
  }
  std::erase(parts, "");
  return absl::StrJoin(parts, "; ");
}

std::string FormatLegs(const RunRecord& record, const Paint& paint) {
  std::vector<Row> rows = {{"leg", "hardware", "status", "time", "tests"}};
  for (std::string& title : rows[0]) title = paint.Faint(title);
  for (const RunRecord::Leg& leg : record.legs()) {
    const v1::Leg& summary = leg.summary;
    const bool ran = !summary.hardware().empty();
    rows.push_back(
        {PrintableLine(summary.name()),
         !ran ? "-" : (summary.simulated() ? "simulated " : "") + PrintableLine(summary.hardware()),
         paint.As(summary.status(), Name(summary.status())),
         ran ? FormatSeconds(summary.seconds()) : "-", Result(leg, paint)});
  }
  return FormatTable(rows);
}

}  // namespace

std::string FormatSummary(const RunRecord& record, const RerunCommand& rerun, const Paint& paint) {
  const v1::Run& run = record.run();
  const bool simulated = std::ranges::any_of(
      record.legs(), [](const RunRecord::Leg& leg) { return leg.summary.simulated(); });
  return absl::StrCat(FormatProblems(record, rerun, paint), FormatFailureRates(record, paint),
                      FormatInterrupted(record, paint), FormatSessions(record, paint),
                      FormatNotes(record, paint), "\n", FormatLegs(record, paint), "\nrun ",
                      PrintableLine(run.id()), " ", paint.As(run.status(), Name(run.status())),
                      " in ", FormatSeconds(run.wall_seconds()),
                      simulated ? ", with simulated hardware" : "",
                      run.url().empty() ? "" : ": " + PrintableLine(run.url()), "\n");
}

std::string FormatPlan(const RunRecord& record, const Paint& paint) {
  std::vector<Row> rows = {{paint.Faint("leg"), paint.Faint("status"), ""}};
  for (const RunRecord::Leg& leg : record.legs()) {
    rows.push_back({PrintableLine(leg.summary.name()),
                    paint.As(leg.summary.status(), Name(leg.summary.status())),
                    PrintableLine(leg.summary.reason())});
  }
  return DescribeRun(record.run()) + "\n\n" + FormatTable(rows) + DescribeFindings(record.run());
}

std::string DescribeRun(const v1::Run& run) {
  const v1::Trigger& trigger = run.trigger();
  std::vector<std::string> facts = {
      trigger.event() == v1::EVENT_OTHER && trigger.ref().empty() ? "" : Name(trigger.event()),
      trigger.ref(),
      trigger.labels().empty() ? "" : "labels " + absl::StrJoin(trigger.labels(), " ")};
  std::erase(facts, "");
  std::string lines = run.url().empty() ? "" : "\n" + PrintableLine(run.url());
  for (const std::string& warning : run.warnings()) {
    lines += "\nwarning: " + PrintableLine(warning);
  }
  return PrintableLine(absl::StrCat(run.id().empty() ? "plan" : "run " + run.id(), " of ",
                                    run.project(), facts.empty() ? "" : ": ",
                                    absl::StrJoin(facts, ", "))) +
         lines;
}

}  // namespace muster
