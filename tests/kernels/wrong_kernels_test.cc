// Kernels with one deliberate fault each, which the validation must catch.

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/emulated/hopper.h"
#include "kernels/emulated/matrix_unit.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/int4.h"
#include "tests/kernels/altered_backend.h"
#include "tests/kernels/first_failure.h"

namespace muster::kernels::validate {
namespace {

using testing::HasSubstr;

template <typename Args>
using Replacement = typename AlteredBackend<Args>::Replacement;

template <typename Args>
std::string FailureOf(const std::string& part, const Replacement<Args>& replacement) {
  return FirstFailure(part, AlteredBackend<Args>(replacement));
}

template <typename Args>
void ExpectWrongValues(const std::string& part, const Replacement<Args>& replacement) {
  EXPECT_THAT(FailureOf<Args>(part, replacement), NamesTheWorstElement());
}

template <typename AnyMatrix, typename Visit>
void ForEach(const AnyMatrix& matrix, Visit visit) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t col = 0; col < matrix.cols; ++col) visit(row, col);
  }
}

// A kernel that changes each input first.
template <typename Args>
Replacement<Args> Changing(float (*change)(float)) {
  return [change](Args args, const auto& real) {
    std::vector<float> in;
    ForEach(args.in, [&](auto row, auto col) { in.push_back(change(args.in.Get(row, col))); });
    args.in = In(in.data(), args.in.rows, args.in.cols);
    real(args);
  };
}

void ExpectWrongCast(float (*change)(float), const std::string& inputs = "") {
  ExpectWrongValues<CastToFp8Args>("e4m3fn/saturate/" + inputs, Changing<CastToFp8Args>(change));
}

uint32_t BitsOf(float value) { return std::bit_cast<uint32_t>(value); }
float FloatOf(uint32_t bits) { return std::bit_cast<float>(bits); }

// An int4 matmul whose sums are exact, but for what is done to each weight and each sum.
template <typename Args>
Replacement<Args> Summing(float (*on_weight)(float), float (*on_sum)(float)) {
  return [=](Args args, const auto& /*real*/) {
    ForEach(args.out, [&](auto row, auto col) {
      double sum = 0;
      for (int64_t k = 0; k < args.a.cols; ++k) {
        sum += double{ToFloat(args.a(row, k))} * on_weight(reference::Dequantize(args.b, col, k));
      }
      args.out.Set(row, col, on_sum(static_cast<float>(sum)));
    });
  };
}

float Unchanged(float value) { return value; }
float ThroughBf16(float value) { return ToFloat(ToBf16(value)); }

// Adds as sm_90's tensor cores do, and claims the bound of the wgmma kernel.
class PromotingBackend : public Backend {
 public:
  explicit PromotingBackend(int64_t interval) : interval_(interval) {}
  std::string Name() const override { return "promoting"; }
  Accumulation accumulation(Operation) const override { return kHopperFp8Accumulation; }

 protected:
  using Backend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    ForEach(args.out, [&](auto row, auto col) {
      float total = 0;
      float sum = 0;
      for (int64_t first = 0; first < args.a.codes.cols; first += 32) {
        emulated::Factor a[32];
        emulated::Factor b[32];
        for (int i = 0; i < 32; ++i) {
          a[i] = emulated::FactorsOf(args.a.format)[args.a.codes(row, first + i)];
          b[i] = emulated::FactorsOf(args.b.format)[args.b.codes(col, first + i)];
        }
        sum = emulated::AddProducts(sum, a, b, 32, emulated::kWgmmaFractionBits);
        if ((first + 32) % interval_ == 0) total += std::exchange(sum, 0);
      }
      args.out.Set(row, col, total * args.a.scales[0] * args.b.scales[0]);
    });
    return {};
  }

 private:
  int64_t interval_;
};

TEST(RightKernel, PassesThoughItSumsInAnotherWay) {
  EXPECT_EQ(FailureOf<W4a16MatmulArgs>("w4a16_matmul/g32",
                                       Summing<W4a16MatmulArgs>(Unchanged, Unchanged)),
            "");
  EXPECT_EQ(FirstFailure("x16x4096", PromotingBackend(128)), "");
}

TEST(RightKernel, PassesWhicheverNanItWrites) {
  const auto canonical = [](float value) { return std::isnan(value) ? NAN : value; };
  EXPECT_EQ(FailureOf<CastToFp8Args>("cast_to_fp8/e5m2/", Changing<CastToFp8Args>(canonical)), "");
}

TEST(WrongCast, ThatTruncatesIsCaught) {
  ExpectWrongCast([](float value) { return FloatOf(BitsOf(value) & 0xfff00000); });
}

TEST(WrongCast, ThatRoundsTiesAwayFromZeroIsCaught) {
  ExpectWrongCast(
      [](float value) { return FloatOf(BitsOf(value) | ((BitsOf(value) & 0xfffff) == 0x80000)); });
}

TEST(WrongCast, ThatRoundsTwiceIsCaught) {
  ExpectWrongCast(ThroughBf16, "every_f16");
  ExpectWrongCast([](float value) { return ToFloat(ToF16(value)); }, "f32_boundaries");
}

