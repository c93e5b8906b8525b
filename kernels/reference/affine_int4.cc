#include "kernels/reference/affine_int4.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/reference/int4.h"

namespace muster::kernels::reference {
namespace {

void QuantizeGroup(const QuantizeAffineInt4Args& args, int64_t row, int64_t group) {
  std::vector<float> values(args.group_size);
  const int64_t first = group * args.group_size;
  for (int64_t i = 0; i < args.group_size; ++i) values[i] = args.weights.Get(row, first + i);
  const auto [least, greatest] = std::ranges::minmax(values);
  const float least_normal = args.scales.type == FloatType::kF16 ? 0x1p-14F : 0x1p-126F;
  args.scales.Set(row, group, std::max((greatest - least) / 15, least_normal));
  const float scale = args.scales.Get(row, group);
  args.zero_points.Set(row, group, least + 8 * scale);
  const float bottom = args.zero_points.Get(row, group) - 8 * scale;

  std::vector<uint8_t> codes(args.group_size, kInt4SymmetricZeroPoint);
  const auto finite = [](float value) { return std::isfinite(value); };
  if (finite(bottom) && std::ranges::all_of(values, finite)) {
    std::ranges::transform(values, codes.begin(), [&](float value) {
      return static_cast<uint8_t>(std::clamp(std::nearbyint((value - bottom) / scale), 0.F, 15.F));
    });
  } else {
    args.scales.Set(row, group, std::numeric_limits<float>::quiet_NaN());
    args.zero_points.Set(row, group, std::numeric_limits<float>::quiet_NaN());
  }
  PackInt4(
      {{codes.data(), 1, args.group_size}, {&args.packed(row, first / 2), 1, args.group_size / 2}});
}

// The two parts of each weight of one group.
struct Grid {
  Grid(const AffineInt4Weights& weights, int64_t row, int64_t group)
      : scale(weights.scales.Get(row, group)),
        zero_point(weights.zero_points ? weights.zero_points->Get(row, group) : 0) {}

  Dot At(const uint8_t* packed_row, int64_t col) const {
    const int code = col % 2 == 0 ? packed_row[col / 2] % 16 : packed_row[col / 2] / 16;
    const double steps = (code - 8) * scale;
    return {steps + zero_point, std::abs(steps) + std::abs(zero_point)};
  }

  double scale;
  double zero_point;
};

}  // namespace

void QuantizeAffineInt4(const QuantizeAffineInt4Args& args) {
  for (int64_t row = 0; row < args.scales.rows; ++row) {
    for (int64_t group = 0; group < args.scales.cols; ++group) QuantizeGroup(args, row, group);
  }
}

Dot Dequantize(const AffineInt4Weights& weights, int64_t row, int64_t col) {
  return Grid(weights, row, col / weights.group_size).At(weights.packed.Row(row), col);
}

std::vector<Dot> Matmul(const AffineInt4MatmulArgs& args) {
  const int64_t m = args.a.rows;
  const int64_t n = args.b.packed.rows;
  const int64_t k = args.a.cols;
  std::vector<double> a(m * k);
  for (int64_t i = 0; i < m * k; ++i) a[i] = args.a.Get(i / k, i % k);
  std::vector<Dot> b(k);
  std::vector<Dot> out(m * n);
  for (int64_t col = 0; col < n; ++col) {
    for (int64_t first = 0; first < k; first += args.b.group_size) {
      const Grid grid(args.b, col, first / args.b.group_size);
      for (int64_t i = first; i < first + args.b.group_size; ++i) {
        b[i] = grid.At(args.b.packed.Row(col), i);
      }
    }
    for (int64_t row = 0; row < m; ++row) {
      Dot sum;
      for (int64_t i = 0; i < k; ++i) {
        sum.value += a[row * k + i] * b[i].value;
        sum.magnitude += std::abs(a[row * k + i]) * b[i].magnitude;
      }
      out[row * n + col] = sum;
    }
  }
  return out;
}

}  // namespace muster::kernels::reference
