#include "kernels/cpu/affine_int4.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/cpu/routines.h"
#include "kernels/operations/affine_int4.h"

namespace muster::kernels::cpu {
namespace {

constexpr float kMiddleCode = kInt4SymmetricZeroPoint;
constexpr float kLargestCode = kInt4LargestCode;

void QuantizeGroup(const QuantizeAffineInt4Args& args, int64_t row, int64_t group) {
  const int64_t size = args.group_size;
  std::array<float, kInt4GroupSizes.back()> values;
  PortableRoutines().widen(args.weights.type, args.weights.At(row, group * size), size,
                           values.data());
  float least = values[0];
  float greatest = values[0];
  int32_t most = 0;
  for (int64_t i = 0; i < size; ++i) {
    least = std::min(least, values[i]);
    greatest = std::max(greatest, values[i]);
    most = std::max(most, MagnitudeBits(values[i]));
  }
  const auto stored = [](FloatType type, float value) {
    return FromBits(type, ToBits(type, value));
  };
  const float floor = args.scales.type == FloatType::kF16 ? 0x1p-14F : 0x1p-126F;
  float scale = stored(args.scales.type, std::max((greatest - least) / kLargestCode, floor));
  float zero_point = stored(args.zero_points.type, least + kMiddleCode * scale);
  const float bottom = zero_point - kMiddleCode * scale;

  std::array<uint8_t, kInt4GroupSizes.back()> codes;
  if (most < kF32Infinity && std::isfinite(bottom)) {
    for (int64_t i = 0; i < size; ++i) {
      codes[i] = RoundToInt(std::clamp((values[i] - bottom) / scale, 0.0F, kLargestCode));
    }
  } else {
    scale = zero_point = std::bit_cast<float>(kF32Nan);
    codes.fill(kInt4SymmetricZeroPoint);
  }
  args.scales.Set(row, group, scale);
  args.zero_points.Set(row, group, zero_point);
  PortableRoutines().pack(codes.data(), size, &args.packed(row, group * size / 2));
}

// Whole groups, each through a table of its sixteen values.
void Dequantize(const AffineInt4Weights& weights, int64_t row, int64_t first, int64_t count,
                float* out) {
  const int64_t size = weights.group_size;
  for (int64_t col = first; col < first + count; col += size, out += size) {
    const float scale = weights.scales.Get(row, col / size);
    const float zero_point = weights.zero_points ? weights.zero_points->Get(row, col / size) : 0;
    std::array<float, kInt4LargestCode + 1> grid;
    for (int code = 0; code <= kInt4LargestCode; ++code) {
      grid[code] = (static_cast<float>(code) - kMiddleCode) * scale + zero_point;
    }
    const uint8_t* packed = &weights.packed(row, col / 2);
    for (int64_t i = 0; i < size / 2; ++i) {
      out[2 * i] = grid[packed[i] & 0xf];
      out[2 * i + 1] = grid[packed[i] >> 4];
    }
  }
}

// Of whole groups, so no lane is left over.
float DotOfGroups(const float* a, const float* b, int64_t count) {
  std::array<float, kInt4GroupSizes.front()> lanes = {};
  for (; count > 0; count -= lanes.size(), a += lanes.size(), b += lanes.size()) {
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] += a[i] * b[i];
  }
  float sum = 0;
  for (const float lane : lanes) sum += lane;
  return sum;
}

}  // namespace

Status QuantizeAffineInt4(const QuantizeAffineInt4Args& args, const Threads& threads) {
  if (args.weights.empty()) return {};
  const int64_t groups = args.scales.cols;
  threads.For({args.weights.rows * groups, args.group_size}, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) QuantizeGroup(args, i / groups, i % groups);
  });
  return {};
}

Status AffineInt4Matmul(const AffineInt4MatmulArgs& args, const Threads& threads) {
  const FloatsOut& out = args.out;
  if (out.empty()) return {};
  if (args.a.cols == 0) {
    for (int64_t i = 0; i < out.rows * out.cols; ++i) out.Set(i / out.cols, i % out.cols, 0);
    return {};
  }
  const Routines& routines = PortableRoutines();
  const StoreSums store = [&](int64_t row, int64_t first, int64_t count, const float* sums) {
    routines.narrow(out.type, sums, count, out.At(row, first));
  };
  const auto load_a = [&](int64_t row, int64_t first, int64_t count, float* values) {
    routines.widen(args.a.type, args.a.At(row, first), count, values);
  };
  const auto load_b = [&](int64_t row, int64_t first, int64_t count, float* values) {
    Dequantize(args.b, row, first, count, values);
  };
  GemmByDots({out.rows, out.cols, args.a.cols, load_a, load_b, store, args.b.packed}, DotOfGroups,
             threads);
  return {};
}

}  // namespace muster::kernels::cpu
