#include <cmath>
#include <limits>

#include "kernels/concat.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/matmul.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

// One way to fill both operands.
struct Pattern {
  const char* name;
  uint8_t (*code)(Random& random, Fp8Format format, int64_t k);
  bool exact = false;
  bool non_finite = false;
  // Multiplies the scales of rows in turn. A starts at the first, and B at the second.
  std::array<float, 4> scale_factors = {1, 1, 1, 1};
};

uint8_t Encode(Fp8Format format, float value) {
  return reference::ToFp8(format, Overflow::kSaturate, value);
}

uint8_t EncodeShare(Fp8Format format, float share_of_largest) {
  return Encode(format, share_of_largest * reference::FromFp8(format, Spec(format).largest));
}

// Zero stays positive: with a sign it is the NaN of the fnuz formats.
uint8_t WithAnySign(Random& random, int code) {
  return code != 0 && random.Int(0, 1) == 0 ? code | kFp8SignBit : code;
}

uint8_t SmallInteger(Random& random, Fp8Format format, int64_t k) {
  if (k >= kExactSumLimit) {
    // Ones among zeros, so few that the magnitudes sum to about half of the limit.
    const float density = std::sqrt(0.5F * kExactSumLimit / static_cast<float>(k));
    return random.Uniform(0, 1) < density ? Encode(format, random.Sign()) : 0;
  }
  int most = 8;  // e5m2 holds every integer up to this.
  while (k * most * most >= kExactSumLimit) --most;
  return Encode(format, static_cast<float>(random.Int(-most, most)));
}

uint8_t Bell(Random& random, Fp8Format format, int64_t /*k*/) {
  return EncodeShare(format, random.Bell());
}

// With nothing to cancel, the answer is as large as sum|a*b|, and the bound is at its tightest.
uint8_t Positive(Random& random, Fp8Format format, int64_t /*k*/) {
  return EncodeShare(format, random.Uniform(0, 1));
}

uint8_t Outliers(Random& random, Fp8Format format, int64_t /*k*/) {
  const float spread = random.Int(0, 199) == 0 ? 1 : 0x1p-6F;
  return EncodeShare(format, spread * random.Uniform(0, 1));
}

uint8_t Subnormal(Random& random, Fp8Format format, int64_t /*k*/) {
  return WithAnySign(random, random.Int(0, (1 << Spec(format).mantissa_bits) - 1));
}

uint8_t AnyFinite(Random& random, Fp8Format format, int64_t /*k*/) {
  return WithAnySign(random, random.Int(0, Spec(format).largest));
}

// Large and tiny values among zeros. Many sums then consist of tiny products alone, and no large
// one hides their loss in a kernel that aligns a block of values to its largest.
uint8_t Sparse(Random& random, Fp8Format format, int64_t k) {
  const int kind = random.Int(0, 199);
  if (kind == 0) return Subnormal(random, format, k);
  return kind < 8 ? Bell(random, format, k) : 0;
}

// About one row in four holds a NaN or an infinity, which must reach its outputs and no others.
uint8_t NonFinite(Random& random, Fp8Format format, int64_t k) {
  if (random.Int(0, static_cast<int>(4 * k)) != 0) return SmallInteger(random, format, k);
  if (random.Int(0, 2) == 0) return Spec(format).nan;
  return WithAnySign(random, OverflowCode(format, Overflow::kNonFinite));
}

constexpr Pattern kExact = {"exact", SmallInteger, true};
constexpr Pattern kSignedScales = {"signed_scales", SmallInteger, true, false, {-1, 1, 0, -1}};
constexpr Pattern kNanScales = {
    "nan_scales", SmallInteger, true, true, {1, std::numeric_limits<float>::quiet_NaN(), 1, 0}};
constexpr Pattern kBell = {"bell", Bell};
constexpr Pattern kPositive = {"positive", Positive};
constexpr Pattern kAnyFinite = {"any_finite", AnyFinite};
constexpr Pattern kOutliers = {"outliers", Outliers};
constexpr std::array<Pattern, 8> kPatterns = {{kExact,
                                               kBell,
                                               kPositive,
                                               kAnyFinite,
                                               kOutliers,
                                               {"subnormal", Subnormal},
                                               {"sparse", Sparse},
                                               {"non_finite", NonFinite, false, true}}};

