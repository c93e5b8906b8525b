#include "client/reports/json_parts.h"

#include <cmath>
#include <map>

#include "client/reports/terminal.h"
#include "common/model/names.h"

namespace muster {
namespace {

constexpr int kSchema = 1;

void SetUnlessEmpty(Json& object, const char* name, const std::string& text) {
  if (!text.empty()) object[name] = text;
}

Json ToJson(const v1::Attempt& attempt, size_t& spare_bytes) {
  Json json;
  json["outcome"] = Name(attempt.outcome());
  json["worker"] = attempt.worker();
  json["seconds"] = Number(std::round(attempt.seconds() * 1e6) / 1e6);
  if (attempt.process() != 0) {
    json["process"] = attempt.process();
    json["tests_before"] = attempt.tests_before();
    json["slot"] = attempt.slot();
    json["began"] = Number(std::round(attempt.began() * 1e3) / 1e3);
  }
  if (attempt.has_rank()) json["rank"] = attempt.rank();
  if (attempt.gpu_fault()) json["gpu_fault"] = true;
  if (attempt.gpu_memory_bytes() > 0) json["gpu_memory_bytes"] = attempt.gpu_memory_bytes();
  if (attempt.out_of_gpu_memory()) json["out_of_gpu_memory"] = true;
  if (attempt.shared_gpu()) json["shared_gpu"] = true;
  if (attempt.interrupted()) json["interrupted"] = true;
  if (attempt.check() != v1::CHECK_UNSPECIFIED) json["check"] = Name(attempt.check());
  SetUnlessEmpty(json, "message", attempt.message());
  SetUnlessEmpty(json, "traceback", attempt.traceback());
  const size_t cost = attempt.outcome() == v1::OUTCOME_PASSED ? attempt.output().size() : 0;
  SetUnlessEmpty(json, "output",
                 cost <= spare_bytes ? attempt.output() : "(left out; see the JSON report)");
  spare_bytes -= std::min(cost, spare_bytes);
  SetUnlessEmpty(json, "rerun", attempt.rerun());
  return json;
}

Json ToJson(const v1::Evidence& evidence) {
  Json json = {{"text", evidence.text()}};
  SetUnlessEmpty(json, "run", evidence.run());
  SetUnlessEmpty(json, "commit", evidence.commit());
  SetUnlessEmpty(json, "last_good", evidence.last_good());
  SetUnlessEmpty(json, "first_bad", evidence.first_bad());
  SetUnlessEmpty(json, "rule", evidence.rule());
  if (evidence.first_flake()) json["first_flake"] = true;
  return json;
}

}  // namespace

std::string Dump(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json Number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

Json ToJson(const Problem& problem, size_t most_tests) {
  Json json = {{"title", problem.Title()},
               {"verdict", Name(problem.first().verdict)},
               {"excused", problem.first().excused}};
  SetUnlessEmpty(json, "where", problem.Where());
  for (const Problem::Member& member : problem.members) {
    if (most_tests-- == 0) break;
    Json& test = json["tests"].emplace_back(
        Json{{"leg", member.leg->summary.name()}, {"id", member.test->id}});
    SetUnlessEmpty(test, "where", member.where);
  }
  return json;
}

Json ToJson(const RunRecord::Test& test, bool repeated, size_t& spare_bytes) {
  Json json;
  json["id"] = test.id;
  json["outcome"] = Name(test.outcome);
  SetUnlessEmpty(json, "verdict", Name(test.verdict));
  if (test.excused) json["excused"] = true;
  if (test.xpassed) json["xpassed"] = true;
  if (!test.evidence.text().empty()) json["evidence"] = ToJson(test.evidence);
  SetUnlessEmpty(json, "reason", test.reused ? test.Message() : test.reason);
  if (test.reused) {
    json["reused_from"] = test.reused->run();
    json["reused_seconds"] = Number(std::round(test.reused->attempt().seconds() * 1e6) / 1e6);
  }
  SetUnlessEmpty(json, "why", test.why);
  if (const auto [failures, runs] = test.FailureRate(); repeated && runs > 0) {
    json["failure_rate"] = static_cast<double>(failures) / static_cast<double>(runs);
  }
  if (const v1::Attempt* attempt = test.Deciding()) {
    // A protobuf map has no order.
    using Metrics = std::map<std::string, double>;
    for (const auto& [name, value] :
         Metrics(attempt->metrics().begin(), attempt->metrics().end())) {
      json["metrics"][name] = Number(value);
    }
    if (!attempt->properties().empty()) {
      json["properties"] = std::map<std::string, std::string>(attempt->properties().begin(),
                                                              attempt->properties().end());
    }
  }
  Json& attempts = json["attempts"] = Json::array();
  for (const v1::Attempt& attempt : test.attempts()) {
    attempts.push_back(ToJson(attempt, spare_bytes));
  }
  return json;
}

Json WithoutTests(const RunRecord::Leg& leg) {
  const v1::Leg& summary = leg.summary;
  Json json;
  json["name"] = summary.name();
  json["suite"] = summary.suite();
  json["on"] = summary.on();
  json["hardware"] = summary.hardware();
  using Sorted = std::map<std::string, std::string>;
  json["matrix"] = Sorted(summary.matrix().begin(), summary.matrix().end());
  json["versions"] = Sorted(summary.versions().begin(), summary.versions().end());
  if (!summary.seeds().empty()) {
    json["seeds"] = Sorted(summary.seeds().begin(), summary.seeds().end());
  }
  SetUnlessEmpty(json, "need", summary.need());
  json["status"] = Name(summary.status());
  json["reason"] = summary.reason();
  json["simulated"] = summary.simulated();
  if (summary.slots_per_gpu() > 1) json["slots_per_gpu"] = summary.slots_per_gpu();
  json["seconds"] = Number(summary.seconds());
  json["warnings"] = leg.warnings;
  if (summary.reuse()) json["reused"] = leg.counts.reused();
  if (const v1::Leg::Audit& audit = summary.audit(); summary.has_audit()) {
    json["audit"] = {{"tests", audit.tests()},
                     {"seconds", Number(audit.seconds())},
                     {"misses", audit.misses()},
                     {"missed", std::vector(audit.missed().begin(), audit.missed().end())}};
  }
  if (leg.session) SetUnlessEmpty(json, "summary", Uncoloured(leg.session->summary()));
  for (const std::string& id : leg.missing.skipped()) {
    json["missing"].push_back({{"id", id}, {"now", "skipped"}});
  }
  for (const std::string& id : leg.missing.absent()) {
    json["missing"].push_back({{"id", id}, {"now", "absent"}});
  }
  Json& errors = json["errors"] = Json::array();
  for (const v1::LegError& error : leg.errors) {
    Json& entry = errors.emplace_back();
    entry["kind"] = Name(error.kind());
    entry["message"] = error.message();
    if (error.usage()) entry["usage"] = true;
    if (error.verdict() != v1::VERDICT_UNSPECIFIED) entry["verdict"] = Name(error.verdict());
    if (error.excused()) entry["excused"] = true;
    if (!error.evidence().text().empty()) entry["evidence"] = ToJson(error.evidence());
    SetUnlessEmpty(entry, "output", error.output());
  }
  return json;
}

Json WithoutLegs(const RunRecord& record) {
  const v1::Run& run = record.run();
  Json json;
  json["schema"] = kSchema;
  SetUnlessEmpty(json, "run", run.id());
  json["status"] = Name(run.status());
  json["wall_seconds"] = Number(run.wall_seconds());
  json["project"] = run.project();
  json["trusted"] = run.trusted();
  if (record.repeat() > 0) json["repeat"] = record.repeat();
  SetUnlessEmpty(json, "rerun_of", run.rerun_of());
  if (run.trial()) json["trial"] = true;
  for (const std::string& leg : run.missing_legs()) json["missing_legs"].push_back(leg);
  for (const std::string& warning : run.warnings()) json["warnings"].push_back(warning);
  const v1::Trigger& trigger = run.trigger();
  SetUnlessEmpty(json, "event", Name(trigger.event()));
  SetUnlessEmpty(json, "ref", trigger.ref());
  SetUnlessEmpty(json, "commit", trigger.commit());
  SetUnlessEmpty(json, "base", trigger.base());
  SetUnlessEmpty(json, "change", trigger.change());
  for (const std::string& label : trigger.labels()) json["labels"].push_back(label);
  SetUnlessEmpty(json, "url", run.url());
  for (const v1::RuleFinding& finding : run.rules()) {
    json["rules"].push_back({{"rule", finding.rule()},
                             {"reason", finding.reason()},
                             {"state", Name(finding.state())},
                             {"message", finding.message()}});
  }
  return json;
}

}  // namespace muster
