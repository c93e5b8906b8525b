#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/cpu/backend.h"
#include "kernels/emulated/backends.h"

namespace muster::kernels {
namespace {

// Each member starts as a valid call, which a test then breaks in one way.
class ArgumentsTest : public testing::Test {
 protected:
  template <typename Args, typename Break>
  void ExpectRefused(Args args, const std::string& message, Break damage) {
    ASSERT_TRUE(backend_->Run(args).ok());
    damage(args);
    const Status status = backend_->Run(args);
    EXPECT_EQ(status.code(), Status::Code::kInvalidArgument);
    EXPECT_THAT(status.message(), testing::StartsWith(message));
  }

  std::unique_ptr<Backend> backend_ = std::make_unique<cpu::CpuBackend>();
  alignas(16) uint8_t bytes_[256] = {};
  alignas(16) int8_t signed_bytes_[256] = {};
  alignas(16) Bf16 halves_[256] = {};
  float floats_[256] = {};
  float float_out_[256] = {};
  uint8_t byte_out_[256] = {};
  uint8_t other_out_[256] = {};
  Bf16 half_out_[256] = {};

  CastToFp8Args to_fp8_ = {
      Fp8Format::kE5m2, Overflow::kSaturate, In(floats_, 2, 9), {byte_out_, 2, 9}};
  CastFromFp8Args from_fp8_ = {Fp8Format::kE5m2, {bytes_, 2, 9}, Out(half_out_, 2, 9)};
  QuantizeFp8Args scaled_ = {
      Fp8Format::kE5m2, In(floats_, 3, 9), {byte_out_, 3, 9}, {float_out_, 3}};
  QuantizeMxArgs mx_ = {
      Fp8Format::kE5m2, In(floats_, 3, 64), {byte_out_, 3, 64}, {other_out_, 3, 2}};
  CastTransposeArgs transpose_ = {
      Fp8Format::kE5m2, In(halves_, 3, 9), {floats_, 1}, {byte_out_, 3, 9}, {other_out_, 9, 3}};
  QuantizeInt4Args quantize_ = {
      In(floats_, 3, 64), 32, {byte_out_, 3, 64}, {half_out_, 3, 2}, {{other_out_, 3, 2}}};
  PackInt4Args pack_ = {{bytes_, 3, 7}, {byte_out_, 3, 4}};
  UnpackInt4Args unpack_ = {{bytes_, 3, 4}, {byte_out_, 3, 7}};
  Fp8MatmulArgs fp8_ = {{Fp8Format::kE4m3fn, {bytes_, 2, 5, 16}, {floats_, 1}},
                        {Fp8Format::kE5m2, {bytes_, 3, 5, 16}, {floats_, 3}},
                        Out(float_out_, 2, 3),
                        In(halves_, 1, 3)};
  Int4Weights weights_ = {{bytes_, 3, 32}, {halves_, 3, 2}, {{bytes_, 3, 2}}, 32};
  W4a16MatmulArgs w4a16_ = {{halves_, 2, 64}, weights_, Out(half_out_, 2, 3)};
  W4a8MatmulArgs w4a8_ = {{signed_bytes_, 2, 64}, {floats_, 2}, weights_, Out(half_out_, 2, 3)};
};

TEST_F(ArgumentsTest, CastsNeedEqualShapesAndKnownTypes) {
  ExpectRefused(to_fp8_, "out: the shape is 2 x 8; it must be 2 x 9",
                [](auto& args) { args.out.cols = 8; });
  ExpectRefused(to_fp8_, "in: the type",
                [](auto& args) { args.in.type = static_cast<FloatType>(3); });
  ExpectRefused(to_fp8_,
                "overflow: ", [](auto& args) { args.overflow = static_cast<Overflow>(2); });
  ExpectRefused(from_fp8_, "out: ", [](auto& args) { args.in.rows = 1; });
  ExpectRefused(from_fp8_, "format: 5 is no",
                [](auto& args) { args.format = static_cast<Fp8Format>(5); });
}

TEST_F(ArgumentsTest, ScalesMatchWhatTheyCover) {
  ExpectRefused(scaled_, "scales: the length is 2; it must be 1, or 3",
                [](auto& args) { args.scales = args.scales.first(2); });
  ExpectRefused(mx_, "in: blocks of 32 do not divide its 48",
                [](auto& args) { args.in.cols = 48; });
  ExpectRefused(mx_, "scales: ", [](auto& args) { args.scales.cols = 1; });
  ExpectRefused(transpose_, "scale: ", [](auto& args) { args.scale = {}; });
  ExpectRefused(transpose_, "transposed: ", [](auto& args) { args.transposed = args.out; });
  ExpectRefused(fp8_, "bias: ", [](auto& args) { args.bias->cols = 2; });
  ExpectRefused(w4a8_, "a_scales: ", [](auto& args) { args.a_scales = {}; });
  ExpectRefused(w4a8_, "b.group_size: ", [](auto& args) { args.b.group_size = 48; });
}

TEST_F(ArgumentsTest, AGpuNeedsAlignedOperandsAndItsOwnFormats) {
  Backends gpus;
  ASSERT_TRUE(emulated::Open(gpus).ok());
  const auto mi300 = std::ranges::find(gpus, "emulated-gfx942", &Backend::Name);
  ASSERT_NE(mi300, gpus.end());
  EXPECT_EQ((*mi300)->Run(fp8_).message(), "its matrix unit takes only e4m3fnuz and e5m2fnuz");
  backend_ = std::move(gpus.front());
  ExpectRefused(fp8_, "a.codes: the data is not aligned to 16",
                [](auto& args) { args.a.codes.data += 8; });
  ExpectRefused(fp8_, "b.codes: the stride 5 is not a multiple of 16",
                [](auto& args) { args.b.codes.stride = 5; });
  ExpectRefused(w4a16_, "a: the stride 68", [](auto& args) { args.a.stride = 68; });
  ExpectRefused(w4a8_, "b.packed: the data", [](auto& args) { ++args.b.packed.data; });
}

TEST_F(ArgumentsTest, GroupSizesAreListedAndDivideK) {
  for (const int64_t size : {-32, 0, 16, 48, 512}) {
    ExpectRefused(quantize_, "group_size: ", [size](auto& args) { args.group_size = size; });
    ExpectRefused(w4a16_, "b.group_size: ", [size](auto& args) { args.b.group_size = size; });
  }
  ExpectRefused(quantize_, "group_size: 128 does not divide K = 64",
                [](auto& args) { args.group_size = 128; });
}

TEST_F(ArgumentsTest, AWrongShapeIsNamed) {
  ExpectRefused(quantize_, "codes: ", [](auto& args) { args.codes.rows = 2; });
  ExpectRefused(quantize_, "scales: ", [](auto& args) { args.scales.cols = 1; });
  ExpectRefused(quantize_, "zero_points: ", [](auto& args) { args.zero_points->cols = 1; });
  ExpectRefused(pack_, "packed: the shape is 3 x 3; it must be 3 x 4",
                [](auto& args) { args.packed.cols = 3; });
  ExpectRefused(unpack_, "packed: ", [](auto& args) { args.packed.rows = 1; });
  ExpectRefused(fp8_, "b.codes: ", [](auto& args) { args.b.codes.cols = 4; });
  ExpectRefused(fp8_, "b.scales: ", [](auto& args) { args.b.scales = args.b.scales.first(2); });
  ExpectRefused(fp8_, "a.scales: ", [](auto& args) { args.a.scales = {}; });
  ExpectRefused(fp8_, "out: ", [](auto& args) { args.out.rows = 3; });
  ExpectRefused(w4a16_, "b.packed: ", [](auto& args) { args.b.packed.cols = 16; });
  ExpectRefused(w4a16_, "b.scales: ", [](auto& args) { args.b.scales.rows = 2; });
  ExpectRefused(w4a16_, "out: ", [](auto& args) { args.out.cols = 2; });
}

TEST_F(ArgumentsTest, AViewMustDescribeUsableMemory) {
  ExpectRefused(w4a16_, "a: the shape -1 x 64 is negative", [](auto& args) { args.a.rows = -1; });
  ExpectRefused(w4a16_, "a: the stride 63", [](auto& args) { args.a.stride = 63; });
  ExpectRefused(fp8_, "out: the data is null", [](auto& args) { args.out.data = nullptr; });
  ExpectRefused(fp8_, "out: the data is not aligned", [](auto& args) { args.out.data += 2; });
  ExpectRefused(pack_, "codes: a size or a stride is above",
                [](auto& args) { args.codes.stride = INT64_MAX; });
}

TEST_F(ArgumentsTest, TheScaleFormatIsNoMatmulOperand) {
  ExpectRefused(fp8_, "a.format: ", [](auto& args) { args.a.format = Fp8Format::kE8m0fnu; });
}

}  // namespace
}  // namespace muster::kernels
