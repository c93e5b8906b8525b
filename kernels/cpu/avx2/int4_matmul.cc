// The decoding of int4 weights, and W4A16 for few rows, which never stores them.
//
// A difference of two nibbles is exact in bf16, so two byte shuffles look up its halves, and no
// integer is ever converted. Each sixteen columns come out transposed, as a 4 x 4 matrix. It is
// cheaper to put the activations in that order once than to put every row of weights back.

#include <bit>

#include "kernels/cpu/avx2/vectors.h"
#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/few_rows.h"

namespace muster::kernels::cpu::avx2 {
namespace {

constexpr int64_t kBlock = 32;  // Weights in one 16-byte load, and in the smallest group.

// One byte of the f32 of each integer from -15 to 15.
constexpr std::array<uint8_t, 31> DifferenceBytes(int shift) {
  std::array<uint8_t, 31> bytes = {};
  for (int i = 0; i < 31; ++i) {
    bytes[i] = std::bit_cast<uint32_t>(static_cast<float>(i - kInt4LargestCode)) >> shift;
  }
  return bytes;
}
constexpr auto kLowBytes = DifferenceBytes(16);
constexpr auto kHighBytes = DifferenceBytes(24);

class GroupDecoder {
 public:
  MUSTER_AVX2 explicit GroupDecoder(int zero_point)
      : low_(_mm256_broadcastsi128_si256(Load16Bytes(&kLowBytes[kInt4LargestCode - zero_point]))),
        high_(
            _mm256_broadcastsi128_si256(Load16Bytes(&kHighBytes[kInt4LargestCode - zero_point]))) {}

  // code - zero point, for one block.
  MUSTER_AVX2 void Decode(const uint8_t* packed, __m256 (&steps)[4]) const {
    const __m256i twice = _mm256_broadcastsi128_si256(Load16Bytes(packed));
    const __m256i codes = _mm256_and_si256(
        _mm256_srlv_epi32(twice, _mm256_setr_epi32(0, 0, 0, 0, 4, 4, 4, 4)), _mm256_set1_epi8(0xf));
    const __m256i low = _mm256_shuffle_epi8(low_, codes);
    const __m256i high = _mm256_shuffle_epi8(high_, codes);
    const __m256i pairs[2] = {_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high)};
    for (int i = 0; i < 2; ++i) {
      steps[2 * i] = _mm256_castsi256_ps(_mm256_slli_epi32(pairs[i], 16));
      steps[2 * i + 1] =
          _mm256_castsi256_ps(_mm256_and_si256(pairs[i], _mm256_set1_epi32(-0x10000)));
    }
  }

