#include "cli/site/past_pages.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/reports/hardware.h"
#include "client/reports/phrases.h"
#include "common/base/status.h"
#include "common/model/legs.h"
#include "common/model/names.h"
#include "coordinator/short_key.h"

namespace muster {
namespace {

using Request = HttpServer::Request;

constexpr int kRunsOnPage = 50;
// One request looks no further. The page then links to where it stopped.
constexpr int kMostSearched = 3000;

absl::StatusOr<std::string> ProjectOf(const Caller& caller, const Request& request) {
  std::string project = request.Parameter("project");
  if (project.empty()) return caller.project;
  if (caller.project.empty() || project == caller.project) return project;
  return absl::PermissionDeniedError("this token is for another project");
}

absl::StatusOr<std::string> RequiredProjectOf(const Caller& caller, const Request& request) {
  ASSIGN_OR_RETURN(std::string project, ProjectOf(caller, request));
  if (project.empty()) return Invalid("the address names no project; add ?project=NAME");
  return project;
}

absl::StatusOr<v1::ListRunsResponse> SearchRuns(RunCalls& calls, const Caller& caller,
                                                const std::string& project, const Request& request,
                                                const std::function<bool(const v1::Run&)>& wanted) {
  v1::ListRunsRequest query;
  query.set_project(project);
  query.set_page_token(request.Parameter("before"));
  if (!query.page_token().empty() && !ParseRunName(query.page_token()).ok()) {
    return Invalid("?before must name a run, such as r-41");
  }
  v1::ListRunsResponse found;
  for (int searched = 0; searched < kMostSearched;) {
    v1::ListRunsResponse page;
    RETURN_IF_ERROR(calls.Answer(caller, query, page));
    for (v1::Run& run : *page.mutable_runs()) {
      if (!wanted(run)) continue;
      if (found.runs_size() == kRunsOnPage) {
        found.set_next_page_token(found.runs().rbegin()->id());
        return found;
      }
      *found.add_runs() = std::move(run);
    }
    query.set_page_token(page.next_page_token());
    if (query.page_token().empty()) break;
    searched += page.runs_size();
  }
  found.set_next_page_token(query.page_token());
  return found;
}

// A run that repeats another has that one's trigger, but was not caused by it.
std::string EventOf(const v1::Run& run) {
  if (run.trial()) return "bisect";
  return run.rerun_of().empty() ? Name(run.trigger().event()) : "rerun";
}

// A run whose legs all wait is stored as running.
std::string StatusOf(const v1::Run& run) {
  const auto has = [&](v1::Status status) {
    return std::ranges::count(run.legs(), status, &v1::Leg::status) > 0;
  };
  const bool waits = has(v1::STATUS_QUEUED) && !has(v1::STATUS_RUNNING);
  return Name(run.status() == v1::STATUS_RUNNING && waits ? v1::STATUS_QUEUED : run.status());
}

bool IsOfMain(const v1::Run& run) {
  return run.trusted() && IsPushToMain(run.trigger()) && !run.trial();
}

// Only what a list shows.
Json RowOf(const v1::Run& run) {
  const v1::Trigger& trigger = run.trigger();
  Json legs = Json::array();
  for (const v1::Leg& leg : run.legs()) {
    legs.push_back({{"name", leg.name()},
                    {"status", Name(leg.status())},
                    {"reason", leg.reason()},
                    {"simulated", leg.simulated()},
                    {"counts", JsonOf(leg.counts())}});
  }
  return {{"run", run.id()},
          {"status", StatusOf(run)},
          {"project", run.project()},
          {"event", Name(trigger.event())},
          {"trusted", run.trusted()},
          {"trial", run.trial()},
          {"rerun_of", run.rerun_of()},
          {"ref", trigger.ref()},
          {"commit", trigger.commit()},
          {"change", trigger.change()},
          {"submitted", run.submitted().seconds()},
          {"wall_seconds", Number(run.wall_seconds())},
          {"legs", std::move(legs)}};
}

Json ListOf(const v1::ListRunsResponse& found, const std::string& project) {
  Json runs = Json::array();
  for (const v1::Run& run : found.runs()) runs.push_back(RowOf(run));
  return {{"project", project}, {"runs", std::move(runs)}, {"older", found.next_page_token()}};
}

absl::StatusOr<v1::GetHistoryResponse> ReadHistory(RunCalls& calls, const Caller& caller,
                                                   const std::string& project,
                                                   const std::string& test, uint32_t limit) {
  v1::GetHistoryRequest request;
  request.set_project(project);
  request.set_test(test);
  request.set_limit(limit);
  v1::GetHistoryResponse history;
  RETURN_IF_ERROR(calls.Answer(caller, request, history));
  return history;
}

// One for each leg in which the test has ended.
Json EndingsOf(const v1::Run& run, const std::vector<v1::RunEvent::Result>& results) {
  Json endings = Json::array();
  std::map<std::pair<uint32_t, v1::Outcome>, const v1::Attempt*> latest;
  for (const v1::RunEvent::Result& result : results) {
    const v1::Attempt& own = result.has_reused() ? result.reused().attempt() : result.attempt();
    latest[{result.leg(), own.outcome()}] = &own;
    if (result.outcome() == v1::OUTCOME_UNSPECIFIED ||
        result.leg() >= static_cast<uint32_t>(run.legs_size())) {
      continue;
    }
    Json& json = endings.emplace_back(Json{{"leg", run.legs(result.leg()).name()},
                                           {"id", result.id()},
                                           {"outcome", Name(result.outcome())},
                                           {"verdict", Name(result.verdict())},
                                           {"excused", result.excused()},
                                           {"reused_from", result.reused().run()},
                                           {"message", result.reason()},
                                           {"metrics", Json::object()}});
    const v1::Attempt* deciding = latest[{result.leg(), result.outcome()}];
    if (deciding == nullptr) continue;
    json["message"] = TitleOf(deciding->message());
    json["seconds"] = Number(deciding->seconds());
    for (const auto& [name, value] : deciding->metrics()) json["metrics"][name] = Number(value);
  }
  return endings;
}

}  // namespace

Json JsonOf(const google::protobuf::Message& message) {
  const Json json = Json::parse(MessageToJson(message), nullptr, /*allow_exceptions=*/false);
  return json.is_object() ? json : Json::object();
}

absl::StatusOr<Json> RunsData(RunCalls& calls, const Caller& caller, const Request& request) {
  ASSIGN_OR_RETURN(const std::string project, ProjectOf(caller, request));
  const std::string status = request.Parameter("status"), event = request.Parameter("event");
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(request.Parameter("q")), ' ', absl::SkipEmpty());
  const auto wanted = [&](const v1::Run& run) {
    const v1::Trigger& trigger = run.trigger();
    const std::string text = absl::AsciiStrToLower(
        absl::StrCat(run.id(), " ", run.project(), " ", trigger.ref(), " ", trigger.commit(), " #",
                     trigger.change(), " ", run.rerun_of()));
    return (status.empty() || status == StatusOf(run)) &&
           (event.empty() || event == EventOf(run)) &&
           std::ranges::all_of(words,
                               [&](const auto& word) { return absl::StrContains(text, word); });
  };
  ASSIGN_OR_RETURN(const auto found, SearchRuns(calls, caller, project, request, wanted));
  return ListOf(found, project);
}

