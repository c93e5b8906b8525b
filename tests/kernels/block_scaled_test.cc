// What the cases cannot see of the block-scaled operations.

#include "kernels/operations/block_scaled.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <set>

#include "kernels/cpu/backend.h"
#include "kernels/formats/block_codec.h"
#include "kernels/reference/block_scaled.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/block_scaled_operands.h"
#include "tests/kernels/first_failure.h"

namespace muster::kernels {
namespace {

using validate::BlockBuffers;

constexpr BlockFormat kNvfp4 = FindBlockRecipe("nvfp4")->format;
constexpr BlockFormat kTiles = FindBlockRecipe("e4m3fn_128x128")->format;

std::vector<cpu::Path> RunnablePaths() {
  std::vector<cpu::Path> paths;
  for (const cpu::Path path : cpu::kPaths) {
    if (path <= cpu::FastestPath()) paths.push_back(path);
  }
  return paths;
}

TEST(BlockFormats, EveryRecipeHasCasesOfEachOperation) {
  std::set<std::string> names;
  for (const validate::Case& check : validate::AllCases()) names.insert(check.name);
  const auto any_holds = [&](const std::string& operation, const std::string& part) {
    return std::ranges::any_of(names, [&](const std::string& name) {
      return name.starts_with(operation) && name.find(part) != std::string::npos;
    });
  };
  for (const BlockRecipe& recipe : kBlockRecipes) {
    EXPECT_TRUE(any_holds("quantize_blocks", "/" + std::string(recipe.name) + "/")) << recipe.name;
    // Matmuls go by the name of a format's first recipe.
    const std::string first(
        std::ranges::find(kBlockRecipes, recipe.format, &BlockRecipe::format)->name);
    EXPECT_TRUE(any_holds("block_matmul", "-" + first + "/")) << recipe.name;
    EXPECT_TRUE(any_holds("grouped_matmul", "-" + first + "/")) << recipe.name;
  }
}

TEST(BlockFormats, TheTensorScaleGivesTheGreatestBlockTheLargestScale) {
  const ElementCodec codec(kNvfp4.element);
  for (const float most : {1e-30F, 0.3F, 1.0F, 77.0F, std::numeric_limits<float>::max()}) {
    const float tensor_scale = TensorScaleFor(codec, MagnitudeBits(most));
    EXPECT_EQ(BlockScaleFor(codec, kNvfp4.scale, ScaleRounding::kNearest, MagnitudeBits(most),
                            tensor_scale),
              Spec(Fp8Format::kE4m3fn).largest);
  }
  EXPECT_EQ(TensorScaleFor(codec, 0), kLeastTensorScale);
  EXPECT_TRUE(std::isnan(TensorScaleFor(codec, kF32Infinity)));
}

// Every finite bf16 takes in every code and every tie. One value in each block pins its scale to 1.
TEST(CpuBlockQuantizer, RoundsEveryBf16AndItsNeighboursAsTheReferenceDoes) {
  for (const ElementFormat element : kElementFormats) {
    const float largest = reference::Largest(element);
    std::vector<float> in;
    for (int32_t bits = 1 << 16; bits < MagnitudeBits(largest); bits += 1 << 16) {
      if (in.size() % 32 == 0) in.insert(in.end(), {largest, -0.0F});
      for (const int nudge : {-1, 0, 1}) {
        const auto value = std::bit_cast<float>(bits + nudge);
        in.insert(in.end(), {value, -value});
      }
    }
    const BlockFormat format = {element, 1, 32, ScaleFormat::kF32};
    const FloatsIn row = In(in.data(), 1, std::ssize(in));
    for (const cpu::Path path : RunnablePaths()) {
      BlockBuffers out(format, 1, 1, row.cols, 1, {});
      ASSERT_TRUE(cpu::CpuBackend(path).Run(QuantizeBlocksArgs{row, out.Write()}).ok());
      const BlockOperand codes = out.Read();
      for (int64_t col = 0; col < row.cols; ++col) {
        ASSERT_EQ(reference::CodeAt(codes, 0, col), reference::ToElement(element, in[col]))
            << Spec(element).name << " of " << in[col];
      }
    }
  }
}

// Rows too long for one thread's share of a row of blocks.
TEST(CpuBlockQuantizer, SplitsLongRowsAtBlocks) {
  validate::Random random(1);
  std::vector<float> in(2 * (1 << 16) + 77);
  for (float& value : in) value = random.Bell();
  const FloatsIn row = In(in.data(), 1, std::ssize(in));
  BlockBuffers expected(kNvfp4, 1, 1, row.cols, 1, {});
  reference::QuantizeBlocks({row, expected.Write()});
  std::vector<double> want(in.size());
  reference::DequantizeRow(expected.Read(), 0, want.data());
  for (const cpu::Path path : RunnablePaths()) {
    BlockBuffers actual(kNvfp4, 1, 1, row.cols, 1, {});
    ASSERT_TRUE(cpu::CpuBackend(path, {3, 1}).Run(QuantizeBlocksArgs{row, actual.Write()}).ok());
    std::vector<double> got(in.size());
    reference::DequantizeRow(actual.Read(), 0, got.data());
    EXPECT_TRUE(got == want);
  }
}

TEST(CpuBlockMatmul, TheThreadCountChangesNoBit) {
  validate::Random random(2);
  for (const BlockFormat& format : {kTiles, kNvfp4}) {
    for (const int64_t m : {1, 3, 40}) {
      const Shape shape = {m, 301, 777};
      const auto [a, b] =
          MakeOperands(random, {validate::BlockPattern::kBell, format, format, shape}, 1);
      const BlockMatmulArgs operands = {a.Read(), b.Read(), {}};
      const auto multiply = [&](const cpu::CpuBackend& backend) {
        std::vector<float> out(shape.m * shape.n);
        BlockMatmulArgs args = operands;
        args.out = Out(out.data(), shape.m, shape.n);
        EXPECT_TRUE(backend.Run(args).ok());
        return out;
      };
      for (const cpu::Path path : RunnablePaths()) {
        EXPECT_EQ(multiply(cpu::CpuBackend(path, {1})), multiply(cpu::CpuBackend(path, {5, 1})));
      }
    }
  }
}

// As a production kernel is: for one recipe, whole tiles and 16-bit floats.
class Nvfp4Kernel : public cpu::CpuBackend {
 public:
  Limits limits() const override {
    return {.multiples = {16, 32, 64},
            .inputs = {FloatType::kBf16},
            .outputs = {FloatType::kBf16},
            .recipes = {*FindBlockRecipe("nvfp4")},
            .empty = false,
            .contiguous = true};
  }