TEST(WrongCast, ThatFlushesSubnormalsIsCaught) {
  ExpectWrongCast([](float value) { return std::abs(value) < 0x1p-6F ? 0 * value : value; });
}

TEST(WrongCast, ThatSaturatesNanIsCaught) {
  ExpectWrongCast([](float value) { return std::fmin(value, 448.0F); });
}

TEST(WrongCast, ThatErrsOnOneF32InAllIsCaughtByTheExhaustiveTier) {
  const AlteredBackend<CastToFp8Args> backend([](auto args, const auto& real) {
    real(args);
    const uint32_t place = 0x00012345 - BitsOf(args.in.Get(0, 0));
    if (place < args.in.cols) args.out(0, place) ^= 1;
  });
  const std::vector<Case> cases = AllCases();
  const Case& check =
      *std::ranges::find(cases, "cast_to_fp8/e5m2/saturate/every_f32/0", &Case::name);
  EXPECT_THAT(RunCase(check, backend).message, HasSubstr("(0x00012345)"));
}

TEST(WrongCast, ThatAlwaysSaturatesIsCaught) {
  ExpectWrongValues<CastToFp8Args>("cast_to_fp8/e5m2/", [](auto args, const auto& real) {
    args.overflow = Overflow::kSaturate;
    real(args);
  });
}

TEST(WrongCast, ThatReadsFnuzAsOcpIsCaught) {
  ExpectWrongValues<CastFromFp8Args>("cast_from_fp8/e4m3fnuz", [](auto args, const auto& real) {
    args.format = Fp8Format::kE4m3fn;
    real(args);
  });
}

TEST(WrongCast, ThatLosesTheSignOfZeroIsCaught) {
  ExpectWrongValues<CastFromFp8Args>("cast_from_fp8", [](auto args, const auto& real) {
    real(args);
    ForEach(args.out,
            [&](auto row, auto col) { args.out.Set(row, col, args.out.Get(row, col) + 0); });
  });
}

TEST(WrongCast, ThatWritesOutsideItsOutputIsCaught) {
  const auto writing_at = [](int direction) {
    return FailureOf<CastToFp8Args>("cast_to_fp8", [=](auto args, const auto& real) {
      real(args);
      args.out(0, direction < 0 ? -1 : args.out.cols) = 0;
    });
  };
  EXPECT_THAT(writing_at(-1), HasSubstr("out: wrote 1 bytes before its start"));
  EXPECT_THAT(writing_at(1), HasSubstr("out: wrote past the end of row 0"));
}

TEST(WrongQuantizer, ThatMultipliesByAReciprocalIsCaught) {
  ExpectWrongValues<QuantizeFp8Args>("quantize_fp8/row/", [](auto args, const auto& real) {
    real(args);
    ForEach(args.in, [&](auto row, auto col) {
      const float value = args.in.Get(row, col) * (1 / ScaleOfRow(args.scales, row));
      args.codes(row, col) = reference::ToFp8(args.format, Overflow::kSaturate, value);
    });
  });
}

TEST(WrongQuantizer, ThatHidesAnInfinityIsCaught) {
  const auto finite = [](float value) { return std::isinf(value) ? 0 : value; };
  ExpectWrongValues<QuantizeFp8Args>("quantize_fp8/tensor/", Changing<QuantizeFp8Args>(finite));
}

TEST(WrongQuantizer, ThatRoundsTheMxScaleUpIsCaught) {
  ExpectWrongValues<QuantizeMxArgs>("quantize_mx/", [](auto args, const auto& real) {
    real(args);
    ++args.scales(args.scales.rows - 1, 0);
  });
}

TEST(WrongQuantizer, ThatTransposesOnlyWholeTilesIsCaught) {
  ExpectWrongValues<CastTransposeArgs>("cast_transpose/", [](auto args, const auto& real) {
    real(args);
    ForEach(args.transposed, [&](auto row, auto col) { args.transposed(row, col) *= col < 64; });
  });
}

TEST(WrongInt4, ThatSwapsNibblesIsCaught) {
  ExpectWrongValues<PackInt4Args>("pack_int4/5x64", [](auto args, const auto& real) {
    real(args);
    for (uint8_t& pair : FirstRow(args.packed)) pair = std::rotl(pair, 4);
  });
}

TEST(WrongInt4, ThatMultipliesByAReciprocalIsCaught) {
  ExpectWrongValues<QuantizeInt4Args>("symmetric/f32/ties", [](auto args, const auto& real) {
    real(args);
    ForEach(args.codes, [&](auto row, auto col) {
      const float inverse = 1 / ToFloat(args.scales(row, col / args.group_size));
      args.codes(row, col) = RoundToInt(args.weights.Get(row, col) * inverse) + 8;
    });
  });
}

TEST(WrongMatmul, ThatNeverPromotesIsCaught) {
  EXPECT_THAT(FirstFailure("x16x4096", PromotingBackend(4096)), NamesTheWorstElement());
}

