#include "kernels/cpu/avx512/tiles.h"

#include <algorithm>

#include "kernels/cpu/avx512/vectors.h"
// After that, which includes the intrinsics in its own way.
#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

constexpr int64_t kLanes = 16;
constexpr int64_t kPanelRows = 4 * kLanes;
// One depth block of this many rows of A stays in L2 while strips pass over it, as do their sums.
constexpr int64_t kRowBlock = 256;
// A panel has a row for each word of its block, and then one for each group's sum of bytes.
constexpr int64_t kPanelDepth = kWords + kMostGroups;

// The most that one block of one row of B can touch.
constexpr int64_t kLinesInPiece = 5;
static_assert(kLinesInPiece * kStrip <= kWords);

struct Tile {
  const float* panel;
  const StripRow* strip;
  // An address to prefetch with each word. All at once they would only stall, and a strip reads too
  // many rows for the hardware to follow.
  const uint8_t* const* upcoming;
  int64_t groups;
  int64_t group_words;
  float* sums;  // For each row of the strip, a sum for each row of the panel.
};

// Adds a panel of kVectors times kStrip / kVectors rows of B, scaling once for each group.
template <bool kBytes, int kVectors>
MUSTER_AVX512 inline void MultiplyTile(const float* panel, const StripRow* strip, const Tile& tile,
                                       float* sums) {
  constexpr int kColumns = kStrip / kVectors;
  const uint8_t* const* upcoming = tile.upcoming;
  for (int64_t group = 0, word = 0; group < tile.groups; ++group) {
    __m512i dots[kStrip];
#pragma GCC unroll 24
    for (int i = 0; i < kStrip; ++i) {
      // The zero point's share, which is exact in integers.
      const float* totals = panel + ((kWords + group) * kVectors + i % kVectors) * kLanes;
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
      const __m512 scale = _mm512_set1_ps(strip[i / kVectors].factors.scales[group]);
      _mm512_store_ps(sums + i * kLanes,
                      _mm512_fmadd_ps(dot, scale, _mm512_load_ps(sums + i * kLanes)));
    }
  }
}

template <bool kBytes, int kVectors>
MUSTER_AVX512 void MultiplyStrip(const Tile& tile) {
  for (int64_t part = 0; part < kVectors; ++part) {
    MultiplyTile<kBytes, kVectors>(tile.panel, tile.strip + part * (kStrip / kVectors), tile,
                                   tile.sums + part * kStrip * kLanes);
  }
}

template <bool kBytes>
constexpr std::array kStripKernels = {MultiplyStrip<kBytes, 1>, MultiplyStrip<kBytes, 2>,
                                      MultiplyStrip<kBytes, 3>, MultiplyStrip<kBytes, 4>};

// For 16 rows of a panel. A group's sum fits the low half of its word.
MUSTER_AVX512 void SumBytes(float* panel, int64_t stride, int64_t group_words) {
  for (int64_t group = 0; group < kWords / group_words; ++group) {
    __m512i totals = _mm512_setzero_si512();
    for (int64_t word = group * group_words; word < (group + 1) * group_words; ++word) {
      totals = _mm512_dpbusd_epi32(totals, _mm512_set1_epi8(1),
                                   _mm512_load_si512(panel + word * stride));
    }
    _mm512_store_si512(panel + (kWords + group) * stride, totals);
  }
}

// Up to kRowBlock rows of the product.
class RowBlock {
 public:
  RowBlock(const Operands& operands, int64_t first_row)
      : operands_(operands),
        first_row_(first_row),
        rows_(std::min(kRowBlock, operands.shape.m - first_row)),
        height_(RoundUp(rows_, kLanes)),
        per_word_(operands.bytes ? 4 : 2),
        blocks_(CeilDiv(operands.shape.k, kWords * per_word_)),
        packed_(blocks_ * height_ * kPanelDepth) {}

