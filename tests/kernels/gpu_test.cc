// What the GPU kernels and their emulation must do, beyond the validation's cases.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernels/cuda/platform.h"
#include "kernels/emulated/backends.h"
#include "kernels/emulated/matrix_unit.h"
#include "kernels/emulated/ptx.h"
#include "kernels/gpu/chunks.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/matmul.h"
#include "kernels/validate/cases.h"

namespace muster::kernels::emulated {
namespace {

// Of bf16 factors, or e5m2fnuz ones.
float OnCdna(float sum, const std::vector<float>& a, const std::vector<float>& b, bool fp8) {
  const auto factor = [fp8](float value) {
    if (!fp8) return FactorOf(FloatType::kBf16, ToBf16(value).bits);
    constexpr Fp8Format kFormat = Fp8Format::kE5m2fnuz;
    return FactorsOf(kFormat)[reference::ToFp8(kFormat, Overflow::kSaturate, value)];
  };
  Factor row[16] = {};
  Factor column[16] = {};
  std::ranges::transform(a, row, factor);
  std::ranges::transform(b, column, factor);
  return AddProductsOnCdna(sum, row, column, fp8 ? 16 : 8, fp8);
}

// The expected values of these four tests are MMA-Sim's.
TEST(CdnaMatrixUnit, RoundsItsResultToNearest) {
  EXPECT_EQ(OnCdna(1, {0x1.8p-12}, {0x1p-12}, false), 0x1.000002p0F);
}

TEST(CdnaMatrixUnit, RoundsASmallSumDownOrOnFp8DropsIt) {
  EXPECT_EQ(OnCdna(-0x1p-30, {1}, {1}, false), 0x1.fffffep-1F);
  EXPECT_EQ(OnCdna(-0x1p-30, {1}, {1}, true), 1);
}

TEST(CdnaMatrixUnit, AddsEvenAndOddProductsApartOnFp8) {
  EXPECT_EQ(OnCdna(0, {1, -0x1p-15}, {1, 0x1p-15}, true), 0x1.fffffep-1F);
  EXPECT_EQ(OnCdna(0, {1, 0, -0x1p-15}, {1, 0, 0x1p-15}, true), 1);
  EXPECT_EQ(OnCdna(0, {1, -0x1p-15}, {1, 0x1p-15}, false), 1);
}

TEST(CdnaMatrixUnit, LetsEachProductOverflow) {
  EXPECT_TRUE(std::isnan(OnCdna(0, {0x1p100, -0x1p100}, {0x1p100, 0x1p100}, false)));
}

// The first product is 0.5, but its subnormal factor has it aligned as if it were 4.
TEST(GpuBound, CoversProductsThatASubnormalPushesOut) {
  constexpr Fp8Format kFormat = Fp8Format::kE4m3fn;
  alignas(16) uint8_t a[32];
  alignas(16) uint8_t b[32];
  for (int i = 0; i < 32; ++i) {
    a[i] = reference::ToFp8(kFormat, Overflow::kSaturate, i == 0 ? 0x1p-9F : 15 * 0x1p-9F);
    b[i] = reference::ToFp8(kFormat, Overflow::kSaturate, i == 0 ? 256 : 0x1p-6F);
  }
  const float scale[] = {1};
  float sum = 0;
  const Fp8MatmulArgs args = {
      {kFormat, {a, 1, 32}, scale}, {kFormat, {b, 1, 32}, scale}, Out(&sum, 1, 1)};
  Backends backends;
  ASSERT_TRUE(Open(backends).ok());
  std::vector<std::string> beyond_plain_magnitudes;
  for (const auto& backend : backends) {
    if (backend->Lacks(NeedsOf(args))) continue;
    ASSERT_TRUE(backend->Run(args).ok());
    const double share = backend->AccumulationError(Operation::kFp8Matmul, 32);
    const reference::Dot dot =
        reference::Matmul(args, backend->accumulation(Operation::kFp8Matmul).subnormals)[0];
    EXPECT_LE(std::abs(sum - dot.value), share * dot.magnitude) << backend->Name();
    if (std::abs(sum - dot.value) > share * dot.value) {
      beyond_plain_magnitudes.push_back(backend->Name());
    }
  }
  EXPECT_EQ(beyond_plain_magnitudes,
            (std::vector<std::string>{"emulated-sm_89-qmma", "emulated-sm_90-wgmma"}));
}

TEST(GpuBackend, TakesATransposedInputAndRefusesSuchAnOutput) {
  Backends backends;
  ASSERT_TRUE(Open(backends).ok());
  const float values[] = {1, 2, 3, 4, 5, 6};
  uint8_t codes[6] = {};
  CastToFp8Args args = {
      Fp8Format::kE5m2, Overflow::kSaturate, In(values, 2, 3).Transposed(), {codes, 3, 2}};
  ASSERT_TRUE(backends[0]->Run(args).ok());
  EXPECT_THAT(codes, testing::ElementsAre(0x3c, 0x44, 0x40, 0x45, 0x42, 0x46));
  args.out = Matrix<uint8_t>{codes, 2, 3}.Transposed();
  const Status status = backends[0]->Run(args);
  EXPECT_EQ(status.code(), Status::Code::kInvalidArgument);
  EXPECT_THAT(status.message(), testing::MatchesRegex("out: .* must be row-major"));
}

TEST(GpuBackend, TurnsItsInputsInsideAGraph) {
  Backends backends;
  ASSERT_TRUE(Open(backends).ok());
  for (validate::Case check : validate::AllCases()) {
    if (!check.name.ends_with("e4m3fn_row/bf16_bias/exact/7x29x141/transposed")) continue;
    check.conditions.launch = validate::Launch::kGraph;
    const validate::Result result = RunCase(check, *backends[0]);
    EXPECT_EQ(result.outcome, validate::Outcome::kPassed) << result.message;
    return;
  }
  FAIL() << "no such case";
}

using Chunk = gpu::Chunk<cuda::Platform<Ptx>>;

TEST(Chunks, OfShortRowsFillTheirBlocks) {
  EXPECT_EQ(Chunk::Blocks(Matrix<uint8_t>{nullptr, 1 << 24, 128}), (1 << 24) / 16);
  EXPECT_EQ(Chunk::Blocks(Matrix<uint8_t>{nullptr, 1 << 30, 1}), (1 << 30) / 256);
}

struct CountVisits {
  static constexpr int kThreads = Chunk::kThreads;
  using Shared = gpu::NoSharedMemory;

  void Run(Shared& /*shared*/) const {
    const Chunk chunk = Chunk::Own(visits);
    for (int i = 0; i < chunk.count; ++i) ++visits(chunk.row, chunk.col + i);
  }

  Matrix<int> visits;
};

TEST(Chunks, CoverEachElementOnce) {
  for (const int64_t cols : {1, 8, 9, 128, 129, 1024, 1025, 2048, 2049}) {
    for (const int64_t rows : {1, 17, 257}) {
      std::vector<int> visits(rows * cols);
      const CountVisits kernel = {{visits.data(), rows, cols}};
      ASSERT_TRUE(Queue(kSm80).Launch(kernel, Chunk::Blocks(kernel.visits)).ok());
      EXPECT_EQ(std::ranges::count(visits, 1), rows * cols) << rows << " x " << cols;
    }
  }
}

}  // namespace
}  // namespace muster::kernels::emulated
