// What the validation suite cannot see from outside a backend.

#include <gtest/gtest.h>
#include <sched.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include <algorithm>
#include <barrier>
#include <cfenv>
#include <cmath>
#include <mutex>
#include <set>
#include <thread>

#include "kernels/cpu/backend.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/matmul.h"
#include "kernels/validate/random.h"

namespace muster::kernels::cpu {
namespace {

constexpr Fp8Format kFormat = Fp8Format::kE4m3fn;
constexpr float kOne = 1;

Fp8Operand Operand(const std::vector<uint8_t>& codes, int64_t k) {
  return {kFormat, {codes.data(), std::ssize(codes) / k, k}, {&kOne, 1}};
}

std::vector<float> Multiply(const CpuBackend& backend, const Fp8Operand& a, const Fp8Operand& b) {
  std::vector<float> out(a.codes.rows * b.codes.rows);
  EXPECT_TRUE(backend.Run(Fp8MatmulArgs{a, b, Out(out.data(), a.codes.rows, b.codes.rows)}).ok());
  return out;
}

std::vector<Path> RunnablePaths() {
  std::vector<Path> paths;
  std::ranges::copy_if(kPaths, std::back_inserter(paths),
                       [](Path path) { return !CpuBackend(path).Lacks({}); });
  return paths;
}

TEST(Threads, RangesCoverEveryItemOnceWithinTheirLimits) {
  for (const int count : {1, 2, 5}) {
    for (const int64_t items : {0, 1, 6, 7, 100, 1001}) {
      std::vector<int> visits(items);
      Threads{count, 1}.For({items, 1, 6, 24}, [&](int64_t begin, int64_t end) {
        EXPECT_EQ(begin % 6, 0);
        EXPECT_LE(end - begin, 24);
        for (int64_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_EQ(std::ranges::count(visits, 1), items);
    }
  }
}

TEST(Threads, AnExplicitCountRunsThatManyAtOnce) {
  std::barrier all_three(3);
  std::mutex mutex;
  std::set<std::thread::id> seen;
  Threads{3, 1}.For({3, 1}, [&](int64_t, int64_t) {
    all_three.arrive_and_wait();
    const std::lock_guard lock(mutex);
    seen.insert(std::this_thread::get_id());
  });
  EXPECT_EQ(seen.size(), 3);
}

TEST(Threads, LittleWorkStaysInOneRange) {
  int ranges = 0;
  Threads{.count = 8}.For({100, 1}, [&](int64_t, int64_t) { ++ranges; });
  EXPECT_EQ(ranges, 1);
}

// OpenMP reads its environment once, so the question goes to a fresh process.
TEST(ThreadsDeathTest, TheDefaultCountFollowsOmpNumThreads) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("OMP_NUM_THREADS", "7", 1);
  EXPECT_EXIT(std::_Exit(DefaultThreadCount()), testing::ExitedWithCode(7), "");
  unsetenv("OMP_NUM_THREADS");
}

TEST(ThreadsDeathTest, TheDefaultCountFollowsCpuAffinity) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  unsetenv("OMP_NUM_THREADS");
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(sched_getcpu(), &one_core);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one_core), &one_core), 0);
  EXPECT_EXIT(std::_Exit(DefaultThreadCount()), testing::ExitedWithCode(1), "");
  sched_setaffinity(0, sizeof(before), &before);
}

TEST(CpuBackend, TheThreadCountChangesNoBit) {
  constexpr int64_t kDepth = 777;
  validate::Random random(1);
  const auto random_codes = [&](int64_t rows) {
    std::vector<uint8_t> codes(rows * kDepth);
    for (uint8_t& code : codes) {
      code = reference::ToFp8(kFormat, Overflow::kSaturate, 448 * random.Bell());
    }
    return codes;
  };
  const std::vector<uint8_t> b = random_codes(101);
  for (const Path path : RunnablePaths()) {
    for (const int64_t m : {2, 20, 90}) {
      const std::vector<uint8_t> a = random_codes(m);
      EXPECT_EQ(Multiply(CpuBackend(path, {1}), Operand(a, kDepth), Operand(b, kDepth)),
                Multiply(CpuBackend(path, {5, 1}), Operand(a, kDepth), Operand(b, kDepth)));
    }
  }
}

