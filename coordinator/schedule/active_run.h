#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "coordinator/schedule/fleet/placement.h"
#include "coordinator/schedule/leg/leg_controller.h"
#include "coordinator/schedule/leg/record_keeper.h"

// What the scheduler holds of each run that is not over.
namespace muster {

struct ActiveRun;

struct ActiveLeg {
  ActiveLeg(ActiveRun& owner, const v1::Leg& summary, const Policy& policy, const Fleet& fleet,
            SlotTable& table, Actions& actions);

  size_t slots() const { return dispatcher.slots().size(); }
  const SlotRequest& request() const { return placement.request(); }
  bool LacksSecrets() const;

  ActiveRun& run;
  Leg leg;
  Dispatcher dispatcher;
  LegController controller;
  RecordKeeper records;
  Placement placement;
  std::optional<double> unserved_since;  // While no worker can serve it.
  // Those in which it has had a slot. Its run counts against their max_runs while it lasts.
  std::set<const Pool*> pools;
  std::set<WorkerId> workspaces;  // The workers that have one for it.
};

// The legs that are not finished.
using ActiveLegs = absl::flat_hash_map<LegId, ActiveLeg*>;

struct ActiveRun {
  // Takes the secrets' values again. Returns whether that was needed, and all are there.
  bool RestoreSecrets(const google::protobuf::Map<std::string, std::string>& values);
  // Stops the run's legs if it has too many tests, and returns them.
  std::vector<ActiveLeg*> StopAtMaxTests();
  // Stops the legs of `changed`'s suite, and returns them, if the suite has had as many failures as
  // it allows, or if its start-up takes workers down.
  std::vector<ActiveLeg*> StopWith(ActiveLeg& changed);
  // Judges a run whose legs have all finished.
  void Finish(double now);

  RunId id;
  v1::Run summary;
  v1::RunSpec spec;
  double submitted_at;
  bool main;
  std::vector<std::unique_ptr<ActiveLeg>> legs;  // All of the summary's, in order.
  size_t unfinished = 0;
  // The values of its secrets went with an earlier coordinator.
  bool lacks_secrets = false;
  SlotId newest_slot = 0;
};

// The legs of a complete spec, each planned, withheld or unavailable.
v1::Run PlanRun(const v1::RunSpec& spec, const Policy& policy, const Ledger& ledger,
                const Fleet& fleet);

}  // namespace muster
