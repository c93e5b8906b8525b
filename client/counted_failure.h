#pragma once

#include "common/model/outcomes.h"

namespace muster {

// Whether the attempt failed, and not just for the GPU memory that other slots may have held.
inline bool IsCountedFailure(const v1::Attempt& attempt) {
  return IsFailure(attempt.outcome()) && !(attempt.out_of_gpu_memory() && attempt.shared_gpu());
}

}  // namespace muster