  void Compute(const StoreSums& store, const Threads& threads) {
    threads.For({height_ / kLanes * blocks_, kLanes * kWords * per_word_},
                [this](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i) Pack(i % blocks_, i / blocks_ * kLanes);
                });
    // Every range of columns reads all of A. A tall A comes from L3, so its ranges are wide; with
    // a short one, narrow ranges read B in order.
    const int64_t most = kStrip * std::max<int64_t>(height_ / 32, 2);
    threads.For({operands_.shape.n, rows_ * operands_.shape.k, kStrip, most},
                [&](int64_t begin, int64_t end) { ComputeColumns(begin, end, store); });
  }

 private:
  // Of the panel that starts at row `top`.
  int64_t PanelHeight(int64_t top) const { return std::min(kPanelRows, height_ - top); }
  float* Panel(int64_t block, int64_t top) const {
    return packed_.data() + (block * height_ + top) * kPanelDepth;
  }

  void Pack(int64_t block, int64_t row) {
    alignas(kCacheLine) uint32_t words[kLanes][kWords] = {};
    for (int64_t i = 0; i < std::min(kLanes, rows_ - row); ++i) {
      operands_.LoadA(first_row_ + row + i, block * kWords * per_word_, words[i]);
    }
    const int64_t top = row - row % kPanelRows;
    float* to = Panel(block, top) + row % kPanelRows;
    avx2::Transpose({reinterpret_cast<const float*>(words), kLanes, kWords}, to, PanelHeight(top));
    if (operands_.bytes) SumBytes(to, PanelHeight(top), operands_.group_words);
  }

  // The lines of one block of a strip.
  void ListLines(int64_t col, int64_t block, const uint8_t* (&lines)[kWords]) const {
    const Matrix<const uint8_t>& bytes = operands_.b_bytes;
    const int64_t per_block = kWords * per_word_ * bytes.cols / operands_.shape.k;
    const int64_t first = std::min(block, blocks_ - 1) * per_block;
    for (int64_t j = 0; j < kStrip; ++j) {
      const uint8_t* row = bytes.Row(std::min(col + j, bytes.rows - 1));
      for (int64_t line = 0; line < kLinesInPiece; ++line) {
        lines[line * kStrip + j] =
            row + std::min({first + line * kCacheLine, first + per_block - 1, bytes.cols - 1});
      }
    }
  }

  void ComputeColumns(int64_t begin, int64_t end, const StoreSums& store) const {
    // For each panel, for each column, a sum for each of the panel's rows.
    const int64_t width = RoundUp(end - begin, kStrip);
    const Scratch sums((height_ + kLanes) * width);
    std::fill_n(sums.data(), height_ * width, 0.0F);
    const auto& kernels = operands_.bytes ? kStripKernels<true> : kStripKernels<false>;
    StripRow strip[kStrip];
    const uint8_t* upcoming[kWords];
    std::ranges::fill(upcoming, operands_.b_bytes.data);
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t first = block * kWords * per_word_;
      const int64_t words = std::min(kWords, CeilDiv(operands_.shape.k - first, per_word_));
      const int64_t groups = CeilDiv(words, operands_.group_words);
      for (int64_t col = begin; col < end; col += kStrip) {
        const int64_t count = std::min(kStrip, end - col);
        operands_.LoadB(col, count, first, strip);
        const bool wraps = col + kStrip >= end;
        ListLines(wraps ? begin : col + kStrip, wraps ? block + 1 : block, upcoming);
        std::fill(strip + count, strip + kStrip, StripRow{});
        for (int64_t top = 0; top < height_; top += kPanelRows) {
          kernels[PanelHeight(top) / kLanes - 1](
              {Panel(block, top), strip, upcoming, groups, operands_.group_words,
               sums.data() + top * width + (col - begin) * PanelHeight(top)});
        }
      }
    }

    float* rows = sums.data() + height_ * width;
    for (int64_t row = 0; row < rows_; row += kLanes) {
      const int64_t top = row - row % kPanelRows;
      avx2::Transpose(
          {sums.data() + top * width + row % kPanelRows, width, kLanes, PanelHeight(top)}, rows,
          width);
      for (int64_t i = 0; i < std::min(kLanes, rows_ - row); ++i) {
        store(first_row_ + row + i, begin, end - begin, rows + i * width);
      }
    }
  }

  const Operands& operands_;
  const int64_t first_row_;
  const int64_t rows_;
  const int64_t height_;
  const int64_t per_word_;
  const int64_t blocks_;
  const Scratch packed_;
};

}  // namespace

void MultiplyTiles(const Operands& operands, const StoreSums& store, const Threads& threads) {
  for (int64_t row = 0; row < operands.shape.m; row += kRowBlock) {
    RowBlock(operands, row).Compute(store, threads);
  }
}

}  // namespace muster::kernels::cpu::avx512
