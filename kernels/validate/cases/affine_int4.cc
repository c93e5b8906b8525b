// int4 weights with float zero points.

#include "kernels/reference/affine_int4.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/concat.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/affine_int4_grid.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

using enum FloatType;

struct Grids {
  int64_t group_size;
  FloatType scales;
  std::optional<FloatType> zero_points = scales;

  // Such as g128_bf16, g32_f16_symmetric or g64_f16_f32.
  std::string Name() const {
    std::string name = Concat("g", group_size, "_", NameOf(scales));
    if (zero_points == scales) return name;
    return Concat(name, "_", zero_points ? NameOf(*zero_points) : "symmetric");
  }

  // Scales and zero points are inputs like any other.
  Grids FittedTo(const Limits& limits, bool with_zero_points) const {
    const auto fit = [&](FloatType type) {
      return limits.Fit({.operation = Operation::kAffineInt4Matmul, .type = type})
          .type.value_or(type);
    };
    if (!with_zero_points) return {group_size, fit(scales), std::nullopt};
    return {group_size, fit(scales), fit(zero_points.value_or(scales))};
  }
};

struct Weights {
  Weights(int64_t n, int64_t k, Grids grids, int64_t alignment)
      : grids(grids),
        packed("packed", n, k / 2, alignment),
        scales("scales", grids.scales, n, k / grids.group_size),
        zero_points("zero_points", grids.zero_points.value_or(kF32), n, k / grids.group_size) {}

  QuantizeAffineInt4Args Quantizing(Stage& on, const FloatBuffer& weights) {
    return {on.In(weights), grids.group_size, on.Out(packed), on.Out(scales), on.Out(zero_points)};
  }

  AffineInt4Weights Quantized(Stage& on) const {
    AffineInt4Weights weights = {on.In(packed), on.In(scales), {}, grids.group_size};
    if (grids.zero_points) weights.zero_points = on.In(zero_points);
    return weights;
  }

  Grids grids;
  Buffer<uint8_t> packed;
  FloatBuffer scales;
  FloatBuffer zero_points;
};

// Half steps of a grid that the two ends pin down. A step's reciprocal is seldom exact.
void TieScope(Random& random, std::span<float> group) {
  const auto half_step = static_cast<float>(random.Int(128, 255)) / 256;
  for (float& value : group) value = half_step * static_cast<float>(random.Int(-16, 14));
  group.front() = -16 * half_step;
  group.back() = 14 * half_step;
}

// No range to divide by, or one so small that the zero point's rounding is many steps.
void FlatScope(Random& random, std::span<float> group) {
  const float level = random.Uniform(-3, 3);
  const float spread = random.Int(0, 1) == 0 ? 0 : 0.01F;
  for (float& value : group) value = level + spread * random.Bell();
}

void ExpectSuitableGrids(Trial& trial, const FloatBuffer& weights, const Weights& quantized) {
  const int64_t size = quantized.grids.group_size;
  std::vector<float> values(size);
  std::vector<int> codes(size);
  const FloatType arithmetic =
      quantized.grids.scales == kF32 ? weights.type() : quantized.grids.scales;
  for (int64_t row = 0; row < weights.rows(); ++row) {
    for (int64_t group = 0; group < quantized.scales.cols(); ++group) {
      for (int64_t i = 0; i < size; ++i) {
        values[i] = weights.Read().Get(row, group * size + i);
        codes[i] = quantized.packed.Read()(row, (group * size + i) / 2) >> i % 2 * 4 & 0xf;
      }
      ExpectSuitableGrid(trial, {Concat("group ", group, " of row ", row), values, codes,
                                 quantized.scales.Read().Get(row, group),
                                 quantized.zero_points.Read().Get(row, group), arithmetic});
    }
  }
}

void CheckQuantize(Trial& trial, const FloatBuffer& weights, Grids grids, int64_t alignment) {
  Weights expected(weights.rows(), weights.cols(), grids, alignment);
  Weights actual(weights.rows(), weights.cols(), grids, alignment);
  Stage host;
  reference::QuantizeAffineInt4(expected.Quantizing(host, weights));
  if (!trial.Run([&](Stage& on) { return actual.Quantizing(on, weights); })) return;
  ExpectSuitableGrids(trial, weights, actual);
  if (trial.limits().own_recipe) return;
  const auto group_at = [&](int64_t row, int64_t group) {
    return Concat("the group that starts with ", weights.Show(row, group * grids.group_size));
  };
  ExpectSameBits(trial, expected.scales, actual.scales, group_at);
  ExpectSameBits(trial, expected.zero_points, actual.zero_points, group_at);
  ExpectSameBits(trial, expected.packed, actual.packed, [&](int64_t row, int64_t byte) {
    return Concat(weights.Show(row, 2 * byte), " and ", weights.Show(row, 2 * byte + 1));
  });
}

