#include "kernels/cpu/int8.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "kernels/cpu/routines.h"
#include "kernels/operations/int8.h"

namespace muster::kernels::cpu {
namespace {

constexpr int64_t kRun = 1024;

// Of some values and zero. As integers, the greatest is the highest value if signed, and the lowest
// if not. A NaN is beyond both.
struct Range {
  void Add(const Range& other) {
    above = std::max(above, other.above);
    below = std::max(below, other.below);
  }
  float high() const { return std::bit_cast<float>(above); }
  float low() const { return std::bit_cast<float>(below); }
  bool finite() const { return std::isfinite(high()) && std::isfinite(low()); }

  int32_t above = 0;
  uint32_t below = 1U << 31;
};

// Gives a row's values in f32, a run at a time, so that the loops over them are vectorised.
template <typename Body>
void ForEachRun(FloatsIn in, int64_t row, Body body) {
  for (int64_t first = 0; first < in.cols; first += kRun) {
    const int64_t count = std::min(kRun, in.cols - first);
    float values[kRun];
    PortableRoutines().widen(in.type, in.At(row, first), count, values);
    body(first, count, values);
  }
}

Range RangeOf(FloatsIn in, int64_t row) {
  Range range;
  ForEachRun(in, row, [&range](int64_t /*first*/, int64_t count, const float* values) {
    Range run;
    for (int64_t i = 0; i < count; ++i) {
      run.Add({std::bit_cast<int32_t>(values[i]), std::bit_cast<uint32_t>(values[i])});
    }
    range.Add(run);
  });
  return range;
}

void StoreGrid(const QuantizeInt8Args& args, int64_t index, const Range& range) {
  // Halving first cannot overflow.
  const float step = args.zero_points ? (range.high() / 2 - range.low() / 2) / 127.5F
                                      : std::max(range.high(), -range.low()) / INT8_MAX;
  const float scale = std::max(step, std::numeric_limits<float>::min());
  args.scales[index] = range.finite() ? scale : std::numeric_limits<float>::quiet_NaN();
  if (!args.zero_points) return;
  (*args.zero_points)[index] =
      static_cast<int8_t>(range.finite() ? INT8_MIN - RoundToInt(range.low() / scale) : 0);
}

void Encode(const QuantizeInt8Args& args, int64_t row) {
  const float scale = ScaleOfRow(args.scales, row);
  const int zero_point = args.zero_points ? ScaleOfRow(*args.zero_points, row) : 0;
  int8_t* const codes = args.codes.Row(row);
  if (std::isnan(scale)) return void(std::fill_n(codes, args.in.cols, 0));
  ForEachRun(args.in, row, [=](int64_t first, int64_t count, const float* values) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const auto code = static_cast<int16_t>(RoundToInt(values[i] / scale) + zero_point);
      codes[first + i] = static_cast<int8_t>(std::clamp<int16_t>(code, INT8_MIN, INT8_MAX));
    }
  });
}

// One row of B, which stays in cache, against every row of A.
void MultiplyColumn(const Int8MatmulArgs& args, int64_t col) {
  const int64_t k = args.a.codes.cols;
  const int8_t* b = args.b.codes.Row(col);
  const int32_t b_sum = args.a_zero_points ? std::accumulate(b, b + k, int32_t{0}) : 0;
  // In f64, so that nothing overflows or underflows unless the result does.
  const double b_scale = ScaleOfRow(args.b.scales, col);
  const double bias = args.bias ? args.bias->Get(0, col) : 0;
  for (int64_t row = 0; row < args.out.rows; ++row) {
    int32_t sum = std::inner_product(b, b + k, args.a.codes.Row(row), int32_t{0});
    if (args.a_zero_points) sum -= ScaleOfRow(*args.a_zero_points, row) * b_sum;
    args.out.Set(row, col,
                 static_cast<float>(sum * b_scale * ScaleOfRow(args.a.scales, row) + bias));
  }
}

}  // namespace

Status QuantizeInt8(const QuantizeInt8Args& args, const Threads& threads) {
  const Threads::Split rows = {args.in.rows, args.in.cols + 1};
  const bool by_row = args.scales.size() != 1;
  std::vector<Range> ranges(args.in.rows);
  threads.For(rows, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const Range range = ranges[row] = RangeOf(args.in, row);
      if (!by_row) continue;
      StoreGrid(args, row, range);
      Encode(args, row);
    }
  });
  if (by_row) return {};
  Range whole;
  for (const Range& range : ranges) whole.Add(range);
  StoreGrid(args, 0, whole);
  threads.For(rows, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) Encode(args, row);
  });
  return {};
}

Status Int8Matmul(const Int8MatmulArgs& args, const Threads& threads) {
  if (args.out.empty()) return {};
  const Threads::Split columns = {args.out.cols, args.out.rows * (args.a.codes.cols + 1)};
  threads.For(columns, [&](int64_t begin, int64_t end) {
    for (int64_t col = begin; col < end; ++col) MultiplyColumn(args, col);
  });
  return {};
}

}  // namespace muster::kernels::cpu
