#pragma once

#include <string>

#include "common/base/files.h"

namespace muster {

// The scratch folder of a whole process, which holds a lock on it for as long as it lives.
struct LockedScratch {
  // First removes the folders that this user's killed processes have left in `parent`.
  static absl::StatusOr<LockedScratch> Create(const std::string& parent);
  // The same, in TMPDIR.
  static absl::StatusOr<LockedScratch> CreateTemporary();

  Descriptor descriptor;  // Of the folder. It holds the lock until the folder is gone.
  ScratchDirectory folder;
};

}  // namespace muster
