// What any recipe for int4 with a float zero point must keep. validate/quantized.h does not serve,
// since such a zero point is rounded in proportion to the weights, which may be by many steps.

#ifndef MUSTER_KERNELS_VALIDATE_CASES_AFFINE_INT4_GRID_H_
#define MUSTER_KERNELS_VALIDATE_CASES_AFFINE_INT4_GRID_H_

#include <span>
#include <string>

#include "kernels/validate/trial.h"

namespace muster::kernels::validate {

struct AffineGroup {
  std::string name;
  std::span<const float> weights;  // At least one.
  std::span<const int> codes;
  double scale;
  double zero_point;
  FloatType arithmetic;  // The narrowest type in which the quantiser may have rounded anything.
};

// The grid is not finite if a weight is not, and otherwise is unless the weights near overflow. It
// reaches to within a step of each weight, and is at most twice as coarse as the weights and zero
// need. Each code is the nearest, or either neighbour within rounding of a tie.
// Raises the metric `max_error_in_steps`.
void ExpectSuitableGrid(Trial& trial, const AffineGroup& group);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_AFFINE_INT4_GRID_H_
