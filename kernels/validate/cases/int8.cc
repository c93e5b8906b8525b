// int8 weights and activations.

#include "kernels/reference/int8.h"

#include <algorithm>

#include "kernels/validate/cases.h"
#include "kernels/validate/cases/epilogue_buffers.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::validate {
namespace {

using enum FloatType;

struct Scaling {
  bool by_row;
  bool with_zero_points;
};

struct Int8Buffers {
  Int8Buffers(const FloatBuffer& in, Scaling scaling, int64_t alignment)
      : with_zero_points(scaling.with_zero_points),
        codes("codes", in.rows(), in.cols(), alignment),
        scales("scales", 1, scaling.by_row ? in.rows() : 1),
        zero_points("zero_points", 1, scales.cols()) {}

  QuantizeInt8Args From(Stage& on, const FloatBuffer& in) {
    QuantizeInt8Args args = {on.In(in), on.Out(codes), FirstRow(on.Out(scales))};
    if (with_zero_points) args.zero_points = FirstRow(on.Out(zero_points));
    return args;
  }

  bool with_zero_points;
  Buffer<int8_t> codes;
  Buffer<float> scales;
  Buffer<int8_t> zero_points;
};

// Half steps between two ends that fix the scale. Ends that are themselves ties round outwards, to
// 256 steps apart, so that the greatest code must be clamped.
FillScope Ties(bool with_zero_points) {
  return [=](Random& random, std::span<float> scope) {
    const auto half_step = static_cast<float>(random.Int(128, 255)) / 256;
    const int least = with_zero_points ? -random.Int(0, 510) : -254;
    const int span = with_zero_points ? 510 : 508;
    for (float& value : scope) value = static_cast<float>(least + random.Int(0, span));
    scope.front() = static_cast<float>(least);
    scope.back() = static_cast<float>(least + span);
    for (float& value : scope) value *= half_step;
  };
}

Quantized Describe(const FloatBuffer& in, const Int8Buffers& actual) {
  Quantized quantized = {in.rows(),
                         in.cols(),
                         actual.scales.cols() == 1 ? std::max<int64_t>(in.rows(), 1) : 1,
                         std::max<int64_t>(in.cols(), 1),
                         IntegerLevels(INT8_MIN, INT8_MAX),
                         [&](int64_t row, int64_t col) { return in.Read().Get(row, col); },
                         [&](int64_t row, int64_t col) { return actual.codes.Read()(row, col); },
                         [&](int64_t row, int64_t) { return actual.scales.Read()(0, row); }};
  quantized.arithmetic = in.type();
  if (actual.with_zero_points) {
    quantized.zero_point = [&](int64_t row, int64_t) { return actual.zero_points.Read()(0, row); };
  }
  return quantized;
}

void CheckQuantize(Trial& trial, const FloatBuffer& in, Scaling scaling, int64_t alignment) {
  Int8Buffers expected(in, scaling, alignment);
  Int8Buffers actual(in, scaling, alignment);
  Stage host;
  reference::QuantizeInt8(expected.From(host, in));
  if (!trial.Run([&](Stage& on) { return actual.From(on, in); })) return;
  if (trial.limits().own_recipe) return ExpectQuantized(trial, Describe(in, actual));
  const auto scope_at = [&](int64_t, int64_t row) {
    return scaling.by_row ? Concat("row ", row) : "the tensor";
  };
  ExpectSameBits(trial, expected.scales, actual.scales, scope_at);
  if (scaling.with_zero_points) {
    ExpectSameBits(trial, expected.zero_points, actual.zero_points, scope_at);
  }
  ExpectSameBits(trial, expected.codes, actual.codes,
                 [&](int64_t row, int64_t col) { return in.Show(row, col); });
}

void AddQuantizerCases(std::vector<Case>& cases, Scaling scaling) {
  const std::string prefix = Concat("quantize_int8/", scaling.by_row ? "row" : "tensor",
                                    scaling.with_zero_points ? "_zero_points/" : "_symmetric/");
  const auto add = [&](std::string_view name, const FillScope& fill, FloatType type, int64_t m,
                       int64_t k, int rounds = 2) {
    const Needs needs = {.operation = Operation::kQuantizeInt8,
                         .a_by_row = scaling.by_row,
                         .type = type,
                         .zero_points = scaling.with_zero_points,
                         .empty = m * k == 0,
                         .non_finite = name == "extremes"};
    const auto check = [=](Trial& trial) {
      const Needs fitted = trial.Fit(needs);
      const auto [rows, cols] = trial.Fit(m, k);
      for (int round = 0; round < rounds; ++round) {
        const int64_t alignment = kAlignments[round % kAlignments.size()];
        FloatBuffer in("in", fitted.type.value_or(type), rows, cols, alignment);
        FillScopes(trial.random(), fitted.a_by_row ? cols : rows * cols, fill, in);
        CheckQuantize(trial, in, {fitted.a_by_row, fitted.zero_points == true}, alignment);
      }
    };
    cases.push_back({Concat(prefix, NameOf(type), "/", name, "/", m, "x", k), needs, check});
  };
  for (const FloatType type : kFloatTypes) add("bell", BellScope, type, 13, 531);
  add("one_sign", OneSignScope, kBf16, 7, 128);
  add("edges", EdgeScope, kF16, 5, 4099);
  // A tensor is one scope, so it takes many tensors to meet every kind.
  add("zeros", ZerosScope, kBf16, 7, 64, 16);
  add("ties", Ties(scaling.with_zero_points), kF32, 19, 96, 16);
  add("extremes", ExtremeScope, kF32, 7, 33, 64);
  add("bell", BellScope, kF32, 1, 1);
  add("empty", BellScope, kF32, 0, 8);
  add("empty", BellScope, kF32, 3, 0);
  if (!scaling.by_row || scaling.with_zero_points) return;
  add("bell", BellScope, kBf16, 7, 77);
  RepeatUnderAllConditions(cases);
}

struct Operands {
  Operands(const Needs& needs, int64_t alignment)
      : a("a", needs.shape.m, needs.shape.k, alignment),
        b("b", needs.shape.n, needs.shape.k, alignment),
        zero_points("a_zero_points", 1, needs.a_by_row ? needs.shape.m : 1) {}

