#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/model/legs.h"
#include "common/model/names.h"
#include "muster/v1/history.pb.h"

namespace muster {

// Legs with the same key share their history.
struct HistoryKey {
  std::string project;
  std::string suite;
  std::string model;
  bool simulated = false;
  std::string matrix;
  // Main reads only what main recorded. Other runs read that too, and then their own.
  bool main = false;
};

inline HistoryKey HistoryKeyOf(const v1::Run& run, const v1::Leg& leg) {
  return {run.project(),           leg.suite(),
          leg.hardware(),          leg.simulated(),
          MatrixKey(leg.matrix()), run.trusted() && IsPushToMain(run.trigger())};
}

// What a leg needs of the history.
struct HistoryQuery {
  HistoryKey key;
  std::string need;
  std::string base;  // The commit to compare with, if main has results for that.
  // A commit that cannot vouch for itself: a push to main with --fail-on-missing, run again, must
  // still be compared with what came before it.
  std::string not_commit;
  std::string commit;  // The one under test.
};

inline HistoryQuery QueryOf(const v1::Run& run, const v1::RunSpec& spec, const v1::Leg& leg) {
  const bool again = spec.fail_on_missing() && IsPushToMain(run.trigger());
  return {HistoryKeyOf(run, leg), leg.need(), run.trigger().base(),
          again ? run.trigger().commit() : "", run.trigger().commit()};
}

// The lists of record sets that a leg may read: those of that scope, if it has one, and main's.
struct RecordQuery {
  // As in v1::RecordList.
  std::string project;
  std::string leg;
  std::string scope;
};

struct TestHistory {
  double seconds = 0;
  bool failed_last_time = false;
  uint64_t flakes = 0;
  bool flaky_lately = false;
  // As in v1::TestRecord.
  std::string last_good;
  std::string first_bad;
  // As in v1::RunEvent::Result: its last failure, its last measurement, and any of its results.
  bool polluted = false;
  uint64_t gpu_memory_bytes = 0;
  bool needs_whole_gpu = false;
  // At HistoryQuery::commit.
  bool failed_at_commit = false;
};

// By test id.
using History = absl::flat_hash_map<std::string, TestHistory>;

// What is known of a leg's tests before they run.
struct LegHistory {
  History history;
  // For a leg with no history: what its tests took in the suite's most similar leg.
  absl::flat_hash_map<std::string, double> borrowed_seconds;
  // At the change's base, or else the latest. It names no run if there is none.
  v1::Baseline baseline;
  // If not empty, why some of this could not be read.
  std::string error;
};

// How it ended when it last ran on main; OUTCOME_NOT_RUN if it never has.
inline v1::Outcome LastOutcomeOf(const v1::Baseline::Test& test) {
  return test.earlier() != v1::OUTCOME_UNSPECIFIED ? test.earlier() : test.outcome();
}

// How much of a leg's tests a new baseline speaks of.
enum class BaselineExtent {
  kWhole,
  kWithGaps,   // Some files could not be collected.
  kAmendment,  // It only amends what is known of that commit.
};

}  // namespace muster