void AddQuantizerCases(std::vector<Case>& cases) {
  const auto add = [&](const char* name, decltype(&BellScope) fill, Grids grids, FloatType type,
                       int64_t n, int64_t groups) {
    const int64_t k = groups * grids.group_size;
    const Needs needs = {.operation = Operation::kQuantizeAffineInt4,
                         .type = type,
                         .group_size = grids.group_size,
                         .empty = n * k == 0,
                         .non_finite = fill == ExtremeScope};
    const auto check = [=](Trial& trial) {
      const FloatType fitted = trial.Fit(needs).type.value_or(type);
      const auto [rows, cols] = trial.Fit(n, k, grids.group_size);
      for (const int64_t alignment : kAlignments) {
        FloatBuffer weights("weights", fitted, rows, cols, alignment);
        FillScopes(trial.random(), grids.group_size, fill, weights);
        CheckQuantize(trial, weights, grids.FittedTo(trial.limits(), true), alignment);
      }
    };
    cases.push_back({Concat("quantize_affine_int4/", grids.Name(), "/", NameOf(type), "/", name,
                            "/", n, "x", k),
                     needs, check});
  };
  for (const FloatType type : kFloatTypes) {
    for (const int64_t size : kInt4GroupSizes) add("bell", BellScope, {size, type}, type, 13, 5);
    add("one_sign", OneSignScope, {128, type}, type, 7, 3);
    add("zeros", ZerosScope, {128, type}, type, 7, 3);
    add("edges", EdgeScope, {256, type}, type, 7, 3);
    add("flat", FlatScope, {64, type}, type, 7, 3);
    add("ties", TieScope, {32, type}, kF32, 19, 4);
    add("extremes", ExtremeScope, {32, type}, kF32, 17, 7);
  }
  add("bell", BellScope, {64, kF16, kF32}, kF16, 1, 1);
  add("empty", BellScope, {32, kBf16}, kBf16, 0, 2);
  add("empty", BellScope, {32, kBf16}, kBf16, 2, 0);
  add("bell", BellScope, {32, kBf16}, kBf16, 7, 3);
  RepeatUnderAllConditions(cases);
}

struct Pattern {
  const char* name;
  void (*fill)(Random& random, FloatBuffer& a, Weights& b);
  bool exact = false;
};

// Weights of up to 23 units, which 16 bits hold, and as many activations of one unit as keep sums
// exact. An odd zero point on a grid of even steps is one that no integer zero point can stand for.
void FillIntegers(Random& random, FloatBuffer& a, float a_unit, Weights& b, float b_unit) {
  b.packed.Fill([&](int64_t, int64_t) { return random.Int(0, 255); });
  b.scales.Fill([&](int64_t, int64_t) { return b_unit * static_cast<float>(random.Int(1, 2)); });
  b.zero_points.Fill(
      [&](int64_t, int64_t) { return b_unit * static_cast<float>(random.Int(-7, 7)); });
  const int64_t spacing = CeilDiv(a.cols(), (kExactSumLimit - 1) / 23) | 1;
  a.Fill([&](int64_t row, int64_t col) {
    return (row + col + 1) % spacing == 0 ? a_unit * random.Sign() : 0;
  });
}

void SmallIntegers(Random& random, FloatBuffer& a, Weights& b) { FillIntegers(random, a, 1, b, 1); }

// As f16, every scale and weight is subnormal.
void TinyGrids(Random& random, FloatBuffer& a, Weights& b) {
  FillIntegers(random, a, 0x1p12F, b, 0x1p-24F);
}

// Each NaN must reach its own outputs, and no others.
void Nans(Random& random, FloatBuffer& a, Weights& b) {
  SmallIntegers(random, a, b);
  const auto spoil = [&](FloatBuffer& buffer, int64_t row) {
    const int col = random.Int(0, static_cast<int>(buffer.cols() - 1));
    buffer.Write().Set(row, col, std::numeric_limits<float>::quiet_NaN());
  };
  spoil(a, a.rows() - 1);
  spoil(b.scales, b.scales.rows() / 2);
  spoil(b.zero_points, 0);
}

void Bell(Random& random, FloatBuffer& a, Weights& b) {
  a.Fill([&](int64_t, int64_t) { return random.Bell(); });
  FloatBuffer weights("weights", kF32, b.packed.rows(), a.cols());
  FillScopes(random, b.grids.group_size, BellScope, weights);
  Stage host;
  reference::QuantizeAffineInt4(b.Quantizing(host, weights));
}