absl::StatusOr<Json> ProjectData(RunCalls& calls, const Caller& caller, const Request& request) {
  ASSIGN_OR_RETURN(const std::string project, RequiredProjectOf(caller, request));
  ASSIGN_OR_RETURN(const auto found, SearchRuns(calls, caller, project, request, IsOfMain));
  Json data = ListOf(found, project);
  // The history is read whole, so an open page does not ask for it again.
  if (request.query.contains("news")) return data;
  const std::string words(absl::StripAsciiWhitespace(request.Parameter("q")));
  ASSIGN_OR_RETURN(const auto history,
                   ReadHistory(calls, caller, project, words.empty() ? "" : "*" + words + "*", 20));
  if (words.empty() && history.tests().empty()) {
    ASSIGN_OR_RETURN(const auto any, SearchRuns(calls, caller, project, Request(),
                                                [](const v1::Run&) { return true; }));
    if (any.runs().empty()) return absl::NotFoundError("there is no project \"" + project + "\"");
  }
  data["history"] = JsonOf(history);
  return data;
}

absl::StatusOr<Json> TestData(RunCalls& calls, const Caller& caller, const Request& request) {
  ASSIGN_OR_RETURN(const std::string project, RequiredProjectOf(caller, request));
  const std::string id = request.Parameter("id");
  if (id.empty()) return Invalid("the address names no test; add &id=ID");
  // To the history, an id with * in it is a pattern.
  const std::string key = ShortKey(id);
  ASSIGN_OR_RETURN(const auto history, ReadHistory(calls, caller, project, key, 1000));
  Json records = Json::array();
  for (const v1::TestRecord& record : history.tests()) {
    if (record.id() == key) records.push_back(JsonOf(record));
  }
  const bool only_main = request.query.contains("main");
  const auto wanted = [&](const v1::Run& run) { return only_main ? IsOfMain(run) : !run.trial(); };
  ASSIGN_OR_RETURN(const auto found, SearchRuns(calls, caller, project, request, wanted));
  Json data = ListOf(found, project);
  bool seen = !records.empty();
  for (int index = 0; index < found.runs_size(); ++index) {
    ASSIGN_OR_RETURN(const auto results, calls.ReadResults(found.runs(index), id));
    data["runs"][index]["results"] = EndingsOf(found.runs(index), results);
    seen |= !results.empty();
  }
  if (!seen && !only_main && request.Parameter("before").empty()) {
    return absl::NotFoundError(absl::StrCat(project, " has no test \"", id, "\""));
  }
  data["id"] = id;
  data["records"] = std::move(records);
  return data;
}

}  // namespace muster