 private:
  __m256i low_;
  __m256i high_;
};

// Multiplies kRows rows of activations by one row of weights, and scales once for each group.
template <int kRows, int64_t kGroupSize>
MUSTER_AVX2 void MultiplyRow(const float* a, const Int4Weights& weights, int64_t row, float* sums,
                             int64_t sums_stride) {
  // One row alone has too few sums in flight to hide the latency of an FMA.
  constexpr int kChains = kRows == 1 ? 2 : 1;
  const int64_t groups = weights.scales.cols;
  const int64_t k = groups * kGroupSize;
  const uint8_t* packed = weights.packed.Row(row);
  const Bf16* scales = weights.scales.Row(row);
  // The hardware's prefetcher stops at each page, which is every other row or so.
  const int64_t ahead = row + 2 < weights.packed.rows ? 2 * weights.packed.stride : 0;
  __m256 totals[kRows] = {};
  for (int64_t group = 0; group < groups; ++group) {
    const GroupDecoder decoder(weights.ZeroPoint(row, group));
    __m256 partial[kRows][kChains] = {};
#pragma GCC unroll 4
    for (int64_t block = 0; block < kGroupSize / kBlock; ++block) {
      if (block % 4 == 0) __builtin_prefetch(packed + ahead);
      __m256 steps[4];
      decoder.Decode(packed, steps);
      for (int r = 0; r < kRows; ++r) {
        for (int i = 0; i < 4; ++i) {
          __m256& chain = partial[r][i % kChains];
          chain = _mm256_fmadd_ps(steps[i], _mm256_load_ps(a + r * k + 8 * i), chain);
        }
      }
      packed += kBlock / 2;
      a += kBlock;
    }
    const __m256 scale = _mm256_set1_ps(ToFloat(scales[group]));
    for (int r = 0; r < kRows; ++r) {
      for (const __m256& chain : partial[r]) totals[r] = _mm256_fmadd_ps(chain, scale, totals[r]);
    }
  }
  for (int r = 0; r < kRows; ++r) sums[r * sums_stride] = SumOfLanes(totals[r]);
}

template <int kRows>
constexpr std::array kForEachGroupSize = {
    MultiplyRow<kRows, kInt4GroupSizes[0]>, MultiplyRow<kRows, kInt4GroupSizes[1]>,
    MultiplyRow<kRows, kInt4GroupSizes[2]>, MultiplyRow<kRows, kInt4GroupSizes[3]>};
constexpr std::array kRowKernels = {kForEachGroupSize<1>, kForEachGroupSize<2>,
                                    kForEachGroupSize<3>, kForEachGroupSize<4>};
static_assert(kRowKernels.size() == kFewRows);

MUSTER_AVX2 void WidenActivations(const Bf16* in, int64_t count, float* out) {
  for (int64_t i = 0; i < count; i += 16) {
    // Each 64-bit lane is a row of the 4 x 4 matrix: gather columns 0 and 1, then 2 and 3.
    const __m256i pairs =
        _mm256_permutevar8x32_epi32(Load32Bytes(in + i), _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    const __m256i even = _mm256_slli_epi32(pairs, 16);
    const __m256i odd = _mm256_and_si256(pairs, _mm256_set1_epi32(-0x10000));
    Store32Bytes(out + i, _mm256_permute2x128_si256(even, odd, 0x20));
    Store32Bytes(out + i + 8, _mm256_permute2x128_si256(even, odd, 0x31));
  }
}

MUSTER_AVX2 void Dequantize(const Int4Weights& weights, int64_t row, int64_t first, int64_t count,
                            float* out) {
  const int shift = Log2(weights.group_size);
  const uint8_t* packed = &weights.packed(row, first / 2);
  for (int64_t group = first >> shift; group < (first + count) >> shift; ++group) {
    const GroupDecoder decoder(weights.ZeroPoint(row, group));
    const __m256 scale = _mm256_set1_ps(ToFloat(weights.scales(row, group)));
    for (const float* end = out + weights.group_size; out < end; out += kBlock) {
      __m256 steps[4];
      decoder.Decode(packed, steps);
      for (int i = 0; i < 4; ++i) _mm256_storeu_ps(out + 8 * i, _mm256_mul_ps(steps[i], scale));
      packed += kBlock / 2;
    }
  }
}

void MultiplyFewRows(const Gemm& gemm, const Int4Weights& weights, const Threads& threads) {
  const auto kernel = kRowKernels[gemm.m - 1][Log2(weights.group_size / kBlock)];
  const Scratch a = LoadActivations(gemm, threads);
  const auto run = [&](int64_t begin, int64_t end, float* sums) {
    for (int64_t col = begin; col < end; ++col) {
      kernel(a.data(), weights, col, &sums[col - begin], kFewColumns);
    }
  };
  ForEachRunOfColumns({gemm.m, gemm.n, gemm.k}, 1, run, gemm.store, threads);
}

}  // namespace

void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads) {
  if (a.is_narrow() && a.rows() <= kFewRows) return W4a8FewRows(a.narrow, b, store, threads);
  if (a.is_narrow()) return words::MultiplyW4a8(a.narrow, b, words::kAvx2Kernel, store, threads);
  const Gemm gemm = Int4Gemm(a, b, WidenActivations, Dequantize, store);
  gemm.m <= kFewRows ? MultiplyFewRows(gemm, b, threads) : Multiply(gemm, threads);
}

}  // namespace muster::kernels::cpu::avx2
