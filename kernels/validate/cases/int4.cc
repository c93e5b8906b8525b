// int4 quantisation and packing.

#include "kernels/reference/int4.h"

#include <algorithm>
#include <cmath>

#include "kernels/validate/cases.h"
#include "kernels/validate/cases/int4_buffers.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/compare.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::validate {
namespace {

// Half steps of a grid that the two ends pin down. A step's reciprocal is seldom exact.
FillScope Ties(bool with_zero_points) {
  return [=](Random& random, std::span<float> group) {
    const auto half_step = static_cast<float>(random.Int(128, 255)) / 256;
    const int low = with_zero_points ? -random.Int(0, 30) : -14;
    const int high = with_zero_points ? low + 30 : 14;
    for (float& value : group) value = half_step * static_cast<float>(random.Int(low, high));
    group.front() = half_step * static_cast<float>(low);
    group.back() = half_step * static_cast<float>(high);
  };
}

bool IsFinite(const FloatBuffer& weights, int64_t row, int64_t first, int64_t count) {
  for (int64_t col = first; col < first + count; ++col) {
    if (!std::isfinite(weights.Read().Get(row, col))) return false;
  }
  return true;
}

Quantized Describe(const FloatBuffer& weights, const Int4Buffers& actual) {
  const bool with_zero_points = actual.grouping.with_zero_points;
  const int middle = with_zero_points ? 0 : kInt4SymmetricZeroPoint;
  Quantized quantized = {
      .rows = weights.rows(),
      .cols = weights.cols(),
      .block_rows = 1,
      .block_cols = actual.grouping.size,
      .levels = IntegerLevels(-middle, kInt4LargestCode - middle),
      .input = [&](int64_t row, int64_t col) { return weights.Read().Get(row, col); },
      .code = [&actual, middle](int64_t row,
                                int64_t col) { return actual.codes.Read()(row, col) - middle; },
      .scale = [&](int64_t row,
                   int64_t group) { return ToFloat(actual.scales.Read()(row, group)); },
      .arithmetic = weights.type()};
  if (with_zero_points) {
    quantized.zero_point = [&](int64_t row, int64_t group) {
      return actual.zero_points.Read()(row, group) & kInt4LargestCode;
    };
  }
  return quantized;
}

void CheckQuantize(Trial& trial, const FloatBuffer& weights, Grouping grouping, int64_t alignment) {
  Int4Buffers expected(weights.rows(), weights.cols(), grouping, alignment);
  Int4Buffers actual(weights.rows(), weights.cols(), grouping, alignment);
  Stage host;
  reference::QuantizeInt4(expected.Quantizing(host, weights));
  if (!trial.Run([&](Stage& on) { return actual.Quantizing(on, weights); })) return;
  if (trial.limits().own_recipe) return ExpectQuantized(trial, Describe(weights, actual));

  const auto group_at = [&](int64_t, int64_t group) {
    return Concat("the group at column ", group * grouping.size);
  };
  ExpectSameBits(trial, expected.scales, actual.scales, group_at);
  if (grouping.with_zero_points) {
    ExpectSameBits(trial, expected.zero_points, actual.zero_points, group_at);
  }
  ExpectSameBits(trial, expected.codes, actual.codes,
                 [&](int64_t row, int64_t col) { return weights.Show(row, col); });
  ExpectHalfAStep(trial, weights, actual);
}

// Inputs are any bytes at all, so packing must ignore each code's high nibble.
template <typename Args>
void CheckBytes(Trial& trial, void (*reference)(const Args&), int64_t n, int64_t in_cols,
                int64_t out_cols) {
  for (const int64_t alignment : kAlignments) {
    Buffer<uint8_t> in("in", n, in_cols, alignment);
    Buffer<uint8_t> expected("expected", n, out_cols);
    Buffer<uint8_t> out("out", n, out_cols, alignment);
    in.Fill([&](int64_t, int64_t) { return trial.random().Int(0, 255); });
    reference({in.Read(), expected.Write()});
    if (!trial.Run([&](Stage& on) { return Args{on.In(in), on.Out(out)}; })) return;
    ExpectSameBits(trial, expected, out,
                   [&](int64_t, int64_t) { return Concat("a row of ", in_cols, " bytes"); });
  }
}

void AddGroupingCases(std::vector<Case>& cases, Grouping grouping) {
  using enum FloatType;
  const auto add = [&](const char* name, const FillScope& fill, FloatType type, int64_t n,
                       int64_t groups) {
    const int64_t k = groups * grouping.size;
    const Needs needs = {.operation = Operation::kQuantizeInt4,
                         .type = type,
                         .group_size = grouping.size,
                         .zero_points = grouping.with_zero_points,
                         .empty = n * k == 0,
                         .non_finite = name == std::string_view("extremes")};
    cases.push_back(
        {Concat("quantize_int4/", grouping.Name(), "/", NameOf(type), "/", name, "/", n, "x", k),
         needs, [=](Trial& trial) {
           const Needs fitted = trial.Fit(needs);
           const auto [rows, cols] = trial.Fit(n, k, grouping.size);
           for (const int64_t alignment : kAlignments) {
             FloatBuffer weights("weights", fitted.type.value_or(type), rows, cols, alignment);
             FillScopes(trial.random(), grouping.size, fill, weights);
             CheckQuantize(trial, weights, {grouping.size, fitted.zero_points == true}, alignment);
           }
         }});
  };
  add("bell", BellScope, kBf16, 13, 11);
  add("one_sign", OneSignScope, kF32, 7, 3);
  if (grouping.with_zero_points) RepeatUnderAllConditions(cases);
  add("zeros", ZerosScope, kBf16, 7, 3);
  add("edges", EdgeScope, kF16, 7, 3);
  add("ties", Ties(grouping.with_zero_points), kF32, 19, 4);
  add("extremes", ExtremeScope, kF32, 17, 7);
  if (grouping.size != kInt4GroupSizes.front()) return;
  add("bell", BellScope, kF32, 1, 1);
  add("empty", BellScope, kF32, 0, 2);
  add("empty", BellScope, kF32, 2, 0);
}

}  // namespace

