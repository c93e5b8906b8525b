#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "coordinator/schedule/placement.h"
#include "coordinator/schedule/sharder.h"

// What the scheduler holds of each run that is not over.
namespace muster {

struct ActiveRun;

struct ActiveLeg {
  ActiveLeg(ActiveRun& owner, const v1::Leg& summary, const Policy& policy, const Fleet& fleet,
            Actions& actions);

  bool LacksSecrets() const;

  ActiveRun& run;
  Leg leg;
  Sharder sharder;
  Placement placement;
  std::optional<double> unserved_since;
  // Those in which it has had a slot. Its run counts against their max_runs while it lasts.
  std::set<const Pool*> pools;
  std::set<WorkerId> workers;  // Those that have its workspace.
};

struct ActiveRun {
  RunId id;
  v1::Run summary;
  v1::RunSpec spec;
  double submitted_at;
  bool main;
  std::vector<std::unique_ptr<ActiveLeg>> legs;  // Only those that were admitted.
  // The values of its secrets went with an earlier coordinator.
  bool lacks_secrets = false;
  SlotId newest_slot = 0;
  size_t places = 0;  // Held by its slots, but for those that are giving way.
};

}  // namespace muster
