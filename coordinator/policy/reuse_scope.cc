#include "coordinator/policy/reuse_scope.h"

#include "common/model/legs.h"

namespace muster {

std::string ScopeOf(const v1::Run& run, const v1::RunSpec& spec) {
  const v1::Trigger& trigger = run.trigger();
  if (!run.trusted()) return "";
  if (IsPushToMain(trigger)) return kMainScope;
  // On a fleet, one person's desk cannot be told from another's.
  if (IsAtDesk(trigger)) return spec.embedded_lock() != 0 ? "desk" : "";
  if (trigger.event() == v1::EVENT_PULL_REQUEST) {
    // Its ref may be the name of a branch that several forks have.
    return trigger.change().empty() ? "" : "change " + trigger.change();
  }
  return trigger.event() == v1::EVENT_PUSH && !trigger.ref().empty() ? "push " + trigger.ref() : "";
}

}  // namespace muster
