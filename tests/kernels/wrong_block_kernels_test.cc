// Block-scaled kernels with one deliberate fault each, which the validation must catch.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/reference/block_scaled.h"
#include "tests/kernels/altered_backend.h"
#include "tests/kernels/first_failure.h"

namespace muster::kernels::validate {
namespace {

using reference::CodeAt;
using reference::Dequantize;
using reference::FromElement;
using reference::Largest;
using reference::ScaleAt;
using reference::ToElement;
using testing::HasSubstr;

template <typename Args>
std::string FailureOf(const std::string& part, typename AlteredBackend<Args>::Replacement kernel) {
  return FirstFailure(part, AlteredBackend<Args>(std::move(kernel)));
}

float TensorScale(const BlockOperand& matrix) {
  return matrix.tensor_scale.empty() ? 1 : matrix.tensor_scale[0];
}

// A quantiser whose steps can be replaced. With none replaced it is right, for f32 scales.
struct Quantizer {
  void operator()(const QuantizeBlocksArgs& args, const auto& /*real*/) const {
    const BlockFormat& format = args.out.format;
    for (int64_t row = 0; row < format.ScaleRows(args.in.rows); ++row) {
      for (int64_t col = 0; col < format.ScaleCols(args.in.cols); ++col) Block(args, row, col);
    }
  }

  void Block(const QuantizeBlocksArgs& args, int64_t block_row, int64_t block_col) const {
    const BlockFormat& format = args.out.format;
    const int64_t top = block_row * format.block_rows;
    const int64_t left = block_col * format.block_cols;
    const int64_t bottom = std::min(top + format.block_rows, args.in.rows);
    const int64_t right = std::min(left + format.block_cols, args.in.cols);
    float most = 0;
    for (int64_t row = top; row < std::min(bottom, top + rows_searched); ++row) {
      for (int64_t col = left; col < right; ++col) most = greater(most, args.in.Get(row, col));
    }
    const float tensor_scale = TensorScale(args.out.AsConst());
    const float chosen = std::isfinite(most) ? scale(most, Largest(format.element), tensor_scale)
                                             : std::numeric_limits<float>::quiet_NaN();
    reference::SetScale(args.out, block_row, block_col, chosen);
    const float stored = ScaleAt(args.out.AsConst(), block_row, block_col);
    const float divisor = (divides_by_stored ? stored : chosen) * tensor_scale;
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t col = left; col < right; ++col) {
        const float quotient = divide(args.in.Get(row, col), divisor);
        reference::SetCode(args.out, row, col, ToElement(format.element, quotient));
      }
    }
  }

  int64_t rows_searched = kLargestBlock;
  float (*greater)(float most, float value) = [](float most, float value) {
    return std::isnan(value) ? value : std::max(most, std::abs(value));
  };
  float (*scale)(float most, float largest, float tensor_scale) =
      [](float most, float largest, float) { return std::max(most / largest, 0x1p-126F); };
  bool divides_by_stored = true;
  float (*divide)(float value, float divisor) = [](float value, float divisor) {
    return value / divisor;
  };
};

float Nvfp4Scale(float most, float largest, float tensor_scale) {
  return std::max(most / largest / tensor_scale, 0x1p-6F);
}

std::string QuantizerFailure(const std::string& recipe,
                             AlteredBackend<QuantizeBlocksArgs>::Replacement kernel) {
  return FailureOf<QuantizeBlocksArgs>("quantize_blocks/" + recipe, std::move(kernel));
}

auto WrongIn(const std::string& output) {
  return testing::AllOf(NamesTheWorstElement(), HasSubstr("the worst is " + output + "("));
}

TEST(WrongBlockQuantizer, PassesWithoutAFault) {
  EXPECT_EQ(QuantizerFailure("e4m3fn_1", Quantizer{}), "");
  EXPECT_EQ(QuantizerFailure("nvfp4", Quantizer{.scale = Nvfp4Scale}), "");
}

TEST(WrongBlockQuantizer, RoundsScalesTheOtherWay) {
  const auto swapped = [](QuantizeBlocksArgs args, const auto& real) {
    using enum ScaleRounding;
    args.rounding = args.rounding == kFloor ? kRceil : kFloor;
    real(args);
  };
  for (const BlockRecipe& recipe : kBlockRecipes) {
    if (recipe.format.scale != ScaleFormat::kE8m0fnu) continue;
    EXPECT_THAT(QuantizerFailure(std::string(recipe.name) + "/", swapped), WrongIn("scales"));
  }
}