class Operand {
 public:
  // `index` is 0 for A and 1 for B.
  Operand(Trial& trial, Pattern pattern, int index, Fp8Format format, int64_t rows, int64_t k,
          bool by_row)
      : codes_(Concat("ab"[index], ".codes"), format, rows, k,
               trial.backend().alignments().operands),
        scales_(Concat("ab"[index], ".scales"), 1, by_row ? rows : 1,
                trial.backend().alignments().epilogue) {
    Random& random = trial.random();
    // The reference's cast is slow, so a large operand draws from a sample of its codes.
    std::vector<uint8_t> sample(std::min<int64_t>(rows * k, 1 << 16));
    for (uint8_t& code : sample) code = pattern.code(random, format, k);
    codes_.Fill([&](int64_t row, int64_t col) {
      return row * k + col < std::ssize(sample) ? sample[row * k + col] : random.AnyOf(sample);
    });
    // Scaled values are near 1, so that a sum fits f16 and a bias matters.
    const float unit = 1 / reference::FromFp8(format, Spec(format).largest);
    scales_.Fill([&](int64_t, int64_t row) {
      return pattern.scale_factors[(index + row) % pattern.scale_factors.size()] *
             (pattern.exact ? std::ldexp(1.0F, random.Int(-3, 1)) : unit * random.Uniform(0.1F, 2));
    });
  }

  Fp8Operand On(Stage& on) const {
    return {codes_.format(), on.In(codes_), FirstRow(on.In(scales_))};
  }

 private:
  Fp8Buffer codes_;
  Buffer<float> scales_;
};

void Check(Trial& trial, Pattern pattern, const Needs& needs, bool aligned) {
  const Shape& shape = needs.shape;
  const int64_t alignment = trial.backend().alignments().epilogue;
  const Operand a(trial, pattern, 0, needs.formats[0], shape.m, shape.k, needs.a_by_row);
  const Operand b(trial, pattern, 1, needs.formats[1], shape.n, shape.k, needs.b_by_row);
  FloatBuffer bias("bias", needs.bias.value_or(FloatType::kF32), 1, shape.n, alignment);
  bias.Fill([&](int64_t, int64_t) { return static_cast<float>(trial.random().Int(-40, 40)); });
  FloatBuffer out("out", needs.out, shape.m, shape.n,
                  aligned ? std::max(alignment, kVectorAlignment) : alignment);
  const auto args = [&](Stage& on) {
    return Fp8MatmulArgs{a.On(on), b.On(on), on.Out(out),
                         needs.bias ? std::optional(on.In(bias)) : std::nullopt};
  };
  Stage host;
  const std::vector<reference::Dot> expected =
      reference::Matmul(args(host), trial.backend().accumulation(needs.operation).subnormals);
  if (!trial.Run(args)) return;
  if (pattern.exact) {
    ExpectExact(trial, expected, out);
  } else {
    ExpectWithinBound(trial, Operation::kFp8Matmul, shape.k, expected, out);
  }
}

// What follows the sums.
struct Epilogue {
  FloatType out = FloatType::kF32;
  bool a_by_row = false;
  bool b_by_row = false;
  std::optional<FloatType> bias = {};
  bool aligned = false;  // The output, more than the backend asks for.
};

void Add(std::vector<Case>& cases, Pattern pattern, Fp8Format a, Fp8Format b, Shape shape,
         Epilogue with = {}) {
  const Needs needs = {.operation = Operation::kFp8Matmul,
                       .formats = {a, b},
                       .shape = shape,
                       .out = with.out,
                       .a_by_row = with.a_by_row,
                       .b_by_row = with.b_by_row,
                       .bias = with.bias,
                       .non_finite = pattern.non_finite};
  const auto scaling = [](bool by_row) { return by_row ? "_row" : "_tensor"; };
  cases.push_back(
      {Concat("fp8_matmul/", Spec(a).name, scaling(with.a_by_row), "-", Spec(b).name,
              scaling(with.b_by_row), "/", NameOf(with.out), with.aligned ? "_aligned" : "",
              with.bias ? "_bias/" : "/", pattern.name, "/", NameOf(shape)),
       needs, [=](Trial& trial) { Check(trial, pattern, trial.Fit(needs), with.aligned); },
       TierOf(shape)});
}

