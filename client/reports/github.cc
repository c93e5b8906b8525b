#include "client/reports/github.h"

#include <filesystem>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/analysis/problems.h"
#include "client/reports/phrases.h"
#include "client/reports/why.h"
#include "common/base/duration.h"
#include "common/base/patterns.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "re2/re2.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostOfSeverity = 10;  // GitHub shows no more of one step's.
constexpr size_t kMostSummaryBytes = 500 << 10;

class Annotations {
 public:
  Annotations(const std::string& directory, const std::string& workspace) : directory_(directory) {
    std::error_code ignored;
    workspace_ = fs::weakly_canonical(workspace.empty() ? directory : workspace, ignored);
  }

  void Add(const std::string& severity, const std::string& title, const std::string& message,
           const std::string& trace, const std::string& own_file) {
    if (++counts_[severity] > kMostOfSeverity) return;
    absl::StrAppend(&text_, "::", severity, " ", Locate(trace, own_file),
                    "title=", Property(Headline(title)), "::", Data(PlainText(Clip(message, 2000))),
                    "\n");
  }

  const std::string& text() const { return text_; }

 private:
  static std::string Data(const std::string& text) {
    return absl::StrReplaceAll(text, {{"%", "%25"}, {"\r", "%0D"}, {"\n", "%0A"}});
  }
  static std::string Property(const std::string& text) {
    return absl::StrReplaceAll(Data(text), {{":", "%3A"}, {",", "%2C"}});
  }

  // Empty unless it is a file of the project.
  std::string InWorkspace(const std::string& name) const {
    std::error_code ignored;
    const fs::path path = (directory_ / name).lexically_normal();
    const std::string inside = path.lexically_relative(workspace_);
    const bool own = IsPlainPath(inside) && inside.find("-packages/") == std::string::npos &&
                     fs::is_regular_file(path, ignored);
    return own ? Printable(inside) : "";
  }

