// Kernels for the formats in docs/weight-formats.md with one deliberate fault each, which the cases
// must catch; and correct ones that differ from muster's, which they must pass.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/reference/affine_int4.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/codebook.h"
#include "kernels/reference/int8.h"
#include "kernels/reference/sparse.h"
#include "tests/kernels/altered_backend.h"
#include "tests/kernels/first_failure.h"

namespace muster::kernels::validate {
namespace {

using testing::HasSubstr;

template <typename Args>
using Kernel = typename AlteredBackend<Args>::Replacement;

template <typename Args>
std::string Verdict(const std::string& part, const Kernel<Args>& kernel, const Limits& limits = {},
                    const Accumulation& accumulation = kF32Accumulation) {
  struct Limited : AlteredBackend<Args> {
    using AlteredBackend<Args>::AlteredBackend;
    Limits limits() const override { return stated; }
    Accumulation accumulation(Operation /*operation*/) const override { return named; }
    Limits stated;
    Accumulation named = {};
  } backend(kernel);
  backend.stated = limits;
  backend.named = accumulation;
  return FirstFailure(part, backend);
}

template <typename Args>
void ExpectCaught(const std::string& part, const Kernel<Args>& kernel) {
  EXPECT_THAT(Verdict<Args>(part, kernel), NamesTheWorstElement());
}

template <typename View>
void Visit(const View& view, const std::function<void(int64_t row, int64_t col)>& visit) {
  for (int64_t i = 0; i < view.rows * view.cols; ++i) visit(i / view.cols, i % view.cols);
}

// A dense copy in `storage`, with each byte changed.
Matrix<const uint8_t> Changed(Matrix<const uint8_t> bytes, std::vector<uint8_t>& storage,
                              int (*change)(int)) {
  Visit(bytes, [&](int64_t row, int64_t col) { storage.push_back(change(bytes(row, col))); });
  return {storage.data(), bytes.rows, bytes.cols};
}

int SwapNibbles(int byte) { return byte >> 4 | (byte & 0xf) << 4; }
float InBf16(float value) { return ToFloat(ToBf16(value)); }

const Limits kOwnRecipe = {.own_recipe = true};

// An affine int4 matmul in which `weight` gives the value of a code.
Kernel<AffineInt4MatmulArgs> Weighing(float (*weight)(float code, float scale, float zero_point)) {
  return [weight](const AffineInt4MatmulArgs& args, const auto& /*real*/) {
    const AffineInt4Weights& b = args.b;
    Visit(args.out, [&](int64_t row, int64_t col) {
      float sum = 0;
      for (int64_t i = 0; i < args.a.cols; ++i) {
        const int64_t group = i / b.group_size;
        sum += args.a.Get(row, i) * weight(b.packed(col, i / 2) >> i % 2 * 4 & 0xf,
                                           b.scales.Get(col, group),
                                           b.zero_points ? b.zero_points->Get(col, group) : 0);
      }
      args.out.Set(row, col, sum);
    });
  };
}

TEST(AffineInt4Cases, PassAKernelThatStartsFromTheBottomOfTheGrid) {
  EXPECT_EQ(Verdict<AffineInt4MatmulArgs>("affine_int4_matmul",
                                          Weighing([](float code, float scale, float zero) {
                                            return code * scale + (zero - 8 * scale);
                                          })),
            "");
}

TEST(AffineInt4Cases, PassWeightsRoundedToBf16OnlyIfTheBackendSaysSo) {
  const auto rounding = Weighing(
      [](float code, float scale, float zero) { return InBf16((code - 8) * scale + zero); });
  const std::string part = "affine_int4_matmul/bf16";
  EXPECT_EQ(Verdict<AffineInt4MatmulArgs>(part, rounding, {}, kBf16WeightsAccumulation), "");
  ExpectCaught<AffineInt4MatmulArgs>(part, rounding);
}

TEST(AffineInt4Cases, CatchWrongWeights) {
  const auto caught = [](const char* part, float (*weight)(float, float, float)) {
    ExpectCaught<AffineInt4MatmulArgs>(part, Weighing(weight));
  };
  // The zero point as the least value, and as a whole number of steps.
  caught("affine_int4_matmul",
         [](float code, float scale, float zero) { return code * scale + zero; });
  caught("affine_int4_matmul", [](float code, float scale, float zero) {
    return (code - 8 + std::round(zero / scale)) * scale;
  });
  // An f16 scale by way of bf16, and flushed to zero.
  caught("affine_int4_matmul/f16",
         [](float code, float scale, float zero) { return (code - 8) * InBf16(scale) + zero; });
  caught("affine_int4_matmul/f16", [](float code, float scale, float zero) {
    return (code - 8) * (scale < 0x1p-14F ? 0 : scale) + zero;
  });
}

TEST(AffineInt4Cases, CatchSwappedNibbles) {
  ExpectCaught<AffineInt4MatmulArgs>("affine_int4_matmul", [](auto args, const auto& real) {
    std::vector<uint8_t> packed;
    args.b.packed = Changed(args.b.packed, packed, SwapNibbles);
    real(args);
  });
}

TEST(AffineInt4Cases, CatchOffsetsOf32Bits) {
  const auto wrapping = [](AffineInt4MatmulArgs args, const auto& real) {
    real(args);
    // A row whose offset wraps round gets the sums of another.
    Visit(args.out, [&](int64_t row, int64_t col) {
      if (row * args.a.stride > INT32_MAX) args.out.Set(row, col, args.out.Get(0, col));
    });
  };
  ExpectCaught<AffineInt4MatmulArgs>("affine_int4_matmul", wrapping);
}

TEST(AffineInt4Cases, CatchCodesChosenBeforeTheGridIsRounded) {
  ExpectCaught<QuantizeAffineInt4Args>(
      "quantize_affine_int4/g32_bf16/bf16", [](auto args, const auto& real) {
        real(args);
        std::vector<float> grids(2 * args.scales.rows * args.scales.cols);
        args.scales = Out(grids.data(), args.scales.rows, args.scales.cols);
        args.zero_points = Out(grids.data() + grids.size() / 2, args.scales.rows, args.scales.cols);
        real(args);
      });
}

// An affine int4 quantiser that rounds every step to the type of its scales, as torchao's does.
struct AffineRecipe {
  void operator()(const QuantizeAffineInt4Args& args,
                  const AlteredBackend<QuantizeAffineInt4Args>::Real& /*real*/) const {
    const auto r = [&](float value) {
      return FromBits(args.scales.type, ToBits(args.scales.type, value));
    };
    Visit(args.scales, [&](int64_t row, int64_t group) {
      const int64_t first = group * args.group_size;
      const auto at = [&](int64_t i) { return args.weights.Get(row, first + i); };
      float low = at(0);
      float high = at(0);
      for (int64_t i = 0; i < args.group_size; ++i) {
        low = std::fmin(low, at(i));
        if (at(i) > high || std::isnan(keeps_nan ? at(i) : high)) high = at(i);
      }
      const float scale = r(std::max(r(high - low) / steps, floor));
      const float zero_point = r(low + middle * scale);
      args.scales.Set(row, group, scale);
      args.zero_points.Set(row, group, zero_point);
      const auto code = [&](int64_t i) {
        const float quotient = r(r(at(i) - r(zero_point - middle * scale)) / scale);
        return static_cast<int>(std::fmin(std::fmax(round(quotient), 0), 15));
      };
      for (int64_t i = 0; i < args.group_size; i += 2) {
        args.packed(row, (first + i) / 2) = code(i) | code(i + 1) << 4;
      }
    });
  }