// No hardware mixes an OCP format with an fnuz one, so each family gets everything.
void AddFamily(std::vector<Case>& cases, Fp8Format e4m3, Fp8Format e5m2) {
  using enum FloatType;
  // Kernels change strategy with M, so each pattern meets few rows, several, and many.
  constexpr Shape kRagged[] = {{3, 29, 333}, {21, 19, 301}, {83, 43, 531}};
  // Vendors' libraries take only multiples of 16.
  constexpr Shape kRound = {40, 48, 272};
  for (const Pattern& pattern : kPatterns) {
    for (const Shape& shape : kRagged) {
      Add(cases, pattern, e4m3, e4m3, shape, {kF32, true, true});
      Add(cases, pattern, e5m2, e5m2, shape, {kF32, true, true});
    }
    Add(cases, pattern, e4m3, e4m3, kRound);
    Add(cases, pattern, e5m2, e4m3, kRound);
  }
  for (const Shape& shape : {kRagged[0], kRagged[2], kRound}) {
    Add(cases, kExact, e4m3, e5m2, shape, {kF32, true, false, kF32});
    Add(cases, kBell, e5m2, e4m3, shape, {kF32, false, true, kBf16});
    for (const Pattern& pattern : {kExact, kPositive}) {
      Add(cases, pattern, e4m3, e4m3, shape, {kBf16, true, true, kBf16});
      Add(cases, pattern, e4m3, e5m2, shape, {kF16, false, false, kF16});
    }
  }
  constexpr Shape kEdges[] = {{0, 5, 7},    {5, 0, 7},      {5, 7, 0},       {1, 1, 1},
                              {4, 8, 32},   {5, 7, 2},      {16, 32, 256},   {17, 131, 257},
                              {64, 6, 15},  {256, 13, 64},  {259, 25, 33},   {70, 790, 17},
                              {2, 9, 8191}, {530, 272, 48}, {2100, 2192, 16}};
  for (const Shape& shape : kEdges) Add(cases, kExact, e4m3, e4m3, shape);
  Add(cases, kExact, e4m3, e4m3, {5, 7, 0}, {kBf16, true, true, kF32});
  Add(cases, kAnyFinite, e4m3, e4m3, {259, 25, 33});
  for (const Shape& shape : {kRagged[2], kRound, {1, 8, 16}, {530, 280, 48}, {2100, 2192, 16}}) {
    Add(cases, kExact, e4m3, e4m3, shape, {kBf16, true, true, kBf16, /*aligned=*/true});
    Add(cases, kBell, e4m3, e5m2, shape, {kF16, false, false, {}, /*aligned=*/true});
  }
  for (const Pattern& pattern : {kSignedScales, kNanScales}) {
    Add(cases, pattern, e4m3, e4m3, kRagged[1], {kF32, true, true, kF32});
    Add(cases, pattern, e4m3, e4m3, kRound, {kBf16, true, true});
    Add(cases, pattern, e4m3, e4m3, kRound);
  }
  // A bound is too wide to show one stale stage of a pipeline, so these are exact: a model's K, and
  // then more steps than stages in each of more tiles than an emulated GPU, and an H100, has
  // blocks.
  for (const Shape shape : {Shape{4, 48, 14336}, {48, 392, 880}, {4, 17424, 880}}) {
    Add(cases, kExact, e4m3, e4m3, shape);
  }
  for (const Shape shape : {Shape{7, 29, 141}, {24, 48, 144}}) {
    Add(cases, kExact, e4m3, e4m3, shape, {kBf16, true, true, kBf16});
    RepeatUnderAllConditions(cases);
  }
  // Long sums of one sign, which an accumulator that is narrower than f32 cannot hold.
  for (const int64_t m : {1, 16, 70}) Add(cases, kPositive, e4m3, e4m3, {m, 16, 4096});
  Add(cases, kOutliers, e4m3, e4m3, {16, 16, 4096});
  for (const Shape& shape : kModelShapes) Add(cases, kPositive, e4m3, e4m3, shape);
}

}  // namespace

void AddFp8MatmulCases(std::vector<Case>& cases) {
  AddFamily(cases, Fp8Format::kE4m3fn, Fp8Format::kE5m2);
  AddFamily(cases, Fp8Format::kE4m3fnuz, Fp8Format::kE5m2fnuz);
}

}  // namespace muster::kernels::validate