  // The innermost place in the project: the last of a traceback, and the first of a crash's dump.
  std::string Locate(const std::string& trace, const std::string& own_file) const {
    static const LazyRE2 kPlace = {
        R"re((?m)^([^\s:][^:\n]*):(\d+):|^ +File "([^"\n]+)", line (\d+)( in )?)re", RE2::Latin1};
    std::string file = InWorkspace(own_file), line, name, number, python_name, python_number,
                dumped;
    for (re2::StringPiece rest(trace); RE2::FindAndConsume(
             &rest, *kPlace, &name, &number, &python_name, &python_number, &dumped);) {
      const std::string found = InWorkspace(name + python_name);
      if (found.empty()) continue;
      std::tie(file, line) = std::pair(found, number + python_number);
      if (!dumped.empty()) break;
    }
    return file.empty() ? ""
                        : "file=" + Property(file) + (line.empty() ? "" : ",line=" + line) + ",";
  }

  const fs::path directory_;
  fs::path workspace_;
  std::map<std::string, size_t> counts_;
  std::string text_;
};

// Whatever Markdown or HTML could read, as a character reference.
std::string Text(const std::string& text) {
  std::string safe;
  for (const char letter : PlainText(text)) {
    const bool special =
        std::string_view("\n&<>|`*_[]\\~$!#@").find(letter) != std::string_view::npos;
    safe += special ? absl::StrCat("&#", int{letter}, ";") : std::string(1, letter);
  }
  return safe;
}

std::string Section(const std::string& title, const std::string& body) {
  return absl::StrCat("\n<details><summary>", Text(title), "</summary><pre>",
                      Text(Clip(body, 6000)), "</pre></details>\n");
}

std::string Section(const Problem& problem) {
  const v1::Attempt& failure = *problem.first().LastFailure();
  const std::string where = problem.Where();
  std::string body;
  for (size_t i = 0; i < std::min(problem.members.size(), kMostOfSeverity); ++i) {
    const Problem::Member& member = problem.members[i];
    absl::StrAppend(&body, LegTitle(member.leg->summary), " ", member.test->id, ": ",
                    DescribeEvidence(member), "\n");
  }
  absl::StrAppend(&body, "\n",
                  failure.traceback().empty() ? failure.message() + "\n" + failure.output()
                                              : failure.traceback());
  return Section(
      absl::StrCat(Name(problem.first().verdict), ", ", Plural(problem.members.size(), "failure"),
                   where.empty() ? "" : ", " + where, ": ", problem.Title()),
      body);
}

}  // namespace

std::string FormatAnnotations(const RunRecord& record, const std::string& directory,
                              const std::string& workspace) {
  Annotations annotations(directory, workspace);
  for (const RunRecord::Leg& leg : record.legs()) {
    if (leg.summary.audit().misses() > 0) {
      annotations.Add("error", "reuse missed a failure", DescribeAudit(leg.summary), "", "");
    }
    for (const v1::LegError& error : leg.errors) {
      annotations.Add(error.excused() ? "warning" : "error",
                      LegTitle(leg.summary) + ": " + Name(error.kind()) + " error", error.message(),
                      error.output(), error.path());
    }
  }
  // One of each problem first, so that a large one hides no other.
  const std::vector<Problem> problems = FindProblems(record);
  for (size_t turn = 0; turn < kMostOfSeverity; ++turn) {
    for (const Problem& problem : problems) {
      if (turn >= problem.members.size()) continue;
      const Problem::Member& member = problem.members[turn];
      const RunRecord::Test& test = *member.test;
      const v1::Attempt& failure = *test.LastFailure();
      annotations.Add(
          IsFailure(test.outcome) && !test.excused ? "error" : "warning",
          absl::StrCat(Name(test.verdict), ": ", test.id, " on ", LegTitle(member.leg->summary)),
          failure.message() + "\n" + DescribeEvidence(member),
          failure.output() + "\n" + failure.message() + "\n" + failure.traceback(),
          test.id.substr(0, test.id.find("::")));
    }
  }
  return annotations.text();
}

std::string FormatStepSummary(const RunRecord& record) {
  const v1::Run& run = record.run();
  std::string text = absl::StrCat("## muster: ", Text(run.id()), " ", Name(run.status()), " in ",
                                  FormatSeconds(run.wall_seconds()), "\n\n");
  if (RE2::FullMatch(run.url(), R"(https?://[\w./:@%~-]+)")) {
    text += "[The whole report](" + run.url() + ")\n\n";
  }
  text += "| leg | status | tests |\n|---|---|---|\n";
  std::vector<std::string> sections;
  std::string notes;
  for (const RunRecord::Leg& leg : record.legs()) {
    absl::StrAppend(&text, "| ", Text(LegTitle(leg.summary)), " | ", Name(leg.summary.status()),
                    " | ", DescribeCounts(leg.counts, Paint(false)), " ",
                    Text(leg.summary.reason()), " |\n");
    for (const v1::LegError& error : leg.errors) {
      sections.push_back(
          Section(Name(error.kind()) + " error on " + LegTitle(leg.summary),
                  absl::StrCat(error.message(), "\n", error.evidence().text(),
                               error.evidence().text().empty() ? "" : "\n", error.output())));
    }
    notes += DescribeMissing(leg, kMostOfSeverity);
    if (const std::string reuse = DescribeReuse(leg) + DescribeAudit(leg.summary); !reuse.empty()) {
      sections.push_back(
          Section(leg.summary.audit().misses() > 0 ? "Reuse missed a failure" : "Reuse", reuse));
    }
  }
  for (const Problem& problem : FindProblems(record)) sections.push_back(Section(problem));
  notes += DescribeFindings(run);
  if (!notes.empty()) sections.push_back(Section("Missing tests, and rules", notes));
  for (const std::string& section : sections) {
    if (text.size() + section.size() > kMostSummaryBytes) {
      return text + "\nThe rest is in the log and the reports.\n";
    }
    text += section;
  }
  return text;
}

}  // namespace muster
