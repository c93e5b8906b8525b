// How a case's operands lie in memory, and how its call is made. Any case runs under any of them.

#ifndef MUSTER_KERNELS_VALIDATE_CONDITIONS_H_
#define MUSTER_KERNELS_VALIDATE_CONDITIONS_H_

#include <cstdint>

#include "kernels/device.h"

namespace muster::kernels::validate {

enum class Layout : uint8_t {
  kPadded,      // As misaligned as the backend allows, with gaps between the rows.
  kContiguous,  // Aligned as an allocator would, with no gap that the backend's alignment spares.
  kGuardPage,   // The same, but ending as near as its alignment allows to memory that faults.
  kFarRows,     // Rows so far apart that offsets reach 2^31 elements from 3 rows, and 2^32 from 5.
  kTransposed,  // Contiguous, with each input column-major.
};

enum class Launch : uint8_t { kPlain, kOtherStream, kGraph };

struct Conditions {
  Layout layout = Layout::kPadded;
  Launch launch = Launch::kPlain;
};

// Where the buffers of one call go.
struct Site {
  const Device* device = nullptr;  // Null for the host.
  Conditions conditions = {};
  bool contiguous = false;  // Limits::contiguous.
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CONDITIONS_H_