  float steps = 15;
  float middle = 8;
  float floor = 0x1p-14F;
  float (*round)(float) = rintf;
  bool keeps_nan = true;
};

TEST(AffineInt4Cases, PassAnotherRecipeButCatchItsFaults) {
  const auto verdict = [](const AffineRecipe& recipe,
                          const std::string& part = "quantize_affine_int4") {
    return Verdict<QuantizeAffineInt4Args>(part, recipe, kOwnRecipe);
  };
  EXPECT_EQ(verdict({}), "");
  ExpectCaught<QuantizeAffineInt4Args>("g32_bf16/bf16/bell", AffineRecipe{});
  EXPECT_THAT(verdict({.steps = 7}), HasSubstr("would cover it"));
  EXPECT_THAT(verdict({.steps = 17}), HasSubstr("cuts off"));
  EXPECT_THAT(verdict({.middle = 7.5F}), HasSubstr("not the nearest"));
  EXPECT_THAT(verdict({.floor = 0}), HasSubstr("must be finite, and rise"));
  EXPECT_THAT(verdict({.round = truncf}, "g32_bf16/bf16/bell"), HasSubstr("not the nearest"));
  EXPECT_THAT(verdict({.keeps_nan = false}), HasSubstr("hides its NaN"));
}

// A symmetric int8 quantiser by rows.
struct Int8Recipe {
  void operator()(const QuantizeInt8Args& args,
                  const AlteredBackend<QuantizeInt8Args>::Real& /*real*/) const {
    for (int64_t row = 0; row < args.in.rows; ++row) {
      float most = 0;
      for (int64_t col = 0; col < args.in.cols; ++col) {
        const float magnitude = std::abs(args.in.Get(row, col));
        if (magnitude > most || (keeps_nan && std::isnan(magnitude))) most = magnitude;
      }
      const float scale = args.scales[row] = std::max(most / steps, floor);
      for (int64_t col = 0; col < args.in.cols; ++col) {
        const float code = round(args.in.Get(row, col) * (1 / scale));
        args.codes(row, col) =
            static_cast<int8_t>(std::isnan(code) ? 0 : std::clamp(code, -128.0F, 127.0F));
      }
    }
  }

