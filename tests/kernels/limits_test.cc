// Kernels that take only some calls, and kernels that add in their own way.

#include <cmath>

#include "kernels/reference/casts.h"
#include "kernels/reference/int4.h"
#include "kernels/validate/compare.h"
#include "tests/kernels/first_failure.h"
#include "tests/kernels/limited_backend.h"

namespace muster::kernels::validate {
namespace {

using enum FloatType;
using testing::HasSubstr;

// As Marlin's and tinygemm's are.
const Limits kProduction = {.multiples = {1, 16, 128},
                            .outputs = {kBf16},
                            .zero_points = false,
                            .group_sizes = {128},
                            .empty = false,
                            .contiguous = true};

template <typename View>
bool IsContiguous(const View& view) {
  return view.stride == view.cols && reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
}

// How many of the small cases whose names start so pass. None may fail.
int CountPasses(const std::string& start, const Backend& backend) {
  int passed = 0;
  for (const Case& check : AllCases()) {
    if (check.tier != Tier::kSmall || !check.name.starts_with(start)) continue;
    const Result result = RunCase(check, backend);
    EXPECT_NE(result.outcome, Outcome::kFailed) << check.name << ": " << result.message;
    passed += result.outcome == Outcome::kPassed ? 1 : 0;
  }
  return passed;
}

TEST(Limits, AProductionMatmulGetsOnlyCallsThatItTakes) {
  const LimitedBackend<W4a16MatmulArgs> backend(kProduction, [](auto args, const auto& real) {
    EXPECT_TRUE(args.out.cols % 16 == 0 && args.a.cols % 128 == 0 && !args.out.empty());
    EXPECT_TRUE(args.out.type == kBf16 && !args.b.zero_points && args.b.group_size == 128);
    EXPECT_TRUE(IsContiguous(args.a) && IsContiguous(args.b.packed) &&
                IsContiguous(args.b.scales) && IsContiguous(args.out));
    real(args);
  });
  EXPECT_GE(CountPasses("w4a16_matmul/", backend), 24);
}

TEST(Limits, AnFp8MatmulGetsItsOwnScalesAndBias) {
  const Limits limits = {.multiples = {2, 16, 16},
                         .outputs = {kBf16},
                         .row_scales = RowScales::kBothOrNeither,
                         .bias = BiasTypes::kOutputType,
                         .formats = {Fp8Format::kE4m3fn, Fp8Format::kE5m2},
                         .non_finite = false};
  const LimitedBackend<Fp8MatmulArgs> backend(limits, [](auto args, const auto& real) {
    EXPECT_TRUE(args.out.rows % 2 == 0 && args.out.cols % 16 == 0 && args.a.codes.cols % 16 == 0);
    EXPECT_EQ(args.a.scales.size() == 1, args.b.scales.size() == 1);
    EXPECT_TRUE(!args.bias || args.bias->type == kBf16);
    real(args);
  });
  EXPECT_GE(CountPasses("fp8_matmul/e4m3fn_row-e5m2", backend), 3);
  EXPECT_EQ(CountPasses("fp8_matmul/e4m3fnuz", backend), 0);
  EXPECT_EQ(CountPasses("fp8_matmul/e5m2_row-e5m2_row/f32/non_finite", backend), 0);
}

TEST(Limits, CastsAndQuantisersAreFittedToo) {
  const Limits limits = {.multiples = {4, 1, 48},
                         .inputs = {kBf16},
                         .overflow = Overflow::kSaturate,
                         .empty = false,
                         .contiguous = true};
  const auto checked = [](auto args, const auto& real) {
    EXPECT_TRUE(args.in.rows % 4 == 0 && args.in.cols % 48 == 0 && !args.in.empty());
    EXPECT_TRUE(args.in.type == kBf16 && IsContiguous(args.in));
    real(args);
  };
  EXPECT_EQ(CountPasses("cast_to_fp8/e5m2/", LimitedBackend<CastToFp8Args>(limits, checked)), 2);
  EXPECT_GE(CountPasses("quantize_mx/e5m2/", LimitedBackend<QuantizeMxArgs>(limits, checked)), 7);
}

TEST(Limits, AResultSaysWhatWasFitted) {
  const std::string name = "w4a16_matmul/g128_zero_points/f32/exact/3x29x384";
  const std::string fit = "fitted to 3x32x384, bf16 output, no zero points";
  EXPECT_EQ(RunNamed(name, LimitedBackend<W4a16MatmulArgs>(kProduction)).message, fit);
  const LimitedBackend<W4a16MatmulArgs> wrong(kProduction, [](auto args, const auto& real) {
    args.b.scales.stride = 0;
    real(args);
  });
  EXPECT_THAT(RunNamed(name, wrong).message,
              testing::AllOf(NamesTheWorstElement(), HasSubstr(fit)));
}

TEST(Limits, ThatMakeNoSenseFailEveryCase) {
  const Result result = RunNamed("pack_int4/1x1", LimitedBackend<PackInt4Args>({.multiples = {}}));
  EXPECT_EQ(result.outcome, Outcome::kFailed);
  EXPECT_THAT(result.message, HasSubstr("limits.multiples: 0"));
}

TEST(Limits, AKernelThatIsNotDeterministicMustStillWriteEverything) {
  const std::string name = "w4a16_matmul/g32_symmetric/f32/bell/3x23x288";
  uint8_t runs = 0;
  const LimitedBackend<W4a16MatmulArgs> unsteady(
      {.deterministic = false}, [&](auto args, const auto& real) {
        real(args);
        *args.out.At(1, 2) ^= static_cast<std::byte>(++runs & 1);
      });
  EXPECT_EQ(RunNamed(name, unsteady).outcome, Outcome::kPassed);
  const LimitedBackend<W4a16MatmulArgs> lazy({.deterministic = false},
                                             [](auto args, const auto& real) {
                                               args.a.rows = args.out.rows = 2;
                                               real(args);
                                             });
  EXPECT_THAT(RunNamed(name, lazy).message,
              HasSubstr("out(2, 0) differs on a second run: it is unwritten"));
}

template <typename Args>
struct Accumulating : AlteredBackend<Args> {
  Accumulating(Accumulation way, typename AlteredBackend<Args>::Replacement replacement)
      : AlteredBackend<Args>(std::move(replacement)), way(way) {}
  Accumulation accumulation(Operation) const override { return way; }
  Accumulation way;
};

TEST(Accumulation, IsFoundByName) {
  Accumulation found = kF32Accumulation;
  ASSERT_TRUE(FindAccumulation("hopper_fp8", found).ok());
  EXPECT_NEAR(found.share(4096), 4 * 34 * 0x1p-13, 1e-5);
  EXPECT_THAT(FindAccumulation("hopper", found).message(),
              HasSubstr("\"hopper\" is not one of f32, "));
}

TEST(Accumulation, OfRoundedWeightsPassesOnlyUnderItsOwnName) {
  const auto rounding = [](W4a16MatmulArgs args, const auto& /*real*/) {
    for (int64_t i = 0; i < args.out.rows * args.out.cols; ++i) {
      const auto [row, col] = std::div(i, args.out.cols);
      float sum = 0;
      for (int64_t k = 0; k < args.a.cols; ++k) {
        sum += ToFloat(args.a(row, k)) * ToFloat(ToBf16(reference::Dequantize(args.b, col, k)));
      }
      args.out.Set(row, col, sum);
    }
  };
  using Rounding = Accumulating<W4a16MatmulArgs>;
  EXPECT_EQ(FirstFailure("w4a16_matmul/g32", Rounding(kBf16WeightsAccumulation, rounding)), "");
  EXPECT_THAT(FirstFailure("w4a16_matmul/g32", Rounding(kF32Accumulation, rounding)),
              HasSubstr("times the bound"));
}

TEST(Accumulation, ThatChecksNothingIsNeverAPass) {
  const std::string name = "fp8_matmul/e4m3fn_tensor-e4m3fn_tensor/f32/positive/1x16x4096";
  const auto right = [](auto args, const auto& real) { real(args); };
  static double claimed = 0;
  const Accumulating<Fp8MatmulArgs> backend({"own", "", [](int64_t) { return claimed; }}, right);
  for (const double share : {double{NAN}, double{INFINITY}, 1e30, 1.0, -1.0}) {
    claimed = share;
    const Result result = RunNamed(name, backend);
    EXPECT_EQ(result.outcome, Outcome::kFailed) << share;
    EXPECT_THAT(result.message, HasSubstr("checks nothing"));
  }
  const Accumulating<Fp8MatmulArgs> fast(kHopperFp8FastAccumulation, right);
  Trial trial(fast, 0);
  ExpectWithinBound(trial, Operation::kFp8Matmul, 14336, {}, FloatBuffer("out", kF32, 0, 0));
  EXPECT_EQ(trial.result().outcome, Outcome::kSkipped);
}

// The first product is aligned as 2^-6 * 256, so Hopper cuts all of the others away and gives 0.5.
TEST(Accumulation, OnHopperCountsASubnormalAsTheLeastNormal) {
  constexpr Fp8Format kFormat = Fp8Format::kE4m3fn;
  const auto row_of = [](float first, float rest) {
    std::vector<uint8_t> codes(32, reference::ToFp8(kFormat, Overflow::kSaturate, rest));
    codes[0] = reference::ToFp8(kFormat, Overflow::kSaturate, first);
    return codes;
  };
  const std::vector<uint8_t> a = row_of(0x1p-9F, 15 * 0x1p-9F);
  const std::vector<uint8_t> b = row_of(256, 0x1p-6F);
  const float one[] = {1};
  const Fp8MatmulArgs args = {
      {kFormat, {a.data(), 1, 32}, one}, {kFormat, {b.data(), 1, 32}, one}, {}};
  const auto error_over_bound = [&](Subnormals subnormals) {
    const reference::Dot dot = reference::Matmul(args, subnormals)[0];
    return (dot.value - 0.5) / (kHopperFp8Accumulation.share(32) * dot.magnitude);
  };
  EXPECT_NEAR(error_over_bound(Subnormals::kAsTheyAre), 6.6, 0.1);
  EXPECT_NEAR(error_over_bound(kHopperFp8Accumulation.subnormals), 0.85, 0.01);
}

TEST(Accumulation, LetsOnlyAResultThatIsTooLargeOverflow) {
  const cpu::CpuBackend backend;
  const auto outcome = [&](double exact, float actual) {
    FloatBuffer out("out", kF16, 1, 1);
    out.Write().Set(0, 0, actual);
    const reference::Dot expected[] = {{exact, exact}};
    Trial trial(backend, 0);
    ExpectWithinBound(trial, Operation::kFp8Matmul, 32, expected, out);
    return trial.result().outcome;
  };
  EXPECT_EQ(outcome(70000, INFINITY), Outcome::kPassed);
  EXPECT_EQ(outcome(70000, -INFINITY), Outcome::kFailed);
  EXPECT_EQ(outcome(65000, INFINITY), Outcome::kFailed);
}

TEST(WrongMatmul, WithOneStaleStageIsCaughtUnderHoppersWideBound) {
  // From the third tile of B on, the last step reads what its stage held four steps before.
  const Accumulating<Fp8MatmulArgs> stale(kHopperFp8Accumulation, [](auto args, const auto& real) {
    const int64_t k = args.b.codes.cols;
    std::vector<uint8_t> b(args.b.codes.rows * k);
    for (int64_t row = 0; row < args.b.codes.rows; ++row) {
      std::copy_n(args.b.codes.Row(row), k, &b[row * k]);
      if (row >= 256 && k >= 640) std::copy_n(&b[row * k + k - 640], 128, &b[row * k + k - 128]);
    }
    args.b.codes = {b.data(), args.b.codes.rows, k};
    real(args);
  });
  EXPECT_THAT(FirstFailure("_tensor/f32/exact", stale), NamesTheWorstElement());
}

TEST(WrongMatmul, ThatWritesZerosIsCaughtByAnExactCaseAtAModelsDepth) {
  const AlteredBackend<Fp8MatmulArgs> backend([](auto args, const auto& /*real*/) {
    for (int64_t row = 0; row < args.out.rows; ++row) {
      std::fill(args.out.At(row, 0), args.out.At(row, args.out.cols), std::byte{0});
    }
  });
  EXPECT_THAT(FirstFailure("_tensor/f32/exact/4x48x14336", backend), NamesTheWorstElement());
}

TEST(WrongMatmul, ThatTakesScalesToBePositiveNumbersIsCaught) {
  const auto changing = [](const std::string& part, float (*change)(float)) {
    return FirstFailure(part, AlteredBackend<Fp8MatmulArgs>([=](auto args, const auto& real) {
                          std::vector<float> scales(args.b.scales.begin(), args.b.scales.end());
                          std::ranges::transform(scales, scales.begin(), change);
                          args.b.scales = scales;
                          real(args);
                        }));
  };
  EXPECT_THAT(changing("/signed_scales/21x19x301", [](float scale) { return std::abs(scale); }),
              NamesTheWorstElement());
  EXPECT_THAT(
      changing("/signed_scales/21x19x301", [](float scale) { return scale == 0 ? 1 : scale; }),
      NamesTheWorstElement());
  EXPECT_THAT(changing("/nan_scales/21x19x301", [](float scale) { return std::fmax(scale, 0.0F); }),
              NamesTheWorstElement());
}

}  // namespace
}  // namespace muster::kernels::validate
