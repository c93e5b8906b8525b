// What the cases cannot show of the formats in docs/weight-formats.md: known values, and arguments.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <utility>

#include "kernels/cpu/backend.h"
#include "kernels/formats/codebook.h"
#include "kernels/operations/affine_int4.h"
#include "kernels/operations/codebook.h"
#include "kernels/operations/int8.h"
#include "kernels/operations/sparse.h"

namespace muster::kernels {
namespace {

using testing::ElementsAre;

// Each member is a valid call.
class WeightFormats : public testing::Test {
 protected:
  template <typename Args>
  void Run(const Args& args) const {
    const Status status = backend_.Run(args);
    EXPECT_TRUE(status.ok()) << status.message();
  }

  // Of the call with one member changed.
  template <typename Args, typename Member>
  std::string ErrorWith(Args& args, Member& member, const std::type_identity_t<Member>& wrong) {
    Run(args);
    const Member right = std::exchange(member, wrong);
    const Status status = backend_.Run(args);
    member = right;
    EXPECT_EQ(status.code(), Status::Code::kInvalidArgument);
    return status.message();
  }

  cpu::CpuBackend backend_;
  float in_[256] = {};
  uint8_t bytes_[256] = {};
  alignas(2) int8_t signed_bytes_[256] = {};
  std::vector<float> entries_ = DynamicCodebook(4, true);
  float out_[64] = {};
  float scales_[8] = {};
  uint8_t codes_[64] = {};
  uint8_t positions_[8] = {};
  int8_t signed_codes_[64] = {};
  int8_t zero_points_[2] = {};