// No products cancel, so the bound is as tight as it gets.
void Positive(Random& random, FloatBuffer& a, Weights& b) {
  a.Fill([&](int64_t, int64_t) { return random.Uniform(0, 1); });
  b.packed.Fill([&](int64_t, int64_t) { return random.Int(0, 255) | 0x88; });
  b.scales.Fill([&](int64_t, int64_t) { return random.Uniform(0.001F, 0.02F); });
  b.zero_points.Fill([&](int64_t, int64_t) { return random.Uniform(0, 0.1F); });
}

void CheckMatmul(Trial& trial, Pattern pattern, const Needs& needs, Grids grids) {
  const auto [m, n, k] = needs.shape;
  const Alignments alignments = trial.backend().alignments();
  FloatBuffer a("a", needs.type.value_or(kF32), m, k, alignments.operands);
  Weights b(n, k, grids.FittedTo(trial.limits(), needs.zero_points == true), alignments.operands);
  FloatBuffer out("out", needs.out, m, n, alignments.epilogue);
  pattern.fill(trial.random(), a, b);
  const auto args = [&](Stage& on) {
    return AffineInt4MatmulArgs{on.In(a), b.Quantized(on), on.Out(out)};
  };
  Stage host;
  const std::vector<reference::Dot> expected = reference::Matmul(args(host));
  if (!trial.Run(args)) return;
  if (pattern.exact) return ExpectExact(trial, expected, out);
  ExpectWithinBound(trial, needs.operation, k, expected, out);
}

void AddMatmulCases(std::vector<Case>& cases) {
  const auto add = [&](Pattern pattern, Shape shape, Grids grids, FloatType a, FloatType out) {
    const Needs needs = {.operation = Operation::kAffineInt4Matmul,
                         .shape = shape,
                         .out = out,
                         .type = a,
                         .group_size = grids.group_size,
                         .zero_points = grids.zero_points.has_value(),
                         .non_finite = pattern.fill == Nans};
    cases.push_back({Concat("affine_int4_matmul/", NameOf(a), "-", grids.Name(), "/", NameOf(out),
                            "/", pattern.name, "/", NameOf(shape)),
                     needs,
                     [=](Trial& trial) { CheckMatmul(trial, pattern, trial.Fit(needs), grids); },
                     TierOf(shape)});
  };
  constexpr Pattern kExact = {"exact", SmallIntegers, true};
  constexpr Pattern kBell = {"bell", Bell};
  constexpr Pattern kPositive = {"positive", Positive};
  // Production kernels have one type throughout, and want N to be a multiple of 16.
  for (const FloatType type : kFloatTypes) {
    for (const int64_t size : kInt4GroupSizes) {
      for (const int64_t m : {1, 3, 13}) add(kExact, {m, 80, 3 * size}, {size, type}, type, type);
      add(kExact, {41, 29, 5 * size}, {size, type}, type, type);
      add(kBell, {5, 48, 4 * size}, {size, type}, type, type);
      add(kPositive, {19, 16, 8 * size}, {size, type}, type, type);
    }
    add({"tiny_grids", TinyGrids, true}, {4, 32, 256}, {64, type}, type, type);
    add({"non_finite", Nans, true}, {6, 32, 512}, {128, type}, type, type);
    add(kExact, {2, 16, 5120 + 128}, {128, type}, type, type);
    add(kPositive, {1, 64, 4096}, {128, type}, type, type);
  }
  // Sums in full; symmetric f16 grids; and integer zero points, which f32 ones hold exactly.
  for (const Pattern pattern : {kExact, kBell, kPositive}) {
    add(pattern, {3, 23, 1152}, {128, kBf16}, kBf16, kF32);
    add(pattern, {17, 64, 1024}, {128, kF16, std::nullopt}, kF16, kF16);
    add(pattern, {7, 32, 576}, {64, kF16, kF32}, kF16, kF32);
  }
  constexpr Shape kEdges[] = {{0, 16, 32}, {5, 0, 32},    {5, 16, 0},
                              {1, 1, 32},  {2, 3104, 32}, {259, 32, 64}};
  for (const Shape& shape : kEdges) add(kExact, shape, {32, kBf16}, kBf16, kBf16);
  for (const Pattern pattern : {kExact, kPositive}) {
    add(pattern, {8, 1024, 4096}, {128, kBf16}, kBf16, kBf16);
  }
  add(kExact, {7, 21, 384}, {128, kBf16}, kBf16, kBf16);
  RepeatUnderAllConditions(cases);
}

}  // namespace

void AddAffineInt4Cases(std::vector<Case>& cases) {
  AddQuantizerCases(cases);
  AddMatmulCases(cases);
}

}  // namespace muster::kernels::validate
