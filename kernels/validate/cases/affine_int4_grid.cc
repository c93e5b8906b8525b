#include "kernels/validate/cases/affine_int4_grid.h"

#include <algorithm>
#include <cmath>

#include "kernels/concat.h"

namespace muster::kernels::validate {
namespace {

// Recipes put a floor under their scales, and none is as high as this.
constexpr double kHighestFloor = 0x1p-12;

// The relative error of finding the bottom of the grid, and of subtracting it and dividing. The
// last two act on the grid's whole width, which is up to twice its greatest magnitude.
double Roundings(FloatType type) {
  return 6 * (type == FloatType::kF32 ? 0x1p-24 : type == FloatType::kF16 ? 0x1p-11 : 0x1p-8);
}

}  // namespace

void ExpectSuitableGrid(Trial& trial, const AffineGroup& group) {
  const double step = group.scale;
  const double bottom = group.zero_point - kInt4SymmetricZeroPoint * step;
  const double top = bottom + kInt4LargestCode * step;
  const auto fail = [&](const auto&... parts) {
    trial.Fail(
        Concat(group.name, " has a grid from ", bottom, " in steps of ", step, ", ", parts...));
  };
  if (!std::ranges::all_of(group.weights, [](float weight) { return std::isfinite(weight); })) {
    if (std::isfinite(bottom)) fail("which hides its NaN or infinity");
    return;
  }
  const double low = std::min(std::ranges::min(group.weights), 0.0F);
  const double high = std::max(std::ranges::max(group.weights), 0.0F);
  const double huge = group.arithmetic == FloatType::kF16 ? 0x1p15 : 0x1p127;
  if (!std::isfinite(bottom) && high - low > huge) return;
  if (!std::isfinite(bottom) || step <= 0) return fail("but it must be finite, and rise");
  const double needed = (high - low) / kInt4LargestCode;
  if (needed > 0 && step > std::max(2 * needed, kHighestFloor)) {
    return fail("but steps of ", needed, " would cover it");
  }

  const double rounding = Roundings(group.arithmetic) * std::max(std::abs(bottom), std::abs(top));
  double& worst = trial.Metric("max_error_in_steps");
  for (size_t i = 0; i < group.weights.size(); ++i) {
    const double weight = group.weights[i];
    const double within = std::clamp(weight, bottom, top);
    const double restored = bottom + group.codes[i] * step;
    if (std::abs(weight - within) > step + rounding) {
      return fail("which cuts off its weight ", i, ", ", weight);
    }
    if (std::abs(restored - within) > step / 2 + rounding) {
      return fail("on which its weight ", i, ", ", weight, ", has the code for ", restored,
                  ", and not the nearest");
    }
    worst = std::max(worst, std::abs(restored - weight) / step);
  }
}

}  // namespace muster::kernels::validate
