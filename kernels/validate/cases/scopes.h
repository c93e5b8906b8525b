// Values for a scope: the elements that share one scale.

#ifndef MUSTER_KERNELS_VALIDATE_CASES_SCOPES_H_
#define MUSTER_KERNELS_VALIDATE_CASES_SCOPES_H_

#include <functional>
#include <span>

#include "kernels/validate/buffer.h"
#include "kernels/validate/random.h"

namespace muster::kernels::validate {

// Never gets an empty scope.
using FillScope = std::function<void(Random& random, std::span<float> scope)>;

void BellScope(Random& random, std::span<float> scope);
void OneSignScope(Random& random, std::span<float> scope);
// Its greatest magnitude by far is in its first or its last element.
void EdgeScope(Random& random, std::span<float> scope);
// Half of these are all zero, as the rows that pad a batch are.
void ZerosScope(Random& random, std::span<float> scope);
// Zero, subnormal or huge, and often with one outlier, NaN or infinity.
void ExtremeScope(Random& random, std::span<float> scope);

// Fills each `size` elements, taken row by row, as one scope.
void FillScopes(Random& random, int64_t size, const FillScope& fill, FloatBuffer& buffer);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_SCOPES_H_