void ExpectHalfAStep(Trial& trial, const FloatBuffer& weights, Int4Buffers& quantized) {
  constexpr double kBound = 0.5 + 0x1p-18;  // The quotient of a weight and a scale is rounded.
  reference::PackInt4(quantized.Packing());
  Stage host;
  const Int4Weights restored = quantized.Weights(host);
  Sqnr sqnr;
  double& worst = trial.Metric("max_error_in_steps");
  for (int64_t row = 0; row < weights.rows(); ++row) {
    bool finite = true;
    for (int64_t col = 0; col < weights.cols(); ++col) {
      if (col % restored.group_size == 0) finite = IsFinite(weights, row, col, restored.group_size);
      const double weight = weights.Read().Get(row, col);
      const double value = reference::Dequantize(restored, row, col);
      const double scale = ToFloat(restored.scales(row, col / restored.group_size));
      const double steps = std::abs(value - weight) / scale;
      if (finite ? !(steps <= kBound) : !std::isnan(value)) {
        trial.Fail(Concat("weights(", row, ", ", col, "): expected ", weights.Show(row, col),
                          ", actual ", value, ", bound half of ", scale));
      }
      worst = std::max(worst, steps);
      sqnr.Add(weight, value);
    }
  }
  trial.Metric("end_to_end_sqnr_db") = sqnr.Decibels();
}

void AddInt4Cases(std::vector<Case>& cases) {
  for (const int64_t size : kInt4GroupSizes) {
    AddGroupingCases(cases, {size, false});
    AddGroupingCases(cases, {size, true});
  }
  constexpr std::pair<int64_t, int64_t> kOdd = {7, 127};
  constexpr std::pair<int64_t, int64_t> kShapes[] = {{0, 8},  {3, 0}, {1, 1},   {2, 31},
                                                     {5, 64}, kOdd,   {9, 162}, {6, 8203}};
  for (const auto& shape : kShapes) {
    cases.push_back({Concat("pack_int4/", shape.first, "x", shape.second),
                     {.operation = Operation::kPackInt4, .empty = shape.first * shape.second == 0},
                     [shape](Trial& trial) {
                       const auto [n, k] = trial.Fit(shape.first, shape.second);
                       CheckBytes(trial, reference::PackInt4, n, k, CeilDiv(k, 2));
                     }});
    if (shape == kOdd) RepeatUnderAllConditions(cases);
  }
  for (const auto& shape : kShapes) {
    cases.push_back(
        {Concat("unpack_int4/", shape.first, "x", shape.second),
         {.operation = Operation::kUnpackInt4, .empty = shape.first * shape.second == 0},
         [shape](Trial& trial) {
           const auto [n, k] = trial.Fit(shape.first, shape.second);
           CheckBytes(trial, reference::UnpackInt4, n, CeilDiv(k, 2), k);
         }});
    if (shape == kOdd) RepeatUnderAllConditions(cases);
  }
}

}  // namespace muster::kernels::validate
