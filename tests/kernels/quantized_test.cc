// Quantisers with recipes of their own.

#include "kernels/validate/quantized.h"

#include <cmath>

#include "kernels/reference/casts.h"
#include "kernels/validate/cases/int4_buffers.h"
#include "tests/kernels/first_failure.h"
#include "tests/kernels/limited_backend.h"

namespace muster::kernels::validate {
namespace {

using testing::HasSubstr;

// Gives a scale from a greatest magnitude and the format's largest value.
using ScaleOf = float (*)(float most, float largest);
using Divide = float (*)(float value, float scale);

float Clamped(float most, float largest) { return std::max(most, 1e-12F) / largest; }
float Quotient(float value, float scale) { return value / scale; }

// Returns the scale.
float QuantizeRun(Fp8Format format, FloatsIn run, uint8_t* codes, ScaleOf scale_of, Divide divide) {
  float most = 0;
  for (int64_t i = 0; i < run.cols; ++i) most = std::max(most, std::abs(run.Get(0, i)));
  const float scale =
      std::isinf(most) ? NAN : scale_of(most, reference::FromFp8(format, Spec(format).largest));
  for (int64_t i = 0; i < run.cols; ++i) {
    codes[i] = reference::ToFp8(format, Overflow::kSaturate, divide(run.Get(0, i), scale));
  }
  return scale;
}

std::string FailureByRow(ScaleOf scale_of, Divide divide = Quotient,
                         const std::string& part = "e4m3fn/", bool own_recipe = true) {
  const LimitedBackend<QuantizeFp8Args> backend(
      {.own_recipe = own_recipe}, [=](auto args, const auto&) {
        for (int64_t row = 0; row < args.in.rows; ++row) {
          args.scales[row] =
              QuantizeRun(args.format, {args.in.type, args.in.At(row, 0), 1, args.in.cols},
                          args.codes.Row(row), scale_of, divide);
        }
      });
  return FirstFailure("quantize_fp8/row/" + part, backend);
}

float RoundedUpToPowerOfTwo(float most, float largest) {
  return std::exp2(std::ceil(std::log2(Clamped(most, largest))));
}

TEST(OwnRecipe, PassesOnlyIfTheLimitsSaySo) {
  const ScaleOf in_bf16 = [](float most, float largest) {
    return ToFloat(ToBf16(Clamped(most, largest)));
  };
  EXPECT_EQ(FailureByRow(in_bf16), "");
  EXPECT_THAT(FailureByRow(in_bf16, Quotient, "e4m3fn/", false), NamesTheWorstElement());
}

TEST(OwnRecipe, MayRoundScalesUpOrMultiplyByAReciprocal) {
  EXPECT_EQ(FailureByRow(RoundedUpToPowerOfTwo, Quotient, "e5m2"), "");
  EXPECT_EQ(FailureByRow(Clamped, [](float value, float scale) { return value * (1 / scale); }),
            "");
}

TEST(OwnRecipe, ForMxMayRoundEitherWay) {
  EXPECT_EQ(FirstFailure("quantize_mx/", LimitedBackend<QuantizeMxArgs>({.own_recipe = true})), "");
  const LimitedBackend<QuantizeMxArgs> up({.own_recipe = true}, [](auto args, const auto&) {
    for (int64_t i = 0; i < args.scales.rows * args.scales.cols; ++i) {
      const auto [row, block] = std::div(i, args.scales.cols);
      const float scale =
          QuantizeRun(args.format, {args.in.type, args.in.At(row, block * kMxBlock), 1, kMxBlock},
                      &args.codes(row, block * kMxBlock), RoundedUpToPowerOfTwo, Quotient);
      args.scales(row, block) = reference::ToFp8(Fp8Format::kE8m0fnu, Overflow::kSaturate, scale);
    }
  });
  EXPECT_EQ(FirstFailure("quantize_mx/e4m3fn/", up), "");
}

TEST(OwnRecipe, ForInt4PassesOursAndCatchesAShiftedZeroPoint) {
  EXPECT_EQ(FirstFailure("quantize_int4/", LimitedBackend<QuantizeInt4Args>({.own_recipe = true})),
            "");
  const LimitedBackend<QuantizeInt4Args> shifted({.own_recipe = true},
                                                 [](auto args, const auto& real) {
                                                   real(args);
                                                   ++args.zero_points.value()(0, 0);
                                                 });
  EXPECT_THAT(FirstFailure("quantize_int4/g32_zero_points/bf16/bell", shifted),
              HasSubstr("are wrong"));
}

TEST(OwnRecipe, ThatGivesARowOfZerosAScaleOfZeroIsCaught) {
  const ScaleOf unclamped = [](float most, float largest) { return most / largest; };
  EXPECT_EQ(FailureByRow(unclamped, Quotient, "e4m3fn/bf16/bell"), "");
  EXPECT_THAT(FailureByRow(unclamped, Quotient, "e4m3fn/bf16/zeros"),
              HasSubstr("0 for values from 0 to 0, but it must be finite and positive"));
}

TEST(OwnRecipe, WhoseScaleDoesNotSuitIsCaught) {
  EXPECT_THAT(FailureByRow([](float most, float largest) { return 3 * Clamped(most, largest); }),
              HasSubstr("times the scale that they need"));
  EXPECT_THAT(FailureByRow([](float most, float largest) { return 0.9F * Clamped(most, largest); }),
              HasSubstr("are clipped"));
}

TEST(OwnRecipe, WhoseCodesAreNotTheNearestIsCaught) {
  const Divide truncating = [](float value, float scale) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value / scale) & 0xfff00000);
  };
  EXPECT_THAT(FailureByRow(Clamped, truncating, "e4m3fn/bf16/bell"),
              HasSubstr("codes are wrong; the worst is codes("));
  const Divide nan_for_zero = [](float value, float scale) {
    return value == 0 ? NAN : value / scale;
  };
  EXPECT_THAT(FailureByRow(Clamped, nan_for_zero, "e4m3fn/bf16/zeros"),
              HasSubstr("expected 0, actual nan"));
}

