#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/civil_time.h"
#include "common/model/selector.h"
#include "muster/v1/run.pb.h"

namespace muster {

// The rules that apply to one leg, on the hardware that it got.
class RuleBook {
 public:
  RuleBook(const v1::RunSpec& spec, const v1::Leg& leg, const v1::Hardware& hardware,
           const Labels& labels);

  // Indices into the spec's rules, in order.
  std::vector<uint32_t> Covering(const std::string& id) const;
  // The first that covers it.
  std::optional<uint32_t> CoveringError(const v1::LegError& error) const;

 private:
  // A file of disabled tests gives thousands of the first two kinds.
  absl::flat_hash_map<absl::string_view, std::vector<uint32_t>> by_id_, by_ending_;
  std::vector<std::pair<const std::string*, uint32_t>> patterns_, error_patterns_;
};

// Marks those whose last day has passed.
void ExpireRules(absl::CivilDay today, v1::RunSpec& spec);

// What one leg saw of one rule's tests.
struct RuleTally {
  size_t tests = 0;
  size_t passed = 0;
  size_t failed = 0;
};
struct LegTallies {
  const v1::Leg* leg;
  bool saw_all = false;  // It had its whole list.
  std::map<uint32_t, RuleTally> by_rule;
};

// Which rules have expired and, given every leg of a run that is over, which match nothing or,
// after a recheck, can go.
std::vector<v1::RuleFinding> ReviewRules(const v1::RunSpec& spec,
                                         const std::vector<LegTallies>& legs);

}  // namespace muster