 protected:
  using CpuBackend::Execute;
  Status Execute(const QuantizeBlocksArgs& args) const override {
    EXPECT_EQ(args.in.type, FloatType::kBf16);
    ExpectTiles(args.out.AsConst(), 16);
    return CpuBackend::Execute(args);
  }
  Status Execute(const BlockMatmulArgs& args) const override {
    EXPECT_EQ(args.out.type, FloatType::kBf16);
    ExpectTiles(args.a, 16);
    ExpectTiles(args.b, 32);
    return CpuBackend::Execute(args);
  }
  Status Execute(const GroupedMatmulArgs& args) const override {
    ExpectTiles(args.a, 16);
    for (int64_t group = 0; group < args.groups(); ++group) {
      EXPECT_EQ(args.End(group, 0) % 16, 0);
      ExpectTiles(args.BOf(group), 32);
    }
    return CpuBackend::Execute(args);
  }

 private:
  static void ExpectTiles(const BlockOperand& matrix, int64_t rows) {
    EXPECT_TRUE(matrix.format == kNvfp4 && !matrix.codes.empty());
    EXPECT_TRUE(matrix.rows() % rows == 0 && matrix.cols % 64 == 0);
    EXPECT_EQ(matrix.codes.stride, matrix.codes.cols);
  }
};

TEST(BlockCases, FitAKernelsLimits) {
  for (const char* operation : {"quantize_blocks/", "block_matmul/", "grouped_matmul/"}) {
    EXPECT_EQ(validate::FirstFailure(operation, Nvfp4Kernel()), "");
  }
}

// Takes column-major operands, and multiplies row-major copies of them.
class TransposingKernel : public cpu::CpuBackend {
 public:
  Limits limits() const override { return {.column_major = true}; }

 protected:
  using CpuBackend::Execute;
  Status Execute(const BlockMatmulArgs& args) const override {
    BlockMatmulArgs plain = args;
    std::vector<std::vector<uint8_t>> copies;
    const auto straighten = [&](Matrix<const uint8_t>& view, int64_t size) {
      if (!view.column_major) return;
      std::vector<uint8_t>& copy = copies.emplace_back(view.rows * view.cols);
      for (int64_t i = 0; i < std::ssize(copy); ++i) {
        copy[i] = view.data[i % view.cols / size * view.stride + i / view.cols * size + i % size];
      }
      view = {copy.data(), view.rows, view.cols};
    };
    for (BlockOperand* operand : {&plain.a, &plain.b}) {
      straighten(operand->codes, 1);
      straighten(operand->scales, SizeOf(operand->format.scale));
    }
    EXPECT_GE(copies.size(), 3);
    return CpuBackend::Execute(plain);
  }
};

TEST(BlockCases, TransposeWholeScalesAndWholeBytesOfCodes) {
  EXPECT_EQ(validate::FirstFailure("x165/transposed", TransposingKernel()), "");
}

// Each member starts as a valid call, which a test then breaks in one way.
class BlockArguments : public testing::Test {
 protected:
  template <typename Args, typename Break>
  void ExpectRefused(Args args, const std::string& message, Break damage) {
    ASSERT_TRUE(backend_.Run(args).ok());
    damage(args);
    const Status status = backend_.Run(args);
    EXPECT_EQ(status.code(), Status::Code::kInvalidArgument);
    EXPECT_THAT(status.message(), testing::StartsWith(message));
  }