  Buffer<int8_t> a;
  Buffer<int8_t> b;
  Buffer<int8_t> zero_points;
};

struct Pattern {
  const char* name;
  void (*fill)(Random& random, Operands& operands);
  bool exact = false;
  bool odd_scales = false;
};

void FillUpTo(Random& random, Operands& operands, int most) {
  const auto any = [&](int64_t, int64_t) {
    return static_cast<int8_t>(random.Int(-most - 1, most));
  };
  for (Buffer<int8_t>* buffer : {&operands.a, &operands.b, &operands.zero_points}) {
    buffer->Fill(any);
  }
}

// With exact scales and bias, f32 holds every step.
void SmallIntegers(Random& random, Operands& operands) { FillUpTo(random, operands, 3); }

void AnyCodes(Random& random, Operands& operands) { FillUpTo(random, operands, INT8_MAX); }

// Whole rows at either end of int8, against the opposite zero point. Two such products overflow 16
// bits, and the greatest K of them all but fills 32.
void FullRange(Random& random, Operands& operands) {
  AnyCodes(random, operands);
  for (const int64_t row : {0, 1}) {
    const int8_t end = row == 0 ? INT8_MIN : INT8_MAX;
    std::fill_n(operands.a.Write().Row(row), operands.a.cols(), end);
    std::fill_n(operands.b.Write().Row(row), operands.b.cols(), end);
    ScaleOfRow(FirstRow(operands.zero_points.Write()), row) = static_cast<int8_t>(~end);
  }
}

// Sums climb far past 2^24 and come back to little, which only integer arithmetic survives.
void Cancelling(Random& random, Operands& operands) {
  SmallIntegers(random, operands);
  const int64_t half = operands.a.cols() / 2;
  operands.a.Fill([&](int64_t, int64_t) { return static_cast<int8_t>(random.Int(125, 127)); });
  operands.b.Fill([&](int64_t, int64_t col) {
    return static_cast<int8_t>(col < half ? random.Int(125, 127) : -random.Int(125, 127));
  });
}

void CheckMatmul(Trial& trial, Pattern pattern, Needs needs) {
  if (needs.shape.k > kInt8LargestDepth) needs.shape.k -= trial.limits().multiples.k;
  Operands operands(needs, trial.backend().alignments().operands);
  pattern.fill(trial.random(), operands);
  EpilogueBuffers epilogue(trial, needs, pattern.exact);
  if (pattern.odd_scales) epilogue.PlantOddScales();
  const auto args = [&](Stage& on) {
    Int8MatmulArgs all = {{on.In(operands.a), epilogue.AScales(on)},
                          {on.In(operands.b), epilogue.BScales(on)},
                          epilogue.Out(on),
                          epilogue.Bias(on)};
    if (needs.zero_points == true) all.a_zero_points = FirstRow(on.In(operands.zero_points));
    return all;
  };
  Stage host;
  const std::vector<reference::Dot> expected = reference::Matmul(args(host));
  if (!trial.Run(args)) return;
  if (pattern.exact) return ExpectExact(trial, expected, epilogue.out());
  // Whatever K is, only two terms are floats: the integer sum and the bias.
  ExpectWithinBound(trial, needs.operation, 2, expected, epilogue.out());
}

void AddMatmulCases(std::vector<Case>& cases, bool with_zero_points) {
  const auto add = [&](Pattern pattern, Shape shape, FloatType out, bool with_bias = false,
                       bool a_by_row = true, bool b_by_row = true) {
    Needs needs = {Operation::kInt8Matmul, {}, shape, out, a_by_row, b_by_row};
    if (with_bias) needs.bias = out;
    needs.zero_points = with_zero_points;
    needs.non_finite = pattern.odd_scales;
    cases.push_back({Concat("int8_matmul/", with_zero_points ? "zero_points_" : "symmetric_",
                            EpilogueBuffers::NameFor(needs), "/", pattern.name, "/", NameOf(shape)),
                     needs, [=](Trial& trial) { CheckMatmul(trial, pattern, trial.Fit(needs)); },
                     TierOf(shape)});
  };
  constexpr Pattern kExact = {"exact", SmallIntegers, true};
  constexpr Pattern kAnyCodes = {"any_codes", AnyCodes};
  constexpr Pattern kFullRange = {"full_range", FullRange};
  for (const int way : {0, 1, 2, 3}) {
    add(kExact, {19, 23, 131}, kF32, way % 3 == 0, way / 2 == 0, way % 2 == 0);
  }
  for (const FloatType out : kFloatTypes) {
    add(kExact, {83, 48, 528}, out, true);
    add(kAnyCodes, {32, 32, 1024}, out, out != kF16);
  }
  for (const int64_t m : {1, 2, 4, 17}) add(kExact, {m, 64, 256}, kBf16);
  add({"odd_scales", SmallIntegers, true, true}, {24, 16, 64}, kF32, true);
  add(kFullRange, {24, 16, 80}, kF32);
  add(kFullRange, {3, 16, kInt8LargestDepth}, kF32);
  add({"cancelling", Cancelling, true}, {24, 16, 8192}, kF32);
  if (with_zero_points) return;
  constexpr Shape kEdges[] = {{0, 5, 16}, {5, 0, 16}, {5, 7, 0}, {1, 1, 1}, {259, 131, 33}};
  for (const Shape& shape : kEdges) add(kExact, shape, kF32, true);
  add(kAnyCodes, {24, 1024, 4096}, kBf16);
  add(kExact, {21, 13, 77}, kBf16, true);
  RepeatUnderAllConditions(cases);
}

}  // namespace

void AddInt8Cases(std::vector<Case>& cases) {
  for (const bool with_zero_points : {false, true}) {
    AddQuantizerCases(cases, {false, with_zero_points});
    AddQuantizerCases(cases, {true, with_zero_points});
  }
  AddMatmulCases(cases, false);
  AddMatmulCases(cases, true);
}

}  // namespace muster::kernels::validate
