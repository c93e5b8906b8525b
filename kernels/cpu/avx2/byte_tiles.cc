// Tiles of bytes without VNNI. Eight words' products fit in 16 bits, and are only then widened.

#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/avx2/vectors.h"
#include "kernels/cpu/avx2/word_gemm.h"

namespace muster::kernels::cpu::words {
namespace {

// Eight vectors of sums, two of A, a broadcast of B and a product leave registers to spare.
constexpr int kColumns = 4;
constexpr int kSums = 2 * kColumns;

template <int64_t kCount>
MUSTER_AVX2 inline void AddWords(const float* panel, const StripRow* strip, int64_t first,
                                 __m256i (&dots)[kSums]) {
  __m256i pairs[kSums];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kCount; ++i) {
    const float* column = panel + (first + i) * kLanes;
    const __m256i a[2] = {avx2::Load32Bytes(column), avx2::Load32Bytes(column + 8)};
#pragma GCC unroll 8
    for (int at = 0; at < kSums; ++at) {
      const __m256i b = _mm256_set1_epi32(static_cast<int>(strip[at / 2].words[first + i]));
      const __m256i products = _mm256_maddubs_epi16(b, a[at % 2]);
      pairs[at] = i == 0 ? products : _mm256_add_epi16(pairs[at], products);
      asm volatile("" : "+x"(pairs[at]));  // Or GCC makes all products first, and spills them.
    }
  }
#pragma GCC unroll 8
  for (int at = 0; at < kSums; ++at) {
    dots[at] = _mm256_add_epi32(dots[at], _mm256_madd_epi16(pairs[at], _mm256_set1_epi16(1)));
  }
}

// kCount words are taken at once. With kWhole, they are a whole group.
template <Kind kKind, int64_t kCount, bool kWhole>
MUSTER_AVX2 void MultiplyStrip(const Tile& tile) {
  const float* const panel = tile.panel;
  const int64_t group_words = kWhole ? kCount : tile.group_words;
  const uint8_t* const* upcoming = tile.upcoming;
  const uint8_t* const* const last = upcoming + kWords - 2;
  for (int64_t column = 0; column < kStrip; column += kColumns) {
    const StripRow* strip = tile.strip + column;
    float* sums = tile.sums + column * kLanes;
    for (int64_t group = 0, groups = tile.groups; group < groups; ++group) {
      __m256i dots[kSums] = {};
      for (int64_t word = 0; word < group_words; word += kCount) {
        Prefetch(upcoming[0], 0);
        Prefetch(upcoming[1], 0);
        upcoming = std::min(upcoming + 2, last);
        AddWords<kCount>(panel, strip, group * group_words + word, dots);
      }
#pragma GCC unroll 8
      for (int at = 0; at < kSums; ++at) {
        const GroupFactors& factors = strip[at / 2].factors;
        const float* lanes = panel + group * kLanes + at % 2 * 8;
        // The zero point's share, which is exact in integers.
        const __m256i share =
            _mm256_madd_epi16(avx2::Load32Bytes(lanes + kTotalsAt * kLanes),
                              _mm256_set1_epi32(static_cast<int>(factors.zero_points[group])));
        __m256 scale = _mm256_set1_ps(factors.scales[group]);
        if constexpr (kKind == Kind::kScaledBytes) {
          scale = _mm256_mul_ps(scale, _mm256_load_ps(lanes + kScalesAt * kLanes));
        }
        const __m256 dot = _mm256_cvtepi32_ps(_mm256_add_epi32(dots[at], share));
        _mm256_store_ps(sums + 8 * at, _mm256_fmadd_ps(dot, scale, _mm256_load_ps(sums + 8 * at)));
      }
    }
  }
}

template <Kind kKind>
void AddOfKind(const Tile& tile) {
  if (tile.group_words == 4) return MultiplyStrip<kKind, 4, true>(tile);
  tile.group_words == 8 ? MultiplyStrip<kKind, 8, true>(tile)
                        : MultiplyStrip<kKind, 8, false>(tile);
}

void Add(const Tile& tile) {
  tile.kind == Kind::kBytes ? AddOfKind<Kind::kBytes>(tile) : AddOfKind<Kind::kScaledBytes>(tile);
}

}  // namespace

const Kernel kAvx2Kernel = {kLanes, Add};

}  // namespace muster::kernels::cpu::words
