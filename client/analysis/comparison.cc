#include "client/analysis/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/reports/phrases.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "re2/re2.h"

namespace muster {
namespace {

constexpr double kNoiseSeconds = 0.25;

// A metric's name says which way is up.
bool IsWorse(const std::string& metric, double before, double after) {
  static const LazyRE2 kDecibels = {"(?i)_db$|sq?nr"};
  static const LazyRE2 kSpeed = {"(?i)flops|per_sec|throughput|gbps"};
  static const LazyRE2 kError = {"(?i)err|mismatch"};
  if (std::isnan(after)) return !std::isnan(before);
  if (RE2::PartialMatch(metric, *kDecibels)) return after < before - 0.5;
  if (RE2::PartialMatch(metric, *kSpeed)) return after < before * 0.7;
  return RE2::PartialMatch(metric, *kError) && after > before * 1.1;
}

}  // namespace

void Comparison::AddLegs(const RunRecord::Leg& before, const RunRecord::Leg& after) {
  simulated |= before.summary.simulated() || after.summary.simulated();
  for (const RunRecord::Leg* leg : {&before, &after}) {
    if (leg->counts.listed() > 0 || leg->summary.status() == v1::STATUS_PASSED) continue;
    return notes.push_back(absl::StrCat(leg->summary.name(), " has no tests in the ",
                                        leg == &before ? "first" : "second", " run: it is ",
                                        Name(leg->summary.status())));
  }
  const std::string& name = after.summary.name();
  absl::flat_hash_map<absl::string_view, const RunRecord::Test*> earlier;
  for (const RunRecord::Test& test : before.tests) earlier[test.id] = &test;
  const RunRecord::Test none;
  size_t unknown = 0;
  for (const RunRecord::Test& test : after.tests) {
    const auto entry = earlier.extract(test.id);
    const RunRecord::Test& then = entry ? *entry.mapped() : none;
    const auto add = [&](Kind kind, const std::string& detail) {
      changes[kind].push_back({name, test.id, detail});
    };
    ++tests;
    if (test.outcome == v1::OUTCOME_NOT_RUN || test.outcome == v1::OUTCOME_UNSPECIFIED) {
      ++unknown;
    } else if (IsFailure(test.outcome)) {
      if (!IsFailure(then.outcome)) add(kNewlyFailing, Headline(test.Message()));
    } else if (test.outcome == v1::OUTCOME_SKIPPED) {
      if (then.outcome != v1::OUTCOME_SKIPPED && (then.reused || !then.attempts().empty())) {
        add(kNewlySkipped, Headline(test.Message()));
      }
    } else if (test.outcome == v1::OUTCOME_PASSED && IsFailure(then.outcome)) {
      add(kFixed, "");
    }
    const v1::Attempt *old = then.Deciding(), *now = test.Deciding();
    if (old == nullptr || now == nullptr) continue;
    if (then.outcome == v1::OUTCOME_PASSED && test.outcome == v1::OUTCOME_PASSED &&
        now->seconds() >= std::max(2 * old->seconds(), old->seconds() + kNoiseSeconds)) {
      add(kSlower, FormatSeconds(old->seconds()) + " to " + FormatSeconds(now->seconds()));
    }
    for (const auto& [metric, value] :
         std::map<std::string, double>(now->metrics().begin(), now->metrics().end())) {
      if (old->metrics().contains(metric) && IsWorse(metric, old->metrics().at(metric), value)) {
        add(kWorseMetric, absl::StrCat(metric, " from ", old->metrics().at(metric), " to ", value));
      }
    }
  }
  for (const RunRecord::Test& test : before.tests) {
    if (earlier.contains(test.id)) changes[kGone].push_back({name, test.id});
  }
  if (unknown > 0) {
    notes.push_back(absl::StrCat(name, ": ", Plural(unknown, "test"), " did not run"));
  }
}

void Comparison::AddRuns(const RunRecord& before, const RunRecord& after) {
  std::map<std::string, const RunRecord::Leg*> earlier;
  for (const RunRecord::Leg& leg : before.legs()) earlier[leg.summary.name()] = &leg;
  for (const RunRecord::Leg& leg : after.legs()) {
    if (const auto entry = earlier.extract(leg.summary.name())) {
      AddLegs(*entry.mapped(), leg);
    } else {
      notes.push_back(leg.summary.name() + " is only in the second run");
    }
  }
  for (const auto& [name, leg] : earlier) notes.push_back(name + " is only in the first run");
}

}  // namespace muster
