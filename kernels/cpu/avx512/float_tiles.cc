// Tiles by f32 FMA, for the blocked matmul of the AVX2 path. A column of a panel is one vector.

#include <algorithm>

#include "kernels/cpu/avx512/vectors.h"
// After that, which includes the intrinsics in its own way.
#include "kernels/cpu/avx2/tiles.h"
#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

using avx2::kPanel;
using avx2::kPanelFloats;
using avx2::kStrip;
using avx2::Tiles;

// Four panels times a strip are 24 vectors of sums.
constexpr int64_t kMostPanels = 4;

// Panels and the strip are zero beyond `depth`, as far as a multiple of eight.
template <int kPanels>
MUSTER_AVX512 void MultiplyTile(const float* panels, const float* strip, int64_t depth, float* sums,
                                int64_t stride) {
  // One panel alone has too few sums in flight to hide the latency of an FMA.
  constexpr int kChains = kPanels == 1 ? 2 : 1;
  constexpr int kSums = kStrip * kPanels;
  __m512 tile[kChains][kSums] = {};
#pragma GCC unroll 24
  for (int at = 0; at < kSums; ++at) {
    __builtin_prefetch(sums + at % kPanels * stride + at / kPanels * kPanel);
  }
  for (int64_t first = 0; first < depth; first += 2) {
#pragma GCC unroll 2
    for (int step = 0; step < 2; ++step) {
      const int64_t i = first + step;
      __m512 a[kPanels];
#pragma GCC unroll 4
      for (int p = 0; p < kPanels; ++p) {
        a[p] = _mm512_load_ps(panels + p * kPanelFloats + i * kPanel);
        if (kPanels > 1) __builtin_prefetch(panels + p * kPanelFloats + (i + 8) * kPanel);
      }
#pragma GCC unroll 24
      for (int at = 0; at < kSums; ++at) {
        const __m512 weight = _mm512_set1_ps(strip[at / kPanels * kDepthBlock + i]);
        __m512& sum = tile[step % kChains][at];
        sum = _mm512_fmadd_ps(a[at % kPanels], weight, sum);
      }
    }
  }
#pragma GCC unroll 24
  for (int at = 0; at < kSums; ++at) {
    float* to = sums + at % kPanels * stride + at / kPanels * kPanel;
    const __m512 sum = kChains == 1 ? tile[0][at] : tile[0][at] + tile[kChains - 1][at];
    _mm512_store_ps(to, _mm512_add_ps(_mm512_load_ps(to), sum));
  }
}

class FloatTiles : public Tiles {
 public:
  explicit FloatTiles(int64_t panels) : packed_((panels + 1) * kPanelFloats) {}

  bool PackPanel(int64_t index, const float* rows, int64_t depth) override {
    avx2::Transpose({rows, kPanel, depth, kDepthBlock}, Panel(index), kPanel);
    return true;
  }

  bool MultiplyStrip(const float* strip, int64_t depth, const Target& target) const override {
    static constexpr std::array kKernels = {MultiplyTile<1>, MultiplyTile<2>, MultiplyTile<3>,
                                            MultiplyTile<4>};
    for (int64_t i = 0; i < target.panels; i += kMostPanels) {
      kKernels[std::min(kMostPanels, target.panels - i) - 1](Panel(target.first_panel + i), strip,
                                                             depth, target.sums + i * target.stride,
                                                             target.stride);
    }
    return true;
  }

 private:
  float* Panel(int64_t index) const { return packed_.data() + index * kPanelFloats; }

  Scratch packed_;  // With room for the prefetches beyond the last panel.
};

}  // namespace

void MultiplyFloats(const Gemm& gemm, const Threads& threads) {
  const auto make = [](int64_t panels) -> std::unique_ptr<Tiles> {
    return std::make_unique<FloatTiles>(panels);
  };
  avx2::MultiplyBy(make, gemm, threads);
}

}  // namespace muster::kernels::cpu::avx512
