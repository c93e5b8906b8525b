// Tiles of words by VNNI, or by dot products of bf16.

#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::words {
namespace {

// Adds a panel of kVectors times kStrip / kVectors rows of B, scaling once for each group.
template <Kind kKind, int kVectors>
MUSTER_AVX512 inline void MultiplyTile(const float* panel, const StripRow* strip, const Tile& tile,
                                       float* sums) {
  constexpr bool kBytes = kKind != Kind::kBf16;
  constexpr int kColumns = kStrip / kVectors;
  const uint8_t* const* upcoming = tile.upcoming;
  for (int64_t group = 0, word = 0; group < tile.groups; ++group) {
    __m512i dots[kStrip];
#pragma GCC unroll 24
    for (int i = 0; i < kStrip; ++i) {
      // The zero point's share, which is exact in integers.
      const float* totals = panel + ((kTotalsAt + group) * kVectors + i % kVectors) * kLanes;
      dots[i] = kBytes ? _mm512_madd_epi16(
                             _mm512_load_si512(totals),
                             _mm512_set1_epi32(strip[i / kVectors].factors.zero_points[group]))
                       : _mm512_setzero_si512();
    }
    const int64_t end = word + tile.group_words;
    do {
      Prefetch(upcoming[word], 0);
      __m512i a[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        a[v] = _mm512_load_si512(panel + (word * kVectors + v) * kLanes);
      }
#pragma GCC unroll 24
      for (int j = 0; j < kColumns; ++j) {
        const __m512i b = _mm512_set1_epi32(strip[j].words[word]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          // From intrinsics, GCC copies each sum to another register and back.
          if constexpr (kBytes) {
            asm("vpdpbusd %2, %1, %0" : "+v"(dots[j * kVectors + v]) : "v"(b), "v"(a[v]));
          } else {
            asm("vdpbf16ps %2, %1, %0" : "+v"(dots[j * kVectors + v]) : "v"(b), "v"(a[v]));
          }
        }
      }
    } while (++word < end);
    asm volatile("" : : : "memory");  // Or GCC keeps a copy of `sums` on the stack.
#pragma GCC unroll 24
    for (int i = 0; i < kStrip; ++i) {
      const __m512 dot = kBytes ? _mm512_cvtepi32_ps(dots[i]) : _mm512_castsi512_ps(dots[i]);
      __m512 scale = _mm512_set1_ps(strip[i / kVectors].factors.scales[group]);
      if constexpr (kKind == Kind::kScaledBytes) {
        const float* own = panel + ((kScalesAt + group) * kVectors + i % kVectors) * kLanes;
        scale = _mm512_mul_ps(scale, _mm512_load_ps(own));
      }
      _mm512_store_ps(sums + i * kLanes,
                      _mm512_fmadd_ps(dot, scale, _mm512_load_ps(sums + i * kLanes)));
    }
  }
}

template <Kind kKind, int kVectors>
MUSTER_AVX512 void MultiplyStrip(const Tile& tile) {
  for (int64_t part = 0; part < kVectors; ++part) {
    MultiplyTile<kKind, kVectors>(tile.panel, tile.strip + part * (kStrip / kVectors), tile,
                                  tile.sums + part * kStrip * kLanes);
  }
}

template <Kind kKind>
constexpr std::array kForEachHeight = {MultiplyStrip<kKind, 1>, MultiplyStrip<kKind, 2>,
                                       MultiplyStrip<kKind, 3>, MultiplyStrip<kKind, 4>};

void Add(const Tile& tile) {
  static constexpr std::array kKernels = {kForEachHeight<Kind::kBf16>, kForEachHeight<Kind::kBytes>,
                                          kForEachHeight<Kind::kScaledBytes>};
  kKernels[static_cast<size_t>(tile.kind)][tile.rows / kLanes - 1](tile);
}

}  // namespace

const Kernel kAvx512Kernel = {4 * kLanes, Add};

}  // namespace muster::kernels::cpu::words