TEST(OwnRecipe, ThatHidesNanIsCaught) {
  const Divide clamping = [](float value, float scale) { return std::fmin(value / scale, 448.0F); };
  EXPECT_THAT(FailureByRow(Clamped, clamping, "e4m3fn/f32/extremes"),
              HasSubstr("nan came back as the number"));
}

TEST(CheckQuantized, TakesEitherNeighbourOnlyNearATie) {
  const auto outcome = [](double value, double code) {
    const auto after_seven = [](double second) {
      return [=](int64_t, int64_t col) { return col == 0 ? 7 : second; };
    };
    return CheckQuantized({1, 2, 1, 2, IntegerLevels(-8, 7), after_seven(value), after_seven(code),
                           [](int64_t, int64_t) { return 1; }})
        .outcome;
  };
  EXPECT_EQ(outcome(2.5, 2), Outcome::kPassed);
  EXPECT_EQ(outcome(2.4999999, 3), Outcome::kPassed);
  EXPECT_EQ(outcome(2.4999, 3), Outcome::kFailed);
  EXPECT_EQ(outcome(2.5, 4), Outcome::kFailed);
}

TEST(HalfAStep, FailsANanWhereTheGroupIsFiniteAndANumberWhereItIsNot) {
  const cpu::CpuBackend backend;
  const auto failed = [&](float weight, float scale) {
    FloatBuffer weights("weights", FloatType::kF32, 1, 32);
    weights.Write().Set(0, 0, weight);
    Int4Buffers quantized(1, 32, {32, true}, 1);
    quantized.scales.Write()(0, 0) = ToBf16(scale);
    Trial trial(backend, 0);
    ExpectHalfAStep(trial, weights, quantized);
    return trial.failed();
  };
  EXPECT_FALSE(failed(0.25F, 1));
  EXPECT_FALSE(failed(NAN, NAN));
  EXPECT_TRUE(failed(0.25F, NAN));
  EXPECT_TRUE(failed(NAN, 1));
}

}  // namespace
}  // namespace muster::kernels::validate
