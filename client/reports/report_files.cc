#include "client/reports/report_files.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>

#include "client/reports/html.h"
#include "client/reports/json.h"
#include "client/reports/junit.h"
#include "client/reports/terminal.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

namespace fs = std::filesystem;
using Legs = std::vector<const RunRecord::Leg*>;

absl::Status PrepareFile(const fs::path& path) {
  std::error_code ignored;
  if (!path.has_filename() || fs::is_directory(path, ignored)) {
    return Invalid("a report needs a file's name, and \"", path.string(), "\" is none");
  }
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const absl::Status made = MakeDirectories(folder);
  if (!made.ok()) return Invalid(made.message());
  if (access((fs::exists(path, ignored) ? path : folder).c_str(), W_OK) == 0) {
    return absl::OkStatus();
  }
  return Invalid("cannot write ", path.string(), ": ", std::strerror(errno));
}

// The word after a bare --json is easily meant as a test to run, or as a record to merge.
bool IsInput(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string first_word;
  std::ifstream(path) >> std::setw(8) >> first_word;
  return path.extension() == ".py" || first_word == "muster";
}

absl::Status Save(const fs::path& path, const std::string& text) {
  if (path == "-") {
    return WriteAll(STDOUT_FILENO, text) ? absl::OkStatus()
                                         : absl::ErrnoToStatus(errno, "cannot print the report");
  }
  RETURN_IF_ERROR(PrepareFile(path));  // A test may have removed the folder.
  return WriteFile(path, text);
}

}  // namespace

absl::Status ReportFiles::Prepare() const {
  if (json && IsInput(*json)) {
    return Invalid("--json would replace ", *json, "; for standard output, write --json=-");
  }
  std::set<std::string> paths;
  for (const auto* path : {&json, &junit, &html}) {
    if (!*path) continue;
    if (!paths.insert(**path).second) return Invalid("two reports name the same file, ", **path);
    if (**path != "-") RETURN_IF_ERROR(PrepareFile(**path));
  }
  if (paths.contains("-")) Terminal::UseStandardError();
  return absl::OkStatus();
}

absl::Status WriteSuitesJunit(const RunRecord& record, const v1::RunSpec& spec,
                              const std::set<std::string>& returned) {
  std::map<fs::path, Legs> asked_for;
  for (const RunRecord::Leg& leg : record.legs()) {
    if (leg.summary.junit_path().empty() || spec.directory().empty()) continue;
    asked_for[fs::path(spec.directory()) / leg.summary.junit_path()].push_back(&leg);
  }
  absl::Status status;
  for (const auto& [path, legs] : asked_for) {
    const bool is_here = spec.snapshot().empty() || returned.contains(path.lexically_normal());
    if (legs.size() == 1 && legs[0]->session && is_here) continue;
    const v1::RunnerKind native = legs.size() == 1
                                      ? SuiteNamed(spec, legs[0]->summary.suite()).runner()
                                      : v1::RUNNER_KIND_UNSPECIFIED;
    status.Update(Save(path, FormatJunit(legs, native)));
  }
  return status;
}

absl::Status ReportFiles::Write(const RunRecord& record, const v1::RunSpec& spec,
                                const RerunCommand& rerun) const {
  Legs all;
  all.reserve(record.legs().size());
  for (const RunRecord::Leg& leg : record.legs()) all.push_back(&leg);
  absl::Status status;
  if (json) status.Update(Save(*json, FormatJson(record)));
  if (junit) status.Update(Save(*junit, FormatJunit(all)));
  if (html) status.Update(Save(*html, FormatRunPage(record, spec, rerun)));
  return status;
}

}  // namespace muster
