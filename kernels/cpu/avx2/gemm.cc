// The blocked matmul behind fp8 and int4.
//
// Vectors run down the rows of A, and elements of B are broadcast. So only A, the small operand in
// inference, is transposed; B is decoded in its own order, a strip at a time, straight into L1.

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kernels/cpu/avx2/tiles.h"
#include "kernels/cpu/avx2/vectors.h"
#include "kernels/cpu/block_scaled_routines.h"

namespace muster::kernels::cpu::avx2 {
namespace {

// This many rows of A, kDepthBlock deep, are 256 KiB, and stay in L2 while strips pass over them.
constexpr int64_t kRowBlock = 256;

// Loads one depth block of `count` rows, of which only those before `end` exist, padded with zeros.
void LoadRows(const Gemm::Load& load, int64_t first, int64_t count, int64_t end, int64_t block,
              int64_t depth, float* out) {
  for (int64_t row = first; row < first + count; ++row, out += kDepthBlock) {
    if (row < end) load(row, block * kDepthBlock, depth, out);
    std::fill(out + (row < end ? depth : 0), out + kDepthBlock, 0.0F);
  }
}

// Up to kRowBlock rows of the product.
class RowBlock {
 public:
  RowBlock(const Gemm& gemm, int64_t first_row, MakeTiles make_tiles)
      : gemm_(gemm),
        first_row_(first_row),
        rows_(std::min(kRowBlock, gemm.m - first_row)),
        panels_(CeilDiv(rows_, kPanel)),
        depth_blocks_(CeilDiv(gemm.k, kDepthBlock)),
        block_bytes_(kDepthBlock * gemm.b_bytes.cols / gemm.k),
        tiles_(make_tiles(depth_blocks_ * panels_)) {}

  // Returns false, with only part of the product stored, if the tiles refuse a value.
  bool Compute(const Threads& threads) {
    threads.For({depth_blocks_ * panels_, kPanelFloats}, [this](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) PackPanel(index);
    });
    // Every range of columns reads all of A. A tall A comes from L3, so its ranges are wide; with
    // a short one, narrow ranges read B more nearly in order.
    const int64_t most = kStrip * 6 * panels_;
    threads.For({gemm_.n, rows_ * gemm_.k, kStrip, most}, [this](int64_t begin, int64_t end) {
      if (!refused_) ComputeColumns(begin, end);
    });
    return !refused_;
  }

 private:
  int64_t Depth(int64_t block) const {
    return std::min(kDepthBlock, gemm_.k - block * kDepthBlock);
  }

  // Panels are numbered in the order of their use: those of the first depth block, then the next's.
  void PackPanel(int64_t index) {
    const int64_t block = index / panels_;
    alignas(kCacheLine) float rows[kPanelFloats];
    LoadRows(gemm_.load_a, first_row_ + index % panels_ * kPanel, kPanel, gemm_.m, block,
             Depth(block), rows);
    if (!tiles_->PackPanel(index, rows, Depth(block))) refused_ = true;
  }

  // Pieces of B are too short and far apart for the hardware's prefetcher.
  void PrefetchStrip(int64_t col, int64_t block) const {
    const Matrix<const uint8_t>& bytes = gemm_.b_bytes;
    const int64_t end = std::min((block + 1) * block_bytes_, bytes.cols);
    for (int64_t row = col; row < std::min(col + kStrip, bytes.rows); ++row) {
      for (int64_t at = block * block_bytes_; at < end; at += kCacheLine) {
        // GCC deletes a loop that holds nothing but __builtin_prefetch.
        asm volatile("prefetcht1 %0" : : "m"(bytes(row, at)));
      }
    }
  }

  void ComputeColumns(int64_t begin, int64_t end) {
    // For each panel, kPanel sums for each column, with room for whole strips and transposes.
    constexpr int64_t kStep = std::lcm(kStrip, 8);
    const int64_t width = CeilDiv(end - begin, kStep) * kStep;
    const Scratch sums(panels_ * width * kPanel);
    std::fill_n(sums.data(), panels_ * width * kPanel, 0.0F);
    alignas(kCacheLine) float strip[kStrip * kDepthBlock];
    for (int64_t block = 0; block < depth_blocks_; ++block) {
      for (int64_t col = begin; col < end; col += kStrip) {
        LoadRows(gemm_.load_b, col, kStrip, end, block, Depth(block), strip);
        const bool wraps = col + kStrip >= end;
        PrefetchStrip(wraps ? begin : col + kStrip, wraps ? block + 1 : block);
        const Tiles::Target target = {block * panels_, panels_,
                                      sums.data() + (col - begin) * kPanel, width * kPanel};
        if (!tiles_->MultiplyStrip(strip, Depth(block), target)) {
          refused_ = true;
          return;
        }
      }
    }

    const Scratch rows(kPanel * width);
    for (int64_t top = 0; top < rows_; top += kPanel) {
      Transpose({sums.data() + top * width, width, kPanel}, rows.data(), width);
      for (int64_t i = 0; i < std::min(kPanel, rows_ - top); ++i) {
        gemm_.store(first_row_ + top + i, begin, end - begin, rows.data() + i * width);
      }
    }
  }

  const Gemm& gemm_;
  const int64_t first_row_;
  const int64_t rows_;
  const int64_t panels_;
  const int64_t depth_blocks_;
  const int64_t block_bytes_;  // Of one row of B in one depth block.
  const std::unique_ptr<Tiles> tiles_;
  std::atomic<bool> refused_ = false;
};

}  // namespace

void MultiplyBy(MakeTiles make_tiles, const Gemm& gemm, const Threads& threads) {
  for (int64_t row = 0; row < gemm.m; row += kRowBlock) {
    RowBlock(gemm, row, make_tiles).Compute(threads);
  }
}

void Multiply(const Gemm& gemm, const Threads& threads) {
  bool integers = SuitsIntegerTiles(gemm);
  for (int64_t row = 0; row < gemm.m; row += kRowBlock) {
    integers = integers && RowBlock(gemm, row, MakeIntegerTiles).Compute(threads);
    if (!integers) RowBlock(gemm, row, MakeFloatTiles).Compute(threads);
  }
}

void Fp8Matmul(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
               const Threads& threads) {
  if (a.codes.rows <= kFewRows) return MultiplyAsBlocks(a, b, BlockMatmul, store, threads);
  Multiply(Fp8Gemm(a, b, DecodeFp8, store), threads);
}

}  // namespace muster::kernels::cpu::avx2