// An f32 logarithm is a whole number for a few values on either side of a power of two.
TEST(WrongBlockQuantizer, FindsTheExponentWithALogarithm) {
  const auto floor = [](float most, float largest, float) {
    return std::exp2(std::max(std::floor(std::log2(most)) - std::logb(largest), -127.0F));
  };
  const auto rceil = [](float most, float largest, float) {
    return std::exp2(std::max(std::ceil(std::log2(most / largest)), -127.0F));
  };
  EXPECT_EQ(QuantizerFailure("mxfp4/f32/bell", Quantizer{.scale = floor}), "");
  EXPECT_THAT(QuantizerFailure("mxfp4/", Quantizer{.scale = floor}), WrongIn("scales"));
  EXPECT_THAT(QuantizerFailure("mxfp8_e4m3_rceil/", Quantizer{.scale = rceil}), WrongIn("scales"));
}

TEST(WrongBlockQuantizer, GivesABlockOfZerosAScaleOfZero) {
  const auto unbounded = [](float most, float largest, float) { return most / largest; };
  EXPECT_THAT(QuantizerFailure("e4m3fn_1x128/f16", Quantizer{.scale = unbounded}),
              WrongIn("scales"));
}

TEST(WrongBlockQuantizer, LosesANanInItsMaximum) {
  const auto greater = [](float most, float value) { return std::fmax(most, std::abs(value)); };
  EXPECT_THAT(QuantizerFailure("e4m3fn_128x128", Quantizer{.greater = greater}), WrongIn("scales"));
}

TEST(WrongBlockQuantizer, SearchesAllButTheLastRowOfATallBlock) {
  EXPECT_THAT(QuantizerFailure("e4m3fn_128x128", Quantizer{.rows_searched = 127}),
              WrongIn("scales"));
}

TEST(WrongBlockQuantizer, MultipliesByAReciprocal) {
  const auto divide = [](float value, float divisor) { return value * (1 / divisor); };
  EXPECT_THAT(QuantizerFailure("e4m3fn_1x128", Quantizer{.divide = divide}), WrongIn("codes"));
  EXPECT_THAT(QuantizerFailure("nvfp4", Quantizer{.scale = Nvfp4Scale, .divide = divide}),
              WrongIn("codes"));
}

TEST(WrongBlockQuantizer, RoundsTiesAwayFromZero) {
  const auto divide = [](float value, float divisor) { return value / divisor * 0x1.000002p0F; };
  EXPECT_THAT(QuantizerFailure("nvfp4", Quantizer{.scale = Nvfp4Scale, .divide = divide}),
              WrongIn("codes"));
}

TEST(WrongBlockQuantizer, DividesByTheScaleBeforeItIsRounded) {
  EXPECT_THAT(QuantizerFailure("nvfp4", Quantizer{.scale = Nvfp4Scale, .divides_by_stored = false}),
              WrongIn("codes"));
}

TEST(WrongBlockQuantizer, IgnoresTheTensorScale) {
  const auto without = [](QuantizeBlocksArgs args, const auto& real) {
    args.out.tensor_scale = {};
    real(args);
  };
  EXPECT_THAT(QuantizerFailure("nvfp4", without), WrongIn("scales"));
}

TEST(WrongBlockQuantizer, SetsTheSpareHalfOfAByte) {
  const auto setting = [](const QuantizeBlocksArgs& args, const auto& real) {
    real(args);
    if (args.in.cols % 2 != 0) args.out.codes(0, args.in.cols / 2) |= 0x80;
  };
  EXPECT_THAT(QuantizerFailure("mxfp4/", setting), HasSubstr("the spare half of a byte"));
}

class OwnRecipe : public AlteredBackend<QuantizeBlocksArgs> {
 public:
  using AlteredBackend::AlteredBackend;
  Limits limits() const override { return {.own_recipe = true}; }
};

TEST(WrongBlockQuantizer, MayRoundInItsOwnWayIfItSaysSo) {
  const auto listed = [](const QuantizeBlocksArgs& args, const auto& real) { real(args); };
  EXPECT_EQ(FirstFailure("quantize_blocks/", OwnRecipe(listed)), "");
  const auto divide = [](float value, float divisor) { return value * (1 / divisor); };
  EXPECT_EQ(FirstFailure("quantize_blocks/nvfp4",
                         OwnRecipe(Quantizer{.scale = Nvfp4Scale, .divide = divide})),
            "");
  EXPECT_THAT(FirstFailure("quantize_blocks/nvfp4",
                           OwnRecipe(Quantizer{.scale = Nvfp4Scale, .divides_by_stored = false})),
              HasSubstr("codes are wrong"));
  EXPECT_THAT(
      FirstFailure("quantize_blocks/e4m3fn_128x128", OwnRecipe(Quantizer{.rows_searched = 1})),
      HasSubstr("are clipped"));
}

