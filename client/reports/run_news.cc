#include "client/reports/run_news.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/reports/html.h"
#include "client/reports/json_parts.h"
#include "common/base/text.h"
#include "common/model/names.h"

namespace muster {
namespace {

// The run is sent whole with each instalment, so its problems are cut short. The grid has the rest.
constexpr size_t kMostProblems = 200;
constexpr size_t kMostTestsOfProblem = 20;
constexpr size_t kMostRunning = 200;  // Of one leg.

void AddProblems(const RunRecord& record, Json& run) {
  Json& problems = run["problems"] = Json::array();
  Json& kinds = run["failures"] = Json::object();
  for (const Problem& problem : FindProblems(record)) {
    const RunRecord::Test& first = problem.first();
    Json& kind = kinds[Name(first.verdict) + (first.excused ? " excused" : "")];
    if (kind.is_null()) {
      kind = {{"verdict", Name(first.verdict)},
              {"excused", first.excused},
              {"tests", 0},
              {"causes", 0}};
    }
    kind["tests"] = kind["tests"].get<size_t>() + problem.members.size();
    kind["causes"] = kind["causes"].get<size_t>() + 1;
    if (kind["causes"].get<size_t>() > kMostProblems) continue;
    Json& json = problems.emplace_back(ToJson(problem, kMostTestsOfProblem));
    json["count"] = problem.members.size();
  }
}

Json LegOf(const RunRecord::Leg& leg) {
  Json json = WithoutTests(leg);
  json["slots"] = leg.summary.slots();
  json["most_slots"] = leg.most_slots;
  if (leg.summary.has_remaining_seconds()) {
    json["remaining_seconds"] = Number(leg.summary.remaining_seconds());
  }
  return json;
}

}  // namespace

RunNews::RunNews(const v1::RunSpec& spec, RerunCommand rerun)
    : fail_on_flaky_(spec.fail_on_flaky()),
      fail_on_missing_(spec.fail_on_missing()),
      jobs_(spec.invocation().jobs()),
      rerun_(std::move(rerun)) {}

void RunNews::Add(const RunRecord& record, std::span<const Place> changed, uint64_t position) {
  std::string tests = "[";
  for (const auto& [index, number] : changed) {
    const RunRecord::Leg& leg = record.legs()[index];
    const RunRecord::Test& test = leg.tests[number];
    Json json = ToJson(test, record.repeat() > 0, spare_bytes_);
    if (test.LastFailure() != nullptr ||
        std::ranges::any_of(test.attempts(), &v1::Attempt::interrupted)) {
      json["rerun"] = PrintableLine(rerun_(leg.summary, test));
      json["cause"] = test.cause;
    }
    absl::StrAppend(&tests, tests.size() > 1 ? "," : "", "[", index, ",", number, ",", Dump(json),
                    "]");
  }
  bytes_ += tests.size();
  if (!changed.empty()) instalments_[position] = AsPageData(tests + "]");

  Json run = WithoutLegs(record);
  run["submitted"] = record.run().submitted().seconds();
  run["fail_on_flaky"] = fail_on_flaky_;
  run["fail_on_missing"] = fail_on_missing_;
  run["jobs"] = jobs_;
  AddProblems(record, run);
  Json& legs = run["legs"] = Json::array();
  for (const RunRecord::Leg& leg : record.legs()) legs.push_back(LegOf(leg));
  run_ = AsPageData(R"(,"run":)" + Dump(run));
  position_ = position;
}

void RunNews::SetRunning(const std::vector<std::vector<v1::Leg::Overdue>>& running,
                         double seconds) {
  Json all = Json::array();
  for (size_t leg = 0; leg < running.size(); ++leg) {
    const size_t count = std::min(running[leg].size(), kMostRunning);
    for (const v1::Leg::Overdue& test : std::span(running[leg]).first(count)) {
      Json& json = all.emplace_back(Json{{"leg", leg},
                                         {"id", test.id()},
                                         {"worker", test.worker()},
                                         {"seconds", std::max(seconds - test.began(), 0.0)}});
      if (test.has_usual_seconds()) json["usual_seconds"] = Number(test.usual_seconds());
    }
  }
  running_ = AsPageData(absl::StrCat(R"(,"seconds":)", seconds, R"(,"running":)", Dump(all)));
}

absl::Cord RunNews::After(uint64_t position) const {
  absl::Cord news(absl::StrCat(R"({"position":)", position_));
  if (position != position_ || position == 0) news.Append(run_);
  news.Append(running_);
  news.Append(R"(,"tests":[[])");
  for (auto next = instalments_.upper_bound(position); next != instalments_.end(); ++next) {
    news.Append(",");
    news.Append(next->second);
  }
  news.Append("]}");
  return news;
}

}  // namespace muster
