// W4A16 and W4A8.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/reference/int4.h"
#include "kernels/reference/matmul.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/int4_buffers.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

// With the activations of both matmuls, which a pattern fills alike.
struct Operands {
  Operands(const Needs& needs, Grouping grouping, Alignments alignments)
      : shape(needs.shape),
        a16("a", shape.m, shape.k, alignments.operands),
        a8("a", shape.m, shape.k, alignments.operands),
        a8_scales("a_scales", 1, needs.a_by_row ? shape.m : 1, alignments.epilogue),
        b(shape.n, shape.k, grouping, alignments.operands) {}

  // `value` gives integers, which W4A16 gets over `divisor`.
  template <typename Value>
  void FillActivations(float divisor, Value value) {
    a8.Fill([&](int64_t row, int64_t col) { return static_cast<int8_t>(value(row, col)); });
    a16.Fill([&, in = a8.Read()](int64_t row, int64_t col) {
      return ToBf16(static_cast<float>(in(row, col)) / divisor);
    });
  }

  Shape shape;
  Buffer<Bf16> a16;
  Buffer<int8_t> a8;
  Buffer<float> a8_scales;
  Int4Buffers b;
  std::optional<FloatBuffer> unquantized;  // Where `b` was quantised from something.
};

struct Pattern {
  const char* name;
  void (*fill)(Random& random, Operands& operands);
  bool exact = false;
};

// Any codes and zero points, which give weights up to 30.
void IntegerWeights(Random& random, Operands& operands) {
  operands.b.codes.Fill([&](int64_t, int64_t) { return random.Int(0, 15); });
  operands.b.zero_points.Fill([&](int64_t, int64_t) { return random.Int(0, 255); });
  operands.b.scales.Fill(
      [&](int64_t, int64_t) { return ToBf16(static_cast<float>(random.Int(1, 2))); });
}

// As many activations of 1 or -1 in a row as keep its sums exact.
void SmallIntegers(Random& random, Operands& operands) {
  constexpr int64_t kMostTerms = (kExactSumLimit - 1) / 30;
  IntegerWeights(random, operands);
  const int64_t spacing = CeilDiv(operands.shape.k, kMostTerms) | 1;
  operands.FillActivations(1, [&](int64_t row, int64_t col) {
    return (row + col + 1) % spacing == 0 ? random.Sign() : 0;
  });
}

// All of int8, with whole rows at either end against whole rows of the widest weights. That
// overflows any sum of 16 bits. Up to K = 4096, sums stay under 2^24.
void FullRange(Random& random, Operands& operands) {
  IntegerWeights(random, operands);
  operands.FillActivations(1, [&](int64_t row, int64_t) {
    return row % 3 == 0 ? -128 : row % 3 == 1 ? random.Int(-128, 127) : 127;
  });
  for (int64_t row = 0; row < 2; ++row) {
    std::fill_n(operands.b.codes.Write().Row(row), operands.shape.k, row == 0 ? 15 : 0);
    std::fill_n(operands.b.zero_points.Write().Row(row), operands.b.scales.cols(), 15 * row);
  }
}

template <typename Value>
void QuantizeFrom(Operands& operands, Value value) {
  operands.FillActivations(101, [&](int64_t, int64_t) { return 127 * value(); });
  FloatBuffer& weights =
      operands.unquantized.emplace("b", FloatType::kF32, operands.shape.n, operands.shape.k);
  weights.Fill([&](int64_t, int64_t) { return value(); });
  Stage host;
  reference::QuantizeInt4(operands.b.Quantizing(host, weights));
}

void Bell(Random& random, Operands& operands) {
  QuantizeFrom(operands, [&] { return random.Bell(); });
}

void Positive(Random& random, Operands& operands) {
  QuantizeFrom(operands, [&] { return random.Uniform(0, 1); });
}

// Nearly of one sign too, and quick to make for a whole layer.
void AnyCodes(Random& random, Operands& operands) {
  operands.FillActivations(101, [&](int64_t, int64_t) { return random.Int(0, 127); });
  operands.b.codes.Fill([&](int64_t, int64_t) { return random.Int(0, 15); });
  operands.b.zero_points.Fill([&](int64_t, int64_t) { return random.Int(0, 3); });
  operands.b.scales.Fill([&](int64_t, int64_t) { return ToBf16(random.Uniform(0.001F, 0.02F)); });
}

// Huge activations meet weights of zero. This ruins a kernel that subtracts the zero points' share
// after summing in floating point.
void Outliers(Random& random, Operands& operands) {
  Bell(random, operands);
  operands.unquantized.reset();
  Stage host;
  const Int4Weights weights = operands.b.Weights(host);
  for (int64_t col = 5; col < operands.shape.k; col += 97) {
    for (int64_t row = 0; row < operands.shape.m; ++row) {
      operands.a16.Write()(row, col) = ToBf16(random.Uniform(1e6F, 1e7F));
      operands.a8.Write()(row, col) = -128;
    }
    for (int64_t row = 0; row < operands.shape.n; ++row) {
      operands.b.codes.Write()(row, col) = weights.ZeroPoint(row, col / weights.group_size);
    }
  }
}

// An infinite activation, a NaN one and NaN scales, each of which must reach its outputs alone.
void NonFinite(Random& random, Operands& operands) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  SmallIntegers(random, operands);
  const auto [m, n, k] = operands.shape;
  const auto any_column = [&, last = static_cast<int>(k - 1)] { return random.Int(0, last); };
  operands.a16.Write()(0, any_column()) = ToBf16(-std::numeric_limits<float>::infinity());
  operands.a16.Write()(m - 1, any_column()) = ToBf16(kNan);
  FirstRow(operands.a8_scales.Write()).back() = kNan;
  operands.b.scales.Write()(n / 2, any_column() / operands.b.grouping.size) = ToBf16(kNan);
}

