// Tiles by f32 FMA, for the blocked matmul of the AVX2 path.

#include <algorithm>

#include "kernels/cpu/avx2/tiles.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

using avx2::kPanel;
using avx2::kPanelFloats;
using avx2::kStrip;
using avx2::Tiles;

// Each quarter of a vector holds so many columns of one row. So one panel times a strip is 24
// vectors of sums, which take only ten loads, however few rows A has.
constexpr int64_t kColumns = 4;
constexpr int kVectors = kPanel / 4;
// A tall A comes from L2, and is prefetched by so many floats.
constexpr int64_t kAhead = 256;

// Vector v has rows v, v + 4, v + 8 and v + 12, so adding within quarters puts the rows in order.
MUSTER_AVX512 inline __m512 SumQuarters(const __m512 (&parts)[kVectors]) {
  const __m512 low =
      _mm512_unpacklo_ps(parts[0], parts[1]) + _mm512_unpackhi_ps(parts[0], parts[1]);
  const __m512 high =
      _mm512_unpacklo_ps(parts[2], parts[3]) + _mm512_unpackhi_ps(parts[2], parts[3]);
  return _mm512_shuffle_ps(low, high, 0x44) + _mm512_shuffle_ps(low, high, 0xee);
}

MUSTER_AVX512 inline void MultiplyTile(const float* panel, const float* strip, int64_t depth,
                                       float* sums) {
  __m512 tile[kStrip][kVectors];
#pragma GCC unroll 6
  for (int j = 0; j < kStrip; ++j) {
    for (__m512& sum : tile[j]) sum = _mm512_setzero_ps();
    __builtin_prefetch(sums + j * kPanel);
  }
#pragma GCC unroll 2
  for (const float* end = strip + depth; strip < end; strip += kColumns) {
    __m512 a[kVectors];
#pragma GCC unroll 4
    for (__m512& vector : a) {
      vector = _mm512_load_ps(panel);
      __builtin_prefetch(panel + kAhead);
      panel += 16;
    }
#pragma GCC unroll 6
    for (int j = 0; j < kStrip; ++j) {
      const __m512 weights = _mm512_broadcast_f32x4(_mm_load_ps(strip + j * kDepthBlock));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) tile[j][v] = _mm512_fmadd_ps(a[v], weights, tile[j][v]);
    }
  }
#pragma GCC unroll 6
  for (int j = 0; j < kStrip; ++j) {
    _mm512_store_ps(sums + j * kPanel, _mm512_load_ps(sums + j * kPanel) + SumQuarters(tile[j]));
  }
}

class FloatTiles : public Tiles {
 public:
  explicit FloatTiles(int64_t panels) : packed_(panels * kPanelFloats + kAhead) {}

  bool PackPanel(int64_t index, const float* rows, int64_t depth) override {
    float* out = Panel(index);
    for (int64_t col = 0; col < depth; col += kColumns) {
      for (int64_t i = 0; i < kPanel; ++i, out += kColumns) {
        std::copy_n(rows + (i % 4 * 4 + i / 4) * kDepthBlock + col, kColumns, out);
      }
    }
    return true;
  }

  MUSTER_AVX512 bool MultiplyStrip(const float* strip, int64_t depth,
                                   const Target& target) const override {
    for (int64_t i = 0; i < target.panels; ++i) {
      MultiplyTile(Panel(target.first_panel + i), strip, depth, target.sums + i * target.stride);
    }
    return true;
  }

 private:
  float* Panel(int64_t index) const { return packed_.data() + index * kPanelFloats; }

  Scratch packed_;
};

}  // namespace

void MultiplyFloats(const Gemm& gemm, const Threads& threads) {
  const auto make = [](int64_t panels) -> std::unique_ptr<Tiles> {
    return std::make_unique<FloatTiles>(panels);
  };
  avx2::MultiplyBy(make, gemm, threads);
}

}  // namespace muster::kernels::cpu::avx512
