#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/model/selector.h"
#include "coordinator/policy/ledger.h"
#include "coordinator/policy/main_branches.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Admits a run when all its conditions hold. An empty condition is none.
struct AllowRule {
  v1::Event event = v1::EVENT_UNSPECIFIED;
  std::string branch;  // A shell pattern.
  std::string tag;     // A shell pattern.
  std::string label;
  bool main_branch = false;  // The project's, whatever its name.
};

struct Pool {
  std::string name;
  Selector hardware;
  // Absent, the pool admits everything; empty, nothing.
  std::optional<std::vector<AllowRule>> allow;
  size_t max_runs = 0;  // At once; 0 for any number.
  std::optional<double> gpu_hours_per_day;
  double gpu_hours_for_main = 0;  // Of those, which no other run may use.
};

// A leg that has started may go on; no other may start.
bool IsSpent(const Pool& pool, const Ledger& ledger, bool main);

// Whether `run` is of a later push to the same pull request, by the same submitter.
bool Supersedes(const v1::Run& run, const v1::Run& older);

// Who may use which hardware. A worker obeys every pool that matches it.
class Policy {
 public:
  // ROCm hardware serves only pushes to main, except that matched by a pool named "rocm" with
  // `allow` rules of its own.
  explicit Policy(std::vector<Pool> pools, MainBranches branches = {});
  Policy() : Policy(std::vector<Pool>()) {}

  // For someone at their own machine: admits everything everywhere.
  static Policy Unrestricted();

  // Why this hardware may not serve the run, and what would admit it; nothing if it may.
  std::optional<std::string> Refusal(const v1::Hardware& hardware, const Labels& labels,
                                     const v1::Trigger& trigger) const;

  // The same for a leg: only if all the hardware that its selector could match is refused, or has
  // spent its budget.
  std::optional<std::string> Withholding(const Selector& selector, const v1::Trigger& trigger,
                                         const Ledger& ledger = {}) const;

  const MainBranches& branches() const { return branches_; }
  const std::vector<Pool>& pools() const { return pools_; }
  std::vector<const Pool*> PoolsOf(const v1::Hardware& hardware, const Labels& labels) const;

  // About ciflow/ labels that no rule knows.
  std::vector<std::string> Warnings(const v1::Trigger& trigger) const;

 private:
  // The two tests differ for hardware that is not at hand, whose labels and memory are unknown.
  using InPool = std::function<bool(const Pool&)>;
  const Pool* RefusingPool(const v1::Trigger& trigger, const InPool& surely_in,
                           const InPool& maybe_in) const;

  std::vector<Pool> pools_;
  MainBranches branches_;
  std::optional<Pool> default_rocm_;
};

}  // namespace muster
