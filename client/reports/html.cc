#include "client/reports/html.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/reports/run_news.h"

namespace muster {

absl::Cord AsPageData(const std::string& json) {
  return absl::Cord(absl::StrReplaceAll(json, {{"<", "\\u003c"}}));
}

absl::Cord FormatPage(const std::string& kind, const absl::Cord& data,
                      std::optional<size_t> depth) {
  static const auto& kFiles = *new std::map<std::string, std::string>{
#include "page.inc"
  };
  // What each kind's own script builds on. They form one module, in this order.
  static const auto& kParts = *new std::map<std::string, std::vector<std::string>>{
      {"run",
       {"states", "address", "terminal", "attempts", "problems", "legs", "grid", "charts",
        "metrics", "timeline"}},
      {"fleet", {"runs", "workers"}},
      {"project", {"runs", "history"}},
      {"test", {"states", "runs", "history", "charts"}},
      {"error", {}}};
  std::string script = kFiles.at("dom.js") + kFiles.at("site.js");
  for (const std::string& part : kParts.at(kind)) script += kFiles.at(part + ".js");
  script += kFiles.at(kind + ".js");

  const std::pair<std::string, std::string> halves =
      absl::StrSplit(kFiles.at("page.html"), "/*DATA*/");
  absl::Cord page(absl::StrReplaceAll(
      halves.first,
      {{"/*STYLE*/", kFiles.at("page.css")}, {"/*DEPTH*/", depth ? absl::StrCat(*depth) : ""}}));
  page.Append(data);
  page.Append(absl::StrReplaceAll(halves.second, {{"/*SCRIPT*/", script}}));
  return page;
}

std::string FormatRunPage(const RunRecord& record, const v1::RunSpec& spec,
                          const RerunCommand& rerun) {
  RunNews news(spec, rerun);
  std::vector<RunNews::Place> all;
  for (uint32_t leg = 0; leg < record.legs().size(); ++leg) {
    for (uint32_t test = 0; test < record.legs()[leg].tests.size(); ++test) {
      all.emplace_back(leg, test);
    }
  }
  news.Add(record, all, /*position=*/1);
  return std::string(FormatPage("run", news.After(0)));
}

}  // namespace muster