  cpu::CpuBackend backend_;
  alignas(16) uint8_t bytes_[256] = {};
  alignas(16) uint8_t codes_out_[256] = {};
  alignas(16) uint8_t scales_out_[256] = {};
  float floats_[256] = {1, 1, 1};
  float float_out_[256] = {};
  int32_t ends_[3] = {1, 1, 2};

  QuantizeBlocksArgs quantize_ = {
      In(floats_, 2, 33), {kNvfp4, 33, {codes_out_, 2, 17}, {scales_out_, 2, 3}, {floats_, 1}}};
  BlockMatmulArgs matmul_ = {{kTiles, 9, {bytes_, 2, 9}, {bytes_, 1, 4}},
                             {kTiles, 9, {bytes_, 3, 9}, {bytes_, 1, 4}},
                             Out(float_out_, 2, 3)};
  GroupedMatmulArgs grouped_ = {{kNvfp4, 9, {bytes_, 2, 5}, {bytes_, 2, 1}},
                                {kNvfp4, 9, {bytes_, 12, 5}, {bytes_, 12, 1}, {floats_, 3}},
                                ends_,
                                Out(float_out_, 2, 4)};
};

TEST_F(BlockArguments, FormatsMustExist) {
  ExpectRefused(quantize_, "out.format.element: 99 is no element format",
                [](auto& args) { args.out.format.element = static_cast<ElementFormat>(99); });
  ExpectRefused(matmul_, "b.format.scale: 9 is no scale format",
                [](auto& args) { args.b.format.scale = static_cast<ScaleFormat>(9); });
  ExpectRefused(matmul_, "a.format.block_rows: 0 is not a power of two from 1 to 256",
                [](auto& args) { args.a.format.block_rows = 0; });
  ExpectRefused(quantize_, "out.format.block_cols: 48 is not a power of two from 16 to 256",
                [](auto& args) { args.out.format.block_cols = 48; });
}

TEST_F(BlockArguments, TheRoundingAndTheTensorScaleMustSuitTheScales) {
  ExpectRefused(quantize_, "rounding: e4m3fn scales need kNearest",
                [](auto& args) { args.rounding = ScaleRounding::kFloor; });
  ExpectRefused(quantize_, "rounding: e8m0fnu scales need kFloor or kRceil", [](auto& args) {
    args.out.format.scale = ScaleFormat::kE8m0fnu;
    args.out.tensor_scale = {};
  });
  ExpectRefused(matmul_, "a.tensor_scale: f32 scales take none", [&](auto& args) {
    args.a.tensor_scale = {floats_, 1};
  });
  ExpectRefused(grouped_, "b.tensor_scale: the length is 2; it must be 0 or 1, or 3 for one to a",
                [&](auto& args) {
                  args.b.tensor_scale = {floats_, 2};
                });
}

TEST_F(BlockArguments, ViewsAreMeasuredInBytes) {
  ExpectRefused(quantize_, "out.codes: the shape is 2 x 16; it must be 2 x 17",
                [](auto& args) { args.out.codes.cols = 16; });
  ExpectRefused(matmul_, "a.scales: the shape is 1 x 1; it must be 1 x 4",
                [](auto& args) { args.a.scales.cols = 1; });
  ExpectRefused(matmul_, "b.scales: the data is not aligned to 4 bytes",
                [](auto& args) { ++args.b.scales.data; });
}

TEST_F(BlockArguments, OperandsAreRowMajorUnlessTheLimitsSayOtherwise) {
  ExpectRefused(matmul_, "b.codes: it must be row-major",
                [](auto& args) { args.b.codes.column_major = true; });
  ExpectRefused(matmul_, "a.scales: it must be row-major",
                [](auto& args) { args.a.scales.column_major = true; });
}

TEST_F(BlockArguments, OperandsMustAgree) {
  ExpectRefused(matmul_, "b.cols: 8 is not K = 9", [](auto& args) { args.b.cols = 8; });
  ExpectRefused(matmul_, "b.format.block_cols: 64 is not the 128 of A's blocks",
                [](auto& args) { args.b.format.block_cols = 64; });
  ExpectRefused(matmul_, "out: the shape is 2 x 2; it must be 2 x 3",
                [](auto& args) { args.out.cols = 2; });
  ExpectRefused(grouped_, "b.codes: the shape is 12 x 5; it must be 8 x 5",
                [](auto& args) { args.ends = args.ends.first(2); });
}

}  // namespace
}  // namespace muster::kernels
