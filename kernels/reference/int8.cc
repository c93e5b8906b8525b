#include "kernels/reference/int8.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace muster::kernels::reference {
namespace {

int8_t Clamped(float code) { return static_cast<int8_t>(std::clamp(code, -128.0F, 127.0F)); }

// The rows from `begin` to `end`, which share the scale at `index`.
void QuantizeRows(const QuantizeInt8Args& args, int64_t begin, int64_t end, int64_t index) {
  std::vector<float> values = {0};
  for (int64_t row = begin; row < end; ++row) {
    for (int64_t col = 0; col < args.in.cols; ++col) values.push_back(args.in.Get(row, col));
  }
  const bool finite = std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  const auto [low, high] = std::ranges::minmax(values);
  const float step = args.zero_points ? (high / 2 - low / 2) / 127.5F : std::max(high, -low) / 127;
  const float scale = std::max(step, std::numeric_limits<float>::min());
  const float zero_point = args.zero_points && finite ? -128 - std::nearbyint(low / scale) : 0;
  args.scales[index] = finite ? scale : std::numeric_limits<float>::quiet_NaN();
  if (args.zero_points) (*args.zero_points)[index] = Clamped(zero_point);
  for (int64_t row = begin; row < end; ++row) {
    for (int64_t col = 0; col < args.in.cols; ++col) {
      const float steps = std::nearbyint(args.in.Get(row, col) / scale);
      args.codes(row, col) = Clamped(finite ? steps + zero_point : 0);
    }
  }
}

}  // namespace

void QuantizeInt8(const QuantizeInt8Args& args) {
  if (args.scales.size() == 1) return QuantizeRows(args, 0, args.in.rows, 0);
  for (int64_t row = 0; row < args.in.rows; ++row) QuantizeRows(args, row, row + 1, row);
}

std::vector<Dot> Matmul(const Int8MatmulArgs& args) {
  std::vector<Dot> out;
  for (int64_t row = 0; row < args.a.codes.rows; ++row) {
    const int64_t zero_point = args.a_zero_points ? ScaleOfRow(*args.a_zero_points, row) : 0;
    for (int64_t col = 0; col < args.b.codes.rows; ++col) {
      int64_t sum = 0;
      for (int64_t i = 0; i < args.a.codes.cols; ++i) {
        sum += (args.a.codes(row, i) - zero_point) * args.b.codes(col, i);
      }
      const double scaled = static_cast<double>(sum) * ScaleOfRow(args.a.scales, row) *
                            ScaleOfRow(args.b.scales, col);
      const double bias = args.bias ? args.bias->Get(0, col) : 0;
      out.push_back({scaled + bias, std::abs(scaled) + std::abs(bias)});
    }
  }
  return out;
}

}  // namespace muster::kernels::reference
