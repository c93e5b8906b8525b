#include "kernels/validate/cases/scopes.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

namespace muster::kernels::validate {

void BellScope(Random& random, std::span<float> scope) {
  const float spread = random.Uniform(0.01F, 4);
  for (float& value : scope) value = spread * random.Bell();
}

void OneSignScope(Random& random, std::span<float> scope) {
  const float sign = random.Sign();
  for (float& value : scope) value = sign * random.Uniform(0.5F, 2);
}

void EdgeScope(Random& random, std::span<float> scope) {
  BellScope(random, scope);
  const float sign = random.Sign();
  const float outlier = sign * random.Uniform(50, 100);
  (random.Int(0, 3) == 0 ? scope.front() : scope.back()) = outlier;
}

void ZerosScope(Random& random, std::span<float> scope) {
  BellScope(random, scope);
  if (random.Int(0, 1) == 0) std::ranges::fill(scope, 0.0F);
}

void ExtremeScope(Random& random, std::span<float> scope) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kSpreads = {0.0F, 1e-42F, 8 * Limits::min(), 1e-6F, 1.0F, Limits::max()};
  constexpr std::array kStrays = {1e4F, Limits::quiet_NaN(), Limits::infinity(),
                                  -Limits::infinity()};
  const float spread = random.AnyOf(kSpreads);
  for (float& value : scope) value = spread * random.Uniform(-1, 1);
  if (random.Int(0, 1) == 0) random.AnyOf(scope) = random.AnyOf(kStrays);
}

void FillScopes(Random& random, int64_t size, const FillScope& fill, FloatBuffer& buffer) {
  std::vector<float> values(buffer.rows() * buffer.cols());
  for (size_t first = 0; first < values.size(); first += size) {
    fill(random, std::span(values).subspan(first, size));
  }
  buffer.Fill([&](int64_t row, int64_t col) { return values[row * buffer.cols() + col]; });
}

}  // namespace muster::kernels::validate
