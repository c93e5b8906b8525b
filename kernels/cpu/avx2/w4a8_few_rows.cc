// W4A8 for few rows of A. Vectors run along K, and the codes are multiplied as they are.

#include <algorithm>
#include <vector>

#include "kernels/cpu/avx2/int4_factors.h"
#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/block_scaled_routines.h"
#include "kernels/cpu/few_rows.h"

namespace muster::kernels::cpu::avx2 {
namespace {

constexpr int64_t kStep = 64;  // Weights in a vector.
constexpr int64_t kAheadBytes = 4096;

// A step of one row of A. Each lane of `totals` has the sum of its eight activations.
struct alignas(32) Step {
  int8_t even[kStep / 2];
  int8_t odd[kStep / 2];
  int32_t totals[8];
};

// The rows take turns, a step each. A group of several steps has all its totals in its last.
std::vector<Step> LayOut(Matrix<const int8_t> a, int64_t group_size) {
  std::vector<Step> steps(a.rows * CeilDiv(a.cols, kStep));
  const int64_t last = std::max<int64_t>(group_size / kStep, 1) - 1;
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t col = 0; col < a.cols; col += 8) {
      Step& step = steps[col / kStep * a.rows + row];
      const int8_t* in = &a(row, col);
      int total = 0;
      for (int i = 0; i < 4; ++i) {
        step.even[col % kStep / 2 + i] = in[2 * i];
        step.odd[col % kStep / 2 + i] = in[2 * i + 1];
        total += in[2 * i] + in[2 * i + 1];
      }
      steps[(col / kStep | last) * a.rows + row].totals[col % kStep / 8] += total;
    }
  }
  return steps;
}

// Each lane's own, from those of all groups. Two of the smallest share a vector.
template <int64_t kGroup>
MUSTER_AVX2 inline __m256i Spread(const void* groups) {
  if constexpr (kGroup >= kStep) return _mm256_set1_epi32(*static_cast<const int*>(groups));
  return _mm256_permutevar8x32_epi32(Load32Bytes(groups),
                                     _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1));
}

// A group of 256 is eight products in each 16-bit lane, which is as many as fit.
template <int kRows, int64_t kGroup>
MUSTER_AVX2 inline void AddGroup(const Step* a, const uint8_t* packed, bool half,
                                 const float* scales, const uint32_t* zero_points,
                                 __m256 (&totals)[kRows]) {
  constexpr int64_t kSteps = std::max<int64_t>(kGroup / kStep, 1);
  const __m256i nibble = _mm256_set1_epi8(0xf);
  __m256i pairs[kRows] = {};
#pragma GCC unroll 4
  for (int64_t step = 0; step < kSteps; ++step, a += kRows, packed += kStep / 2) {
    if (step % 2 == 0) Prefetch(packed, kAheadBytes);
    const __m256i codes = half ? _mm256_zextsi128_si256(Load16Bytes(packed)) : Load32Bytes(packed);
    const __m256i even = _mm256_and_si256(codes, nibble);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi16(codes, 4), nibble);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      pairs[row] = _mm256_add_epi16(
          pairs[row], _mm256_add_epi16(_mm256_maddubs_epi16(even, Load32Bytes(a[row].even)),
                                       _mm256_maddubs_epi16(odd, Load32Bytes(a[row].odd))));
    }
  }
  const __m256i zero_point = Spread<kGroup>(zero_points);
  const __m256 scale = _mm256_castsi256_ps(Spread<kGroup>(scales));
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
    const __m256i dots =
        _mm256_add_epi32(_mm256_madd_epi16(pairs[row], _mm256_set1_epi16(1)),
                         _mm256_madd_epi16(Load32Bytes(a[row - kRows].totals), zero_point));
    totals[row] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots), scale, totals[row]);
  }
}

template <int kRows, int64_t kGroup>
MUSTER_AVX2 void MultiplyRow(const Step* a, const uint8_t* packed, int64_t k, const float* scales,
                             const uint32_t* zero_points, float* sums, int64_t sums_stride) {
  constexpr int64_t kWidth = std::max(kGroup, kStep);
  __m256 totals[kRows] = {};
  for (; k >= kWidth; k -= kWidth, a += kRows * kWidth / kStep, packed += kWidth / 2) {
    AddGroup<kRows, kGroup>(a, packed, /*half=*/false, scales, zero_points, totals);
    scales += kWidth / kGroup;
    zero_points += kWidth / kGroup;
  }
  if (kGroup < kStep && k > 0) {
    AddGroup<kRows, kGroup>(a, packed, true, scales, zero_points, totals);
  }
  for (int row = 0; row < kRows; ++row) sums[row * sums_stride] = SumOfLanes(totals[row]);
}

template <int kRows>
constexpr std::array kForEachGroupSize = {
    MultiplyRow<kRows, kInt4GroupSizes[0]>, MultiplyRow<kRows, kInt4GroupSizes[1]>,
    MultiplyRow<kRows, kInt4GroupSizes[2]>, MultiplyRow<kRows, kInt4GroupSizes[3]>};
constexpr std::array kRowKernels = {kForEachGroupSize<1>, kForEachGroupSize<2>,
                                    kForEachGroupSize<3>, kForEachGroupSize<4>};
static_assert(kRowKernels.size() == kFewRows);

}  // namespace

void W4a8FewRows(Matrix<const int8_t> a, const Int4Weights& b, const StoreSums& store,
                 const Threads& threads) {
  const auto kernel = kRowKernels[a.rows - 1][Log2(b.group_size / kInt4GroupSizes[0])];
  const std::vector<Step> steps = LayOut(a, b.group_size);
  const int64_t groups = a.cols / b.group_size;
  const auto run = [&](int64_t begin, int64_t end, float* sums) {
    // With zeros for a vector's lanes beyond the last group.
    std::vector<float> scales(groups + 8);
    std::vector<uint32_t> zero_points(groups + 8);
    for (int64_t col = begin; col < end; ++col) {
      LoadFactors(b, col, 0, groups, scales.data(), zero_points.data());
      for (int64_t group = 0; group < groups; group += 32) PrefetchFactors(b, col, group, 4);
      kernel(steps.data(), b.packed.Row(col), a.cols, scales.data(), zero_points.data(),
             &sums[col - begin], kFewColumns);
    }
  };
  ForEachRunOfColumns({a.rows, b.packed.rows, a.cols}, 1, run, store, threads);
}

}  // namespace muster::kernels::cpu::avx2
