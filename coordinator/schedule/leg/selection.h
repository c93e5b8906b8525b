#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "coordinator/history.h"
#include "coordinator/schedule/leg/test_order.h"
#include "coordinator/triage/rule_book.h"
#include "muster/v1/worker_service.pb.h"

namespace muster {

// Which of a runner's tests are one leg's to run. It points into the listing.
struct Selection {
  struct Test {
    const v1::ListedTest* listed;
    std::optional<std::string> skip;
    std::vector<uint32_t> rules;
    uint32_t group = 0;
    bool whole = false;  // Its group must not be split between slots.
    TestOrder::Place place;
  };

  Selection(const v1::Report::Listing& listing, const v1::RunSpec& spec, const v1::Suite& suite,
            const v1::Leg& leg, const RuleBook& rules);

  // Drops the tests of the run's other CI jobs. Returns what there was before.
  v1::Leg::Whole KeepPartOf(const v1::RunSpec::Job& job, const v1::Leg& leg,
                            const History& history);

  std::vector<Test> tests;
  std::set<uint32_t> rules_of_other_jobs;  // Those that cover a test that was dropped.
  TestOrder::Sequences sequences = TestOrder::Sequences::kNone;
  absl::flat_hash_set<absl::string_view> listed;  // Also those that are not the leg's.
  std::vector<std::string> errors;
  // Whether any listed test is meant for this leg, before the run is narrowed. Only the patterns of
  // a need can make this false for a list that has tests.
  bool any_match = false;
};

}  // namespace muster
