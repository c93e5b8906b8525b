#include "worker/workspace/leg_health.h"

#include "common/base/status.h"
#include "worker/workspace/disk_check.h"

namespace muster {

absl::Status LegHealth::Check() {
  if (check_host_) RETURN_IF_ERROR(check_host_());
  const std::lock_guard lock(mutex_);
  if (disk_.ok()) disk_ = CheckDisk(scratch_);
  return disk_;
}

bool LegHealth::CountLoss(uint32_t test) {
  const std::lock_guard lock(mutex_);
  return lost_.insert(test).second;
}

void LegHealth::Reset() {
  const std::lock_guard lock(mutex_);
  disk_ = absl::OkStatus();
}

}  // namespace muster