  float steps = 127.5F;
  float floor = 0x1p-23F;
  float (*round)(float) = rintf;
  bool keeps_nan = true;
};

TEST(Int8Cases, PassAnotherRecipeOnlyIfTheBackendSaysThatItHasOne) {
  const std::string part = "quantize_int8/row_symmetric";
  EXPECT_EQ(Verdict<QuantizeInt8Args>(part, Int8Recipe{}, kOwnRecipe), "");
  ExpectCaught<QuantizeInt8Args>(part, Int8Recipe{});
}

TEST(Int8Cases, CatchTheFaultsOfAnyRecipe) {
  const auto verdict = [](const Int8Recipe& recipe) {
    return Verdict<QuantizeInt8Args>("quantize_int8/row_symmetric", recipe, kOwnRecipe);
  };
  EXPECT_THAT(verdict({.steps = 31}), HasSubstr("times the scale that they need"));
  EXPECT_THAT(verdict({.steps = 130}), HasSubstr("clipped"));
  EXPECT_THAT(verdict({.round = truncf}), HasSubstr("codes are wrong"));
  EXPECT_THAT(verdict({.keeps_nan = false}), HasSubstr("came back as the number"));
  EXPECT_THAT(verdict({.floor = 0}), HasSubstr("finite and positive"));
}

// An int8 matmul that adds two products at a time to a sum of type Sum.
template <typename Sum>
Kernel<Int8MatmulArgs> InPairs(int least_pair, int greatest_pair) {
  return [=](const Int8MatmulArgs& args, const auto& /*real*/) {
    Visit(args.out, [&](int64_t row, int64_t col) {
      const int zero_point = args.a_zero_points ? ScaleOfRow(*args.a_zero_points, row) : 0;
      const auto product = [&](int64_t i) {
        return i < args.a.codes.cols ? (args.a.codes(row, i) - zero_point) * args.b.codes(col, i)
                                     : 0;
      };
      Sum sum = 0;
      for (int64_t i = 0; i < args.a.codes.cols; i += 2) {
        sum += std::clamp(product(i) + product(i + 1), least_pair, greatest_pair);
      }
      const float scaled =
          static_cast<float>(sum) * ScaleOfRow(args.a.scales, row) * ScaleOfRow(args.b.scales, col);
      args.out.Set(row, col, scaled + (args.bias ? args.bias->Get(0, col) : 0));
    });
  };
}

TEST(Int8Cases, PassAKernelThatScalesInF32) {
  EXPECT_EQ(Verdict<Int8MatmulArgs>("int8_matmul", InPairs<int32_t>(INT32_MIN, INT32_MAX)), "");
}

TEST(Int8Cases, CatchPairsThatSaturateAtSixteenBits) {
  ExpectCaught<Int8MatmulArgs>("int8_matmul/symmetric", InPairs<int32_t>(INT16_MIN, INT16_MAX));
}

TEST(Int8Cases, CatchSumsInF32) {
  ExpectCaught<Int8MatmulArgs>("f32/cancelling", InPairs<float>(INT32_MIN, INT32_MAX));
}

TEST(Int8Cases, CatchOneZeroPointForAllRows) {
  ExpectCaught<Int8MatmulArgs>("int8_matmul/zero_points", [](auto args, const auto& real) {
    const std::vector<int8_t> first(args.a.scales.size(), args.a_zero_points->front());
    args.a_zero_points = first;
    real(args);
  });
}

Kernel<SparseMatmulArgs> ChangingPositions(int (*change)(int)) {
  return [change](SparseMatmulArgs args, const auto& real) {
    std::vector<uint8_t> positions;
    args.b.positions = Changed(args.b.positions, positions, change);
    real(args);
  };
}

TEST(SparseCases, CatchMisreadPositions) {
  const auto caught = [](int (*change)(int)) {
    ExpectCaught<SparseMatmulArgs>("sparse_matmul", ChangingPositions(change));
  };
  caught(SwapNibbles);
  caught([](int byte) { return (byte & 0x33) << 2 | (byte & 0xcc) >> 2; });
  // As if one weight of each pair were kept.
  caught([](int byte) { return (byte & 0x55) | 0x88; });
}

TEST(SparseCases, CatchBReadInTheFormatOfA) {
  ExpectCaught<SparseMatmulArgs>("sparse_matmul", [](auto args, const auto& real) {
    args.b.format = args.a.format;
    real(args);
  });
}

// Compresses a copy with each code changed, but keeps the true codes.
Kernel<CompressSparseArgs> RankingBy(int (*change)(int)) {
  return [change](const CompressSparseArgs& args, const auto& real) {
    std::vector<uint8_t> ranked;
    real({Changed(args.dense, ranked, change), args.out});
    const SparseMatrix<const uint8_t> kept = {args.out.format, args.out.values.AsConst(),
                                              args.out.positions.AsConst()};
    Visit(kept.values, [&](int64_t row, int64_t i) {
      args.out.values(row, i) = args.dense(row, reference::ColumnOf(kept, row, i));
    });
  };
}

TEST(SparseCases, PassAnotherChoiceAmongEquals) {
  const auto last_zeros = [](const CompressSparseArgs& args, const auto& real) {
    real(args);
    Visit(args.out.positions, [&](int64_t row, int64_t byte) {
      const uint8_t* quad = &args.dense(row, 8 * byte);
      uint8_t& positions = args.out.positions(row, byte);
      if (std::count(quad, quad + 4, 0) == 4) positions = (positions & 0xf0) | 0b1110;
    });
  };
  EXPECT_EQ(Verdict<CompressSparseArgs>("compress_sparse", last_zeros), "");
}

TEST(SparseCases, CatchALostNegativeWeight) {
  const auto positive = RankingBy([](int code) { return code > 0x80 ? 0 : code; });
  EXPECT_THAT(Verdict<CompressSparseArgs>("compress_sparse/e4m3fn/two_of_four", positive),
              HasSubstr("not its two greatest"));
}

TEST(SparseCases, CatchTheNanOfFnuzTakenForZero) {
  const auto unsigned_codes = RankingBy([](int code) { return code & 0x7f; });
  EXPECT_THAT(Verdict<CompressSparseArgs>("compress_sparse/e4m3fnuz", unsigned_codes),
              HasSubstr("not its two greatest"));
}

TEST(SparseCases, CatchPlacesOutOfOrder) {
  const auto reversed = [](const CompressSparseArgs& args, const auto& real) {
    real(args);
    std::swap(args.out.values(0, 0), args.out.values(0, 1));
    uint8_t& byte = args.out.positions(0, 0);
    byte = (byte & 0xf0) | (byte & 3) << 2 | (byte >> 2 & 3);
  };
  EXPECT_THAT(Verdict<CompressSparseArgs>("compress_sparse", reversed), HasSubstr("not in order"));
}

// An 8-bit codebook quantiser in which `choose` gives each code.
Kernel<QuantizeCodebookArgs> Choosing(int64_t (*choose)(std::span<const float> codebook,
                                                        float value, float scale)) {
  return [choose](const QuantizeCodebookArgs& args, const auto& real) {
    real(args);
    const CodebookOut& out = args.out;
    Visit(args.in, [&](int64_t row, int64_t col) {
      out.codes(row, col) =
          choose(out.codebook, args.in.Get(row, col), out.scales(row, col / out.block_size));
    });
  };
}

// The last entry that is not above the value, or else the first; but never the last of all.
int64_t EntryBelow(std::span<const float> codebook, float value) {
  return std::upper_bound(codebook.begin() + 1, codebook.end() - 1, value) - codebook.begin() - 1;
}

TEST(CodebookCases, PassAKernelThatMultipliesByAReciprocal) {
  const auto by_reciprocal =
      Choosing([](std::span<const float> codebook, float value, float scale) {
        // The reciprocal of a huge scale would be subnormal.
        const float scaled = scale > 0x1p100F ? value / scale : value * (1 / scale);
        const int64_t below = EntryBelow(codebook, scaled);
        return scaled > (codebook[below] + codebook[below + 1]) / 2 ? below + 1 : below;
      });
  EXPECT_EQ(Verdict<QuantizeCodebookArgs>("signed8_b256/f32", by_reciprocal), "");
}

TEST(CodebookCases, CatchCodesThatAreNotTheNearest) {
  const std::string part = "quantize_codebook/signed8_b256/f32";
  ExpectCaught<QuantizeCodebookArgs>(part, Choosing([](auto codebook, float value, float scale) {
                                       return EntryBelow(codebook, value / scale);
                                     }));
  ExpectCaught<QuantizeCodebookArgs>(
      part, Choosing([](auto codebook, float value, float scale) -> int64_t {
        return reference::NearestEntry(codebook, ToFloat(ToF16(value / scale)));
      }));
}

TEST(CodebookCases, CatchAShortBlockLeftOut) {
  const auto whole_blocks = [](QuantizeCodebookArgs args, const auto& real) {
    args.out.scales.cols = args.in.cols / args.out.block_size;
    args.in.cols = args.out.scales.cols * args.out.block_size;
    real(args);
  };
  EXPECT_THAT(Verdict<QuantizeCodebookArgs>("quantize_codebook", whole_blocks),
              HasSubstr("unwritten"));
}

Kernel<QuantizeCodebookArgs> WithFloor(float floor) {
  return [floor](const QuantizeCodebookArgs& args, const auto& real) {
    real(args);
    const CodebookOut& out = args.out;
    Visit(out.scales, [&](int64_t row, int64_t block) {
      bool zeros = true;
      const int64_t end = std::min(args.in.cols, (block + 1) * out.block_size);
      for (int64_t col = block * out.block_size; col < end; ++col) {
        zeros &= args.in.Get(row, col) == 0;
      }
      if (zeros) out.scales(row, block) = floor;
    });
  };
}

TEST(CodebookCases, PassAScaleOfZeroForZerosButNotNan) {
  const std::string part = "signed4_b6/f32/extremes";
  EXPECT_EQ(Verdict<QuantizeCodebookArgs>(part, WithFloor(0), kOwnRecipe), "");
  ExpectCaught<QuantizeCodebookArgs>(part, WithFloor(0));
  EXPECT_THAT(Verdict<QuantizeCodebookArgs>(
                  part, WithFloor(std::numeric_limits<float>::quiet_NaN()), kOwnRecipe),
              NamesTheWorstElement());
}

TEST(CodebookCases, CatchSwappedNibbles) {
  ExpectCaught<DequantizeCodebookArgs>("dequantize_codebook/linear4",
                                       [](auto args, const auto& real) {
                                         std::vector<uint8_t> codes;
                                         args.in.codes = Changed(args.in.codes, codes, SwapNibbles);
                                         real(args);
                                       });
}

// A kernel with the limits of a production one, which notes any call that is outside them.
template <typename Args>
void ExpectFitted(const std::string& part, const Limits& limits,
                  const std::function<bool(const Args&)>& within) {
  const auto strict = [&](const Args& args, const auto& real) {
    EXPECT_TRUE(within(args)) << part;
    real(args);
  };
  EXPECT_EQ(Verdict<Args>(part, strict, limits), "");
}

TEST(WeightCases, AreFittedToTheLimitsOfProductionKernels) {
  using enum FloatType;
  const Limits limits = {.multiples = {1, 16, 96},
                         .inputs = {kF16},
                         .outputs = {kF16},
                         .row_scales = RowScales::kBoth,
                         .bias = BiasTypes::kNone,
                         .zero_points = true,
                         .empty = false,
                         .contiguous = true};
  const auto fits = [](FloatsOut out, int64_t k) {
    return out.type == kF16 && out.cols % 16 == 0 && k % 96 == 0 && k > 0;
  };
  ExpectFitted<AffineInt4MatmulArgs>("affine_int4_matmul", limits, [&](const auto& args) {
    return fits(args.out, args.a.cols) && args.a.type == kF16 && args.b.scales.type == kF16 &&
           args.b.zero_points && args.b.zero_points->type == kF16;
  });
  ExpectFitted<Int8MatmulArgs>("int8_matmul", limits, [&](const auto& args) {
    return fits(args.out, args.a.codes.cols) && !args.bias && args.a_zero_points &&
           args.b.scales.size() > 1;
  });
  ExpectFitted<SparseMatmulArgs>("sparse_matmul", limits, [&](const auto& args) {
    return fits(args.out, args.a.codes.cols) && !args.bias && args.b_scales.size() > 1;
  });
  const auto takes = [](FloatsIn in) {
    return in.type == kF16 && in.cols % 96 == 0 && !in.empty();
  };
  ExpectFitted<QuantizeAffineInt4Args>("quantize_affine_int4", limits,
                                       [&](const auto& args) { return takes(args.weights); });
  ExpectFitted<QuantizeInt8Args>("quantize_int8", limits, [&](const auto& args) {
    return takes(args.in) && args.zero_points && std::ssize(args.scales) == args.in.rows;
  });
  ExpectFitted<QuantizeCodebookArgs>("quantize_codebook", limits,
                                     [&](const auto& args) { return takes(args.in); });
}

}  // namespace
}  // namespace muster::kernels::validate