  QuantizeAffineInt4Args affine_ = {
      In(in_, 2, 64), 32, {codes_, 2, 32}, Out(scales_, 2, 2), Out(out_, 2, 2)};
  AffineInt4MatmulArgs affine_matmul_ = {
      In(in_, 2, 64), {{bytes_, 3, 32}, In(in_, 3, 2), In(in_, 3, 2), 32}, Out(out_, 2, 3)};
  QuantizeInt8Args int8_ = {In(in_, 2, 4), {signed_codes_, 2, 4}, {scales_, 2}, zero_points_};
  Int8MatmulArgs int8_matmul_ = {{{signed_bytes_, 2, 5}, {in_, 2}},
                                 {{signed_bytes_, 3, 5}, {in_, 1}},
                                 Out(out_, 2, 3),
                                 In(in_, 1, 3),
                                 {{signed_bytes_, 2}}};
  CompressSparseArgs compress_ = {{bytes_, 2, 8},
                                  {Fp8Format::kE4m3fn, {codes_, 2, 4}, {positions_, 2, 1}}};
  SparseMatmulArgs sparse_matmul_ = {{Fp8Format::kE5m2, {bytes_, 2, 16}, {in_, 2}},
                                     {Fp8Format::kE4m3fn, {bytes_, 3, 8}, {bytes_, 3, 2}},
                                     {in_, 3},
                                     Out(out_, 2, 3)};
  QuantizeCodebookArgs quantize_ = {In(in_, 1, 5), {entries_, 4, {codes_, 1, 3}, {scales_, 1, 2}}};
  DequantizeCodebookArgs dequantize_ = {quantize_.out.AsConst(), Out(out_, 1, 5)};
};

TEST_F(WeightFormats, AnAffineGridSpansItsGroupAndTiesGoToEven) {
  std::fill_n(in_, 32, 10);
  std::ranges::copy(std::array<float, 4>{10, 40, 11, 13}, in_);
  Run(affine_);
  EXPECT_EQ(scales_[0], 2);
  EXPECT_EQ(out_[0], 26);
  EXPECT_THAT(std::span(codes_, 2), ElementsAre(0xf0, 0x20));
}

TEST_F(WeightFormats, AGridThatF16CannotHoldIsNan) {
  F16 scales[4];
  in_[0] = 1e6F;
  affine_.scales = Out(scales, 2, 2);
  Run(affine_);
  EXPECT_TRUE(std::isnan(ToFloat(scales[0])));
  EXPECT_EQ(codes_[0], 0x88);
  EXPECT_EQ(ToFloat(scales[1]), 0x1p-14F);
}

TEST_F(WeightFormats, Int8TiesGoToEvenAndARowOfZerosStaysZero) {
  std::ranges::copy(std::array<float, 4>{-55, 200, 0.5, 1.5}, in_);
  Run(int8_);
  EXPECT_THAT(std::span(scales_, 2), ElementsAre(1, 0x1p-126F));
  EXPECT_THAT(zero_points_, ElementsAre(-73, -128));
  EXPECT_THAT(std::span(signed_codes_, 8),
              ElementsAre(-128, 127, -73, -71, -128, -128, -128, -128));
}

TEST_F(WeightFormats, CompressionKeepsNanAndTheGreatestInOrder) {
  std::ranges::copy(std::array<uint8_t, 8>{0x10, 0xb0, 0x08, 0x40, 0x7e, 0x70, 0x7f, 0}, bytes_);
  Run(compress_);
  EXPECT_THAT(std::span(codes_, 4), ElementsAre(0xb0, 0x40, 0x7e, 0x7f));
  EXPECT_EQ(positions_[0], 0b1000'1101);
}

TEST_F(WeightFormats, CodesOfFourBitsStartInTheHighNibble) {
  std::ranges::copy(std::array<float, 5>{2, 0, -2, 0.07F, 3}, in_);
  Run(quantize_);
  EXPECT_THAT(std::span(codes_, 3), ElementsAre(0xf7, 0x09, 0xf0));
  Run(dequantize_);
  EXPECT_THAT(std::span(out_, 5), ElementsAre(2, 0, -1.775F, 0.065F, 3));
}

TEST(Codebooks, AreThoseOfLowBitAdam) {
  EXPECT_THAT(DynamicCodebook(4, true),
              ElementsAre(-0.8875F, -0.6625F, -0.4375F, -0.2125F, -0.0775F, -0.0325F, -0.0055F, 0,
                          0.0055F, 0.0325F, 0.0775F, 0.2125F, 0.4375F, 0.6625F, 0.8875F, 1));
  const std::vector<float> first = DynamicCodebook(8, true);
  const std::vector<float> second = DynamicCodebook(8, false);
  ASSERT_THAT(std::pair(first.size(), second.size()), testing::Pair(256, 256));
  EXPECT_THAT(std::span(first).subspan(126, 3), ElementsAre(-5.5e-7F, 0, 5.5e-7F));
  EXPECT_THAT(std::span(second).first(3), ElementsAre(0, 3.25e-7F, 7.75e-7F));
  EXPECT_EQ(LinearCodebook(4).front(), 0.0625F);
}

TEST_F(WeightFormats, AffineInt4NamesTheArgumentAtFault) {
  EXPECT_EQ(ErrorWith(affine_, affine_.group_size, 0),
            "group_size: 0 is not one of 32, 64, 128, 256");
  EXPECT_EQ(ErrorWith(affine_, affine_.packed.cols, 64),
            "packed: the shape is 2 x 64; it must be 2 x 32");
  EXPECT_EQ(ErrorWith(affine_, affine_.zero_points.data, nullptr), "zero_points: the data is null");
  AffineInt4MatmulArgs& args = affine_matmul_;
  EXPECT_EQ(ErrorWith(args, args.b.group_size, 128), "b.group_size: 128 does not divide K = 64");
  EXPECT_EQ(ErrorWith(args, args.b.zero_points, In(in_, 2, 3)),
            "b.zero_points: the shape is 2 x 3; it must be 3 x 2");
  EXPECT_EQ(ErrorWith(args, args.b.scales.type, FloatType{3}),
            "b.scales: the type is not f32, bf16 or f16");
  EXPECT_EQ(ErrorWith(args, args.a.data, args.a.data + 2), "a: the data is not aligned to 4 bytes");
  EXPECT_EQ(ErrorWith(args, args.a.column_major, true), "a: it must be row-major");
  EXPECT_EQ(ErrorWith(args, args.out.stride, 2), "out: the stride 2 is less than the 3 columns");
}

TEST_F(WeightFormats, Int8NamesTheArgumentAtFault) {
  EXPECT_EQ(ErrorWith(int8_, int8_.scales, {scales_, 3}),
            "scales: the length is 3; it must be 1, or 2 for one to a row");
  EXPECT_EQ(ErrorWith(int8_, int8_.scales, {scales_, 1}),
            "zero_points: the length is 2; it must be 1, as that of the scales");
  EXPECT_EQ(ErrorWith(int8_, int8_.in.rows, -1), "in: the shape -1 x 4 is negative");
  Int8MatmulArgs& args = int8_matmul_;
  EXPECT_EQ(ErrorWith(args, args.a.codes.cols, 65537),
            "a.codes: K = 65537 is above 65536, so a sum could overflow 32 bits");
  EXPECT_EQ(ErrorWith(args, args.b.codes.cols, 4), "b.codes: the shape is 3 x 4; it must be 3 x 5");
  EXPECT_EQ(ErrorWith(args, args.bias, In(in_, 1, 2)),
            "bias: the shape is 1 x 2; it must be 1 x 3");
  EXPECT_EQ(CheckArguments(args, {.operands = 2}).message(),
            "a.codes: the stride 5 is not a multiple of 2 bytes");
}

TEST_F(WeightFormats, SparseNamesTheArgumentAtFault) {
  EXPECT_EQ(ErrorWith(compress_, compress_.dense.cols, 4), "dense: K = 4 is not a multiple of 8");
  EXPECT_EQ(ErrorWith(compress_, compress_.out.format, Fp8Format::kE8m0fnu),
            "out.format: it is not e4m3fn, e5m2, e4m3fnuz or e5m2fnuz");
  SparseMatmulArgs& args = sparse_matmul_;
  EXPECT_EQ(ErrorWith(args, args.b.values.cols, 16),
            "b.values: the shape is 3 x 16; it must be 3 x 8");
  EXPECT_EQ(ErrorWith(args, args.b.positions.cols, 1),
            "b.positions: the shape is 3 x 1; it must be 3 x 2");
  EXPECT_EQ(ErrorWith(args, args.b_scales, {}),
            "b_scales: the length is 0; it must be 1, or 3 for one to a row");
}

TEST_F(WeightFormats, CodebooksNameTheArgumentAtFault) {
  CodebookOut& out = quantize_.out;
  EXPECT_EQ(ErrorWith(quantize_, out.codebook, out.codebook.first(15)),
            "out.codebook: it has 15 entries; it must have 16 or 256");
  EXPECT_EQ(ErrorWith(quantize_, out.block_size, 0),
            "out.block_size: 0 is not an even number from 2 to 2^30");
  EXPECT_EQ(ErrorWith(quantize_, entries_[8], 0),
            "out.codebook: entry 8 is 0; each must be from -1 to 1, and above the one before it");
  EXPECT_EQ(ErrorWith(dequantize_, dequantize_.in.scales.cols, 1),
            "in.scales: the shape is 1 x 1; it must be 1 x 2");
}

}  // namespace
}  // namespace muster::kernels
