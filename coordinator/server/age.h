#pragma once

#include <algorithm>

#include "absl/time/clock.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Seconds since it was submitted, by the clock on the wall.
inline double AgeOf(const v1::Run& run) {
  const absl::Time submitted =
      absl::FromUnixSeconds(run.submitted().seconds()) + absl::Nanoseconds(run.submitted().nanos());
  return std::max(absl::ToDoubleSeconds(absl::Now() - submitted), 0.0);
}

}  // namespace muster
