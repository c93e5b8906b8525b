#include "worker/reuse/reusable.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"

namespace muster {
namespace {

using Process = KnownRecords::Process;
using Result = KnownRecords::Result;

bool IsGreen(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_PASSED || outcome == v1::OUTCOME_SKIPPED ||
         outcome == v1::OUTCOME_XFAILED;
}

std::string ChangeFor(const Result& result, const v1::ListedTest& test, RecordCheck& check) {
  const std::string& change = check.ChangeFor(result.process);
  const std::string& signature = result.process.record->signature();
  if (!change.empty() || signature.empty() || signature == test.signature()) return change;
  return "its runner now lists it otherwise";
}

// Of a result whose inputs are unchanged.
std::string FlawOf(const Result& result, const std::vector<Result>& all) {
  const std::string& run = result.process.set->name.run();
  for (const Result& other : all) {
    if (other.process.set->name.run() == run && !IsGreen(other.attempt->outcome())) {
      return "it did not pass at its first attempt in " + run;
    }
  }
  return ObstacleOf(result.process);
}

// The entry for that path, or for a folder above it.
template <typename Paths>
auto FindAbove(const Paths& paths, std::string_view path) {
  while (!path.empty() && !paths.contains(path)) path = FolderOf(path);
  return paths.find(path);
}

std::string FirstTestOf(const Process& process) {
  return process.record->results(0).id().substr(0, kMaxNameBytes);
}

// A test that reads what another has written needs that one to run, and may find something else.
std::map<Process, std::string> FindExchanges(const std::set<Process>& processes,
                                             const Places& places) {
  std::map<std::string_view, std::vector<Process>> writers;
  for (const Process& process : processes) {
    for (const std::string& path : process.own_trace().writes()) writers[path].push_back(process);
  }
  std::map<Process, std::string> reasons;
  if (writers.empty()) return reasons;
  for (const Process& reader : processes) {
    for (const uint32_t place : reader.own_trace().inputs()) {
      const v1::Input& input = reader.set->records.inputs(static_cast<int>(place));
      const auto written = FindAbove(writers, input.path());
      if (written == writers.end() || InputReader::IsAbsent(input.state())) continue;
      const std::string name = places.Shown(input.path());
      for (const Process& writer : written->second) {
        if (writer == reader) continue;
        reasons.try_emplace(reader, absl::StrCat("it reads ", name, ", which the process of ",
                                                 FirstTestOf(writer), " writes"));
        reasons.try_emplace(writer, absl::StrCat("it writes ", name, ", which the process of ",
                                                 FirstTestOf(reader), " reads"));
      }
    }
  }
  return reasons;
}

bool MayBeTouched(const v1::Input& input, const std::set<std::string_view>& writes) {
  if (FindAbove(writes, input.path()) != writes.end()) return true;
  if (IsOfOnePath(input.kind())) return false;
  const auto next = writes.lower_bound(input.path());
  return next != writes.end() && next->starts_with(input.path());
}

}  // namespace

void MarkReusable(const KnownRecords& known, RecordCheck& check, const Places& places,
                  v1::Report::Listing& listing) {
  std::set<Process> latest;
  std::vector<std::pair<v1::ListedTest*, const Result*>> standing;
  for (v1::ListedTest& test : *listing.mutable_tests()) {
    if (test.has_skip()) continue;
    const std::vector<Result>& all = known.ResultsOf(test.id());
    // An older result does not stand in for a newer one with the same inputs.
    const auto same = std::ranges::find_if(
        all, [&](const Result& result) { return ChangeFor(result, test, check).empty(); });
    if (all.empty()) {
      test.set_why(known.why_none());
    } else if (same == all.end()) {
      const std::string obstacle = ObstacleOf(all[0].process);
      test.set_why(obstacle.empty() ? ChangeFor(all[0], test, check) : obstacle);
      latest.insert(all[0].process);
    } else {
      test.set_why(FlawOf(*same, all));
      if (test.why().empty()) standing.emplace_back(&test, &*same);
      latest.insert(same->process);
    }
  }
  const std::map<Process, std::string> exchanges = FindExchanges(latest, places);
  std::set<std::string> used;
  for (const auto& [test, result] : standing) {
    if (const auto found = exchanges.find(result->process); found != exchanges.end()) {
      test->set_why(found->second);
      continue;
    }
    test->mutable_reusable()->set_run(result->process.set->name.run());
    *test->mutable_reusable()->mutable_attempt() = *result->attempt;
    used.insert(result->process.set->name.blobs(0));
  }
  listing.mutable_records_used()->Add(used.begin(), used.end());
}

std::optional<Process> FindSurvey(const KnownRecords& known, RecordCheck& check,
                                  const Places& places) {
  // What collection makes, tests may need.
  const auto is_lost = [&](const std::string& portable) {
    const std::string path = places.Local(portable);
    return !places.IsTemporary(path) && Stamp::Of(path).absent();
  };
  for (const KnownRecords::Set& set : known.sets()) {
    for (const v1::RecordSet::Process& record : set.records.processes()) {
      const Process process = {&set, &record};
      if (!record.has_survey() || !check.ChangeFor(process).empty()) continue;
      const bool stands = ObstacleOf(process).empty() &&
                          std::ranges::none_of(process.own_trace().writes(), is_lost);
      return stands ? std::optional(process) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::map<std::string, std::set<std::string>> FindSpoiled(const KnownRecords& known,
                                                         RecordCheck& check,
                                                         const std::vector<std::string>& paths) {
  const std::set<std::string_view> writes(paths.begin(), paths.end());
  const auto stands = [&](const Result& result) { return check.ChangeFor(result.process).empty(); };
  std::map<std::string, std::set<std::string>> spoiled;
  for (const KnownRecords::Set& set : known.sets()) {
    std::set<uint32_t> changed;
    for (int input = 0; input < set.records.inputs_size(); ++input) {
      if (MayBeTouched(set.records.inputs(input), writes) && !check.ChangeOf(set, input).empty()) {
        changed.insert(input);
      }
    }
    if (changed.empty()) continue;
    for (const v1::RecordSet::Process& record : set.records.processes()) {
      for (const uint32_t trace : record.traces()) {
        const auto& inputs = Process{&set, &record}.trace(trace).inputs();
        const auto hit =
            std::ranges::find_if(inputs, [&](auto one) { return changed.contains(one); });
        if (hit == inputs.end()) continue;
        const std::string why = check.ChangeOf(set, *hit) + ", by another test of this run";
        for (const auto& result : record.results()) {
          if (std::ranges::none_of(known.ResultsOf(result.id()), stands)) {
            spoiled[why].insert(result.id());
          }
        }
      }
    }
  }
  return spoiled;
}

}  // namespace muster