// As torch.set_flush_denormal(True) does.
#ifdef __x86_64__
TEST(CpuBackend, FlushingSubnormalsChangesNoBitAndStaysOn) {
  const std::vector<float> zeros(4 * kMxBlock);
  const unsigned earlier = _mm_getcsr();
  const unsigned flushing = earlier | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
  _mm_setcsr(flushing);
  for (const Path path : RunnablePaths()) {
    std::vector<uint8_t> codes(zeros.size(), 1);
    uint8_t scales[4];
    const QuantizeMxArgs args = {
        kFormat, In(zeros.data(), 4, kMxBlock), {codes.data(), 4, kMxBlock}, {scales, 4, 1}};
    EXPECT_TRUE(CpuBackend(path, {1}).Run(args).ok());
    EXPECT_EQ(codes, std::vector<uint8_t>(zeros.size()));
    EXPECT_EQ(_mm_getcsr(), flushing);
  }
  _mm_setcsr(earlier);
}
#endif

TEST(CpuBackend, TheCallersRoundingModeChangesNoBit) {
  const float in[] = {1, 0.3F, 0.7F};
  for (const Path path : RunnablePaths()) {
    std::set<std::pair<float, std::array<uint8_t, 3>>> results;
    for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
      float scale = 0;
      std::array<uint8_t, 3> codes = {};
      std::fesetround(mode);
      EXPECT_TRUE(
          CpuBackend(path)
              .Run(QuantizeFp8Args{kFormat, In(in, 1, 3), {codes.data(), 1, 3}, {&scale, 1}})
              .ok());
      results.emplace(scale, codes);
    }
    EXPECT_EQ(results.size(), 1);
  }
}

// Parallel rows meet the Cauchy-Schwarz bound on which the integer tiles rely, and rows of one
// value meet the limit of int16. Every sum here is exact in f32.
TEST(CpuBackend, ParallelRowsOfAnyLengthDoNotOverflow) {
  std::vector<uint8_t> codes(Spec(kFormat).largest * 256, 0);
  const Fp8Operand rows = Operand(codes, 256);
  for (const int length : {1, 2, 3, 8, 9, 100, 127, 128, 129, 200, 255, 256}) {
    for (int row = 0; row < rows.codes.rows; ++row) std::fill_n(&codes[row * 256], length, row + 1);
    std::vector<float> expected;
    for (const reference::Dot& dot : reference::Matmul({rows, rows, {}})) {
      expected.push_back(static_cast<float>(dot.value));
    }
    for (const Path path : RunnablePaths()) {
      ASSERT_EQ(Multiply(CpuBackend(path), rows, rows), expected) << "length " << length;
    }
  }
}

// The integer tiles are chosen from a sample, and must hand over when they meet what it missed.
TEST(CpuBackend, OneNanAnywhereReachesOnlyItsOwnOutputs) {
  constexpr int64_t kRows = 300;
  constexpr int64_t kDepth = 600;
  const std::vector<uint8_t> ones(kRows * kDepth, 0x38);
  std::vector<uint8_t> spoilt = ones;
  spoilt.back() = Spec(kFormat).nan;
  for (const Path path : RunnablePaths()) {
    const CpuBackend backend(path);
    const auto in_a = Multiply(backend, Operand(spoilt, kDepth), Operand(ones, kDepth));
    const auto in_b = Multiply(backend, Operand(ones, kDepth), Operand(spoilt, kDepth));
    for (int64_t i = 0; i < kRows * kRows; ++i) {
      ASSERT_TRUE(i / kRows == kRows - 1 ? std::isnan(in_a[i]) : in_a[i] == kDepth) << i;
      ASSERT_TRUE(i % kRows == kRows - 1 ? std::isnan(in_b[i]) : in_b[i] == kDepth) << i;
    }
  }
}

}  // namespace
}  // namespace muster::kernels::cpu