// A matmul that is exact, but for how it reads B.
using ReadB = double (*)(const BlockOperand& b, int64_t row, int64_t col);

std::string MatmulFailure(const std::string& pair, ReadB read) {
  const auto kernel = [read](const BlockMatmulArgs& args, const auto& /*real*/) {
    for (int64_t row = 0; row < args.out.rows; ++row) {
      for (int64_t col = 0; col < args.out.cols; ++col) {
        double sum = 0;
        for (int64_t k = 0; k < args.a.cols; ++k) {
          sum += Dequantize(args.a, row, k) * read(args.b, col, k);
        }
        args.out.Set(row, col, static_cast<float>(sum));
      }
    }
  };
  return FailureOf<BlockMatmulArgs>("block_matmul/" + pair, kernel);
}

void ExpectWrongMatmul(const std::string& pair, ReadB read) {
  EXPECT_THAT(MatmulFailure(pair, read), WrongIn("out")) << pair;
}

double ElementAt(const BlockOperand& b, int64_t row, int64_t col) {
  return double{TensorScale(b)} * FromElement(b.format.element, CodeAt(b, row, col));
}

float ScaleOf(const BlockOperand& b, int64_t row, int64_t col) {
  return ScaleAt(b, row / b.format.block_rows, col / b.format.block_cols);
}

constexpr const char* kFp8 = "e4m3fn_1x128-e4m3fn_128x128";
constexpr const char* kMxfp4 = "mxfp4-mxfp4";
constexpr const char* kNvfp4 = "nvfp4-nvfp4";

TEST(WrongBlockMatmul, PassesWithoutAFault) { EXPECT_EQ(MatmulFailure(kMxfp4, Dequantize), ""); }

TEST(WrongBlockMatmul, KeepsTheScaleOfTheBlockBefore) {
  for (const char* pair : {kFp8, kMxfp4, kNvfp4}) {
    ExpectWrongMatmul(pair, [](const BlockOperand& b, int64_t row, int64_t col) {
      const bool cut_short = col >= b.cols / b.format.block_cols * b.format.block_cols;
      const int64_t stale = std::max<int64_t>(col - b.format.block_cols, 0);
      return ElementAt(b, row, col) * ScaleOf(b, row, cut_short ? stale : col);
    });
  }
}

TEST(WrongBlockMatmul, UsesOnlyTheFirstRowOfTallBlocks) {
  ExpectWrongMatmul(kFp8, [](const BlockOperand& b, int64_t row, int64_t col) {
    return ElementAt(b, row, col) * ScaleOf(b, 0, col);
  });
}

TEST(WrongBlockMatmul, TakesNvfp4BlocksToBeAsWideAsMxOnes) {
  ExpectWrongMatmul(kNvfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    return ElementAt(b, row, col) * ScaleOf(b, row, col / 32 * 32);
  });
}

TEST(WrongBlockMatmul, SwapsTheNibblesOfAByte) {
  ExpectWrongMatmul(kMxfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    return Dequantize(b, row, col ^ 1);
  });
}

// As shifting the code into an f32's exponent does.
TEST(WrongBlockMatmul, TakesTheNanScaleForInfinity) {
  ExpectWrongMatmul(kMxfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    const float scale = ScaleOf(b, row, col);
    const double element = ElementAt(b, row, col);
    if (!std::isnan(scale)) return element * scale;
    return element == 0 ? 0 : element * std::numeric_limits<double>::infinity();
  });
}

TEST(WrongBlockMatmul, DecodesToF16) {
  ExpectWrongMatmul(kMxfp4, [](const BlockOperand& b, int64_t row, int64_t col) -> double {
    return ToFloat(ToF16(static_cast<float>(Dequantize(b, row, col))));
  });
}

TEST(WrongBlockMatmul, RoundsScalesToBf16) {
  ExpectWrongMatmul(std::string(kFp8) + "/f32/positive",
                    [](const BlockOperand& b, int64_t row, int64_t col) {
                      return ElementAt(b, row, col) * ToFloat(ToBf16(ScaleOf(b, row, col)));
                    });
}

TEST(WrongBlockMatmul, DropsTheSignOfAScale) {
  ExpectWrongMatmul(kNvfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    return ElementAt(b, row, col) * std::abs(ScaleOf(b, row, col));
  });
}

TEST(WrongBlockMatmul, FlushesSubnormalScales) {
  ExpectWrongMatmul(kNvfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    return std::abs(ScaleOf(b, row, col)) < 0x1p-6F ? 0 : Dequantize(b, row, col);
  });
}

