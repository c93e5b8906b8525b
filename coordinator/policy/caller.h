#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/policy/main_branches.h"
#include "muster/v1/run.pb.h"

namespace muster {

enum class Role { kClient, kWorker, kAdmin };

// Who makes a call, as far as that is proven.
struct Caller {
  // On a coordinator without authentication.
  static Caller Anyone() {
    return {.role = Role::kAdmin, .trusted_for_events = true, .trusted_for_labels = true};
  }

  std::string name;
  Role role = Role::kClient;
  std::string project;  // If not empty, the only one that it may see or run.
  std::string run;      // Likewise, and then it may start none.
  std::string own_run;  // The IdentityOf the run that it submitted, if it says.
  bool trusted_for_events = false;
  bool trusted_for_labels = false;
  // What its CI vouches for.
  std::optional<v1::Trigger> attested;
};

struct VerifiedTrigger {
  bool trusted = false;
  std::vector<std::string> warnings;
};

// Leaves in the spec's project and trigger only what the caller has proven or is trusted for.
absl::StatusOr<VerifiedTrigger> VerifyTrigger(const Caller& caller, const MainBranches& branches,
                                              v1::RunSpec& spec);

// Its id and the time of its submission. A coordinator that is restored from a backup, or has lost
// its state, gives ids out again.
std::string IdentityOf(const v1::Run& run);

absl::Status MaySee(const Caller& caller, const v1::Run& run);
// To cancel or repeat it.
absl::Status MayChange(const Caller& caller, const v1::Run& run);

}  // namespace muster