// How much of the error is the weights' quantisation. It is reported, and never checked.
double EndToEndSqnr(const Operands& operands, FloatsIn b, bool a8, FloatsIn out) {
  const Matrix<const Bf16> wide = operands.a16.Read();
  const Matrix<const int8_t> narrow = operands.a8.Read();
  Sqnr sqnr;
  for (int64_t row = 0; row < out.rows; ++row) {
    const double scale = ScaleOfRow(FirstRow(operands.a8_scales.Read()), row);
    for (int64_t col = 0; col < out.cols; ++col) {
      double sum = 0;
      for (int64_t i = 0; i < b.cols; ++i) {
        sum += (a8 ? scale * narrow(row, i) : ToFloat(wide(row, i))) * b.Get(col, i);
      }
      sqnr.Add(sum, out.Get(row, col));
    }
  }
  return sqnr.Decibels();
}

void Check(Trial& trial, Pattern pattern, const Needs& needs) {
  const Grouping grouping = {needs.group_size.value_or(0), needs.zero_points == true};
  Random& random = trial.random();
  const Alignments alignments = trial.backend().alignments();
  Operands operands(needs, grouping, alignments);
  operands.a8_scales.Fill([&](int64_t, int64_t) {
    return pattern.exact ? std::ldexp(1.0F, random.Int(-3, 1)) : random.Uniform(0.001F, 0.02F);
  });
  pattern.fill(random, operands);
  reference::PackInt4(operands.b.Packing());
  FloatBuffer out("out", needs.out, needs.shape.m, needs.shape.n, alignments.epilogue);

  std::vector<reference::Dot> expected;
  const auto run = [&](auto args) {
    Stage host;
    expected = reference::Matmul(args(host));
    return trial.Run(args);
  };
  const auto w4a16 = [&](Stage& on) {
    return W4a16MatmulArgs{on.In(operands.a16), operands.b.Weights(on), on.Out(out)};
  };
  const auto w4a8 = [&](Stage& on) {
    return W4a8MatmulArgs{on.In(operands.a8), FirstRow(on.In(operands.a8_scales)),
                          operands.b.Weights(on), on.Out(out)};
  };
  const bool a8 = needs.operation == Operation::kW4a8Matmul;
  if (!(a8 ? run(w4a8) : run(w4a16))) return;
  if (pattern.exact) {
    ExpectExact(trial, expected, out);
  } else {
    ExpectWithinBound(trial, needs.operation, needs.shape.k, expected, out);
  }
  if (operands.unquantized) {
    trial.Metric("end_to_end_sqnr_db") =
        EndToEndSqnr(operands, operands.unquantized->Read(), a8, out.Read());
  }
}

void AddCases(std::vector<Case>& cases, const char* prefix, Operation operation) {
  using enum FloatType;
  const bool a8 = operation == Operation::kW4a8Matmul;
  const auto add = [&](Pattern pattern, Shape shape, Grouping grouping, FloatType out = kF32) {
    const Needs needs = {.operation = operation,
                         .shape = shape,
                         .out = out,
                         .a_by_row = a8 && grouping.with_zero_points,
                         .group_size = grouping.size,
                         .zero_points = grouping.with_zero_points,
                         .non_finite = pattern.fill == NonFinite};
    cases.push_back(
        {Concat(prefix, grouping.Name(), "/", NameOf(out), "/", pattern.name, "/", NameOf(shape)),
         needs, [=](Trial& trial) { Check(trial, pattern, trial.Fit(needs)); }, TierOf(shape)});
  };
  constexpr Pattern kExact = {"exact", SmallIntegers, true};
  constexpr Pattern kPositive = {"positive", Positive};
  for (const int64_t size : kInt4GroupSizes) {
    // Kernels are specialised for each small M and each group size.
    for (const int64_t m : {1, 2, 3, 4, 13, 41}) add(kExact, {m, 29, 3 * size}, {size, true});
    for (const Shape shape : {Shape{3, 23, 9 * size}, Shape{19, 23, 9 * size}}) {
      add(kExact, shape, {size, false}, kBf16);
      add({"bell", Bell}, shape, {size, false});
      add(kPositive, shape, {size, true}, shape.m == 3 ? kBf16 : kF16);
      add({"outliers", Outliers}, shape, {size, true});
      add({"non_finite", NonFinite}, shape, {size, true});
      if (a8) add({"full_range", FullRange, true}, shape, {size, true});
    }
    add(kExact, {5, 29, 3 * size}, {size, true});
    RepeatUnderAllConditions(cases);
    // Too few columns to keep the hardware busy, so K is split, and not evenly.
    add(kExact, {2, 5, 5120 + size}, {size, true});
  }
  constexpr Shape kEdges[] = {{0, 5, 32},    {5, 0, 32},    {5, 7, 0},     {1, 1, 32},   {5, 1, 64},
                              {16, 24, 256}, {2, 3100, 32}, {17, 131, 96}, {259, 25, 64}};
  for (const Shape& shape : kEdges) add(kExact, shape, {32, true});
  // Several tiles each way and a deep K: a bound is too wide to show one stale step of a pipeline.
  add(kExact, {70, 144, 1536}, {128, true});
  for (const int64_t m : {1, 16, 70}) add(kPositive, {m, 32, 4096}, {128, true});
  for (const Shape& shape : kModelShapes) add({"any_codes", AnyCodes}, shape, {128, true});
}

}  // namespace

void AddInt4MatmulCases(std::vector<Case>& cases) {
  AddCases(cases, "w4a16_matmul/", Operation::kW4a16Matmul);
  AddCases(cases, "w4a8_matmul/", Operation::kW4a8Matmul);
}

}  // namespace muster::kernels::validate