TEST(WrongMatmul, ThatDropsTheTailOfKIsCaught) {
  ExpectWrongValues<Fp8MatmulArgs>("positive", [](auto args, const auto& real) {
    args.a.codes.cols = args.b.codes.cols = args.a.codes.cols / 4 * 4;
    real(args);
  });
}

TEST(WrongMatmul, ThatUsesOneRowsScaleForAllIsCaught) {
  ExpectWrongValues<Fp8MatmulArgs>("fp8_matmul", [](auto args, const auto& real) {
    args.b.scales = args.b.scales.first(1);
    real(args);
  });
}

TEST(WrongMatmul, ThatForgetsTheBiasIsCaught) {
  ExpectWrongValues<Fp8MatmulArgs>("_bias/positive", [](auto args, const auto& real) {
    args.bias.reset();
    real(args);
  });
}

TEST(WrongMatmul, ThatIsOffByOnePartInTenThousandIsCaught) {
  ExpectWrongValues<Fp8MatmulArgs>("positive", [](auto args, const auto& real) {
    real(args);
    args.out.Set(0, 0, args.out.Get(0, 0) * 1.0001F);
  });
}

TEST(WrongMatmul, ThatHidesNanIsCaught) {
  ExpectWrongValues<Fp8MatmulArgs>("non_finite/21x", [](auto args, const auto& real) {
    real(args);
    ForEach(args.out, [&](auto row, auto col) {
      if (std::isnan(args.out.Get(row, col))) args.out.Set(row, col, 0);
    });
  });
}

TEST(WrongMatmul, ThatIgnoresTheOutputsStrideIsCaught) {
  const auto dense = [](auto args, const auto& real) {
    args.out.stride = args.out.cols;
    real(args);
  };
  EXPECT_THAT(FailureOf<Fp8MatmulArgs>("fp8_matmul", dense), HasSubstr("past the end of row 0"));
}

TEST(WrongMatmul, ThatWritesNothingWhenKIsZeroIsCaught) {
  const auto lazy = [](auto args, const auto& real) {
    if (args.a.cols != 0) real(args);
  };
  EXPECT_THAT(FailureOf<W4a16MatmulArgs>("exact", lazy), HasSubstr("out(0, 0) differs"));
}

TEST(WrongMatmul, ThatVariesByOneBitFromRunToRunIsCaught) {
  uint8_t runs = 0;
  const auto unsteady = [&](auto args, const auto& real) {
    real(args);
    *args.out.At(1, 2) ^= static_cast<std::byte>(++runs & 1);
  };
  EXPECT_THAT(FailureOf<W4a16MatmulArgs>("bell/3x23", unsteady), HasSubstr("out(1, 2) differs"));
}

TEST(WrongMatmul, ThatIgnoresZeroPointsIsCaught) {
  ExpectWrongValues<W4a8MatmulArgs>("w4a8_matmul", [](auto args, const auto& real) {
    args.b.zero_points.reset();
    real(args);
  });
}

TEST(WrongMatmul, ThatTakesTheNextGroupsScaleIsCaught) {
  ExpectWrongValues<W4a16MatmulArgs>("w4a16_matmul", [](auto args, const auto& real) {
    ++args.b.scales.data;
    real(args);
  });
}

TEST(WrongMatmul, ThatDropsTheLastSliceOfASplitKIsCaught) {
  ExpectWrongValues<W4a16MatmulArgs>("w4a16_matmul", [](auto args, const auto& real) {
    if (args.a.cols > 4096) args.a.cols -= args.a.cols % 1024;
    real(args);
  });
}

TEST(WrongMatmul, ThatSaturatesItsIntegerSumsAtSixteenBitsIsCaught) {
  ExpectWrongValues<W4a8MatmulArgs>(
      "w4a8_matmul/g32_zero_points/f32/full_range", [](auto args, const auto&) {
        ForEach(args.out, [&](auto row, auto col) {
          float total = 0;
          for (int64_t group = 0; group < args.b.scales.cols; ++group) {
            const float scale = ToFloat(args.b.scales(col, group));
            double sum = 0;
            for (int64_t k = 32 * group; k < 32 * (group + 1); ++k) {
              sum += args.a(row, k) * reference::Dequantize(args.b, col, k) / scale;
            }
            total += std::clamp<float>(sum, INT16_MIN, INT16_MAX) * scale;
          }
          args.out.Set(row, col, total * ScaleOfRow(args.a_scales, row));
        });
      });
}

TEST(WrongMatmul, ThatRoundsItsWeightsToBf16IsCaught) {
  ExpectWrongValues<W4a16MatmulArgs>("w4a16_matmul",
                                     Summing<W4a16MatmulArgs>(ThroughBf16, Unchanged));
}

TEST(WrongMatmul, ThatTruncatesItsOutputIsCaught) {
  const auto truncate = [](float value) { return FloatOf(BitsOf(value) & 0xffff0000); };
  ExpectWrongValues<W4a16MatmulArgs>("w4a16_matmul/g32_zero_points/bf16/positive",
                                     Summing<W4a16MatmulArgs>(Unchanged, truncate));
}

}  // namespace
}  // namespace muster::kernels::validate