TEST(WrongBlockMatmul, FlushesSubnormalElements) {
  for (const char* pair : {kFp8, kMxfp4}) {
    ExpectWrongMatmul(pair, [](const BlockOperand& b, int64_t row, int64_t col) {
      const ElementSpec& spec = Spec(b.format.element);
      const bool subnormal = CodeAt(b, row, col) % spec.sign_bit() < 1 << spec.mantissa_bits;
      return Dequantize(b, row, col) * (subnormal ? 0 : 1);
    });
  }
}

TEST(WrongBlockMatmul, ReadsTheSpareBitsOfASixBitCode) {
  ExpectWrongMatmul("mxfp6_e2m3-mxfp6_e2m3", [](const BlockOperand& b, int64_t row, int64_t col) {
    const double value = Dequantize(b, row, col);
    return CodeAt(b, row, col) >> 5 != 0 ? -std::abs(value) : value;
  });
}

TEST(WrongBlockMatmul, IgnoresATensorScale) {
  ExpectWrongMatmul(kNvfp4, [](const BlockOperand& b, int64_t row, int64_t col) {
    return Dequantize(b, row, col) / TensorScale(b);
  });
}

// A grouped matmul that is right, but for the B that it gives each group.
std::string GroupedFailure(const std::string& pair,
                           BlockOperand (*b_of)(const GroupedMatmulArgs& args, int64_t group)) {
  const auto kernel = [b_of](const GroupedMatmulArgs& args, const auto& real) {
    // Each call gives all rows up to a group's end that group's B, so the last group goes first.
    std::vector<int32_t> ends = {0};
    for (int64_t group = 0; group < args.groups(); ++group) {
      ends.push_back(static_cast<int32_t>(args.End(group, ends.back())));
    }
    for (int64_t group = args.groups() - 1; group >= 0; --group) {
      real({args.a, b_of(args, group), {&ends[group + 1], 1}, args.out});
    }
  };
  return FailureOf<GroupedMatmulArgs>("grouped_matmul/" + pair, kernel);
}

TEST(WrongGroupedMatmul, PassesWithoutAFault) {
  EXPECT_EQ(GroupedFailure("", [](const auto& args, int64_t group) { return args.BOf(group); }),
            "");
}

TEST(WrongGroupedMatmul, CountsOnlyGroupsThatHaveRows) {
  const auto b_of = [](const GroupedMatmulArgs& args, int64_t group) {
    int64_t with_rows = 0;
    for (int64_t i = 0; i < group; ++i) with_rows += args.ends[i] > (i == 0 ? 0 : args.ends[i - 1]);
    return args.BOf(with_rows);
  };
  for (const char* pair : {kFp8, kMxfp4, kNvfp4}) {
    EXPECT_THAT(GroupedFailure(pair, b_of), WrongIn("out"));
  }
}

TEST(WrongGroupedMatmul, KnowsOnlyAsManyGroupsAsAWavefrontHasLanes) {
  const auto b_of = [](const auto& args, int64_t group) { return args.BOf(group % 64); };
  EXPECT_THAT(GroupedFailure(kFp8, b_of), WrongIn("out"));
}

TEST(WrongGroupedMatmul, LetsTallBlocksRunOnIntoTheNextGroup) {
  const auto b_of = [](const GroupedMatmulArgs& args, int64_t group) {
    BlockOperand b = args.BOf(group);
    b.scales.data = args.b.scales.Row(group * args.out.cols / b.format.block_rows);
    return b;
  };
  EXPECT_THAT(GroupedFailure(kFp8, b_of), WrongIn("out"));
}

TEST(WrongGroupedMatmul, GivesEveryGroupTheFirstTensorScale) {
  const auto b_of = [](const GroupedMatmulArgs& args, int64_t group) {
    BlockOperand b = args.BOf(group);
    b.tensor_scale = args.BOf(0).tensor_scale;
    return b;
  };
  EXPECT_THAT(GroupedFailure(kNvfp4, b_of), WrongIn("out"));
}

TEST(WrongGroupedMatmul, StopsAtTheFirstEmptyGroup) {
  const auto stopping = [](GroupedMatmulArgs args, const auto& real) {
    std::vector<int32_t> ends(args.ends.begin(), args.ends.end());
    const auto empty = std::ranges::adjacent_find(ends);
    if (empty != ends.end()) std::fill(empty, ends.end(), *empty);
    args.ends = ends;
    real(args);
  };
  EXPECT_THAT(FailureOf<GroupedMatmulArgs>("grouped_matmul/", stopping), HasSubstr("unwritten"));
}

}  // namespace
}  // namespace muster::kernels::validate
