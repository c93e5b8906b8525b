#include "kernels/cpu/avx2/word_gemm.h"

#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::words {
namespace {

// One depth block of this many rows of A stays in L2 while strips pass over it, as do their sums.
constexpr int64_t kRowBlock = 256;
constexpr int64_t kPanelDepth = sizeof(PanelRow) / sizeof(float);

// The most that one block of one row of B can touch.
constexpr int64_t kLinesInPiece = 5;
static_assert(kLinesInPiece * kStrip <= kWords);

// Up to kRowBlock rows of the product.
class RowBlock {
 public:
  RowBlock(const Operands& operands, Kernel kernel, int64_t first_row)
      : operands_(operands),
        kernel_(kernel),
        first_row_(first_row),
        rows_(std::min(kRowBlock, operands.shape.m - first_row)),
        height_(RoundUp(rows_, kLanes)),
        depth_(operands.block_depth()),
        blocks_(CeilDiv(operands.shape.k, depth_)),
        packed_(blocks_ * height_ * kPanelDepth) {}

  void Compute(const StoreSums& store, const Threads& threads) {
    threads.For({height_ / kLanes * blocks_, kLanes * depth_}, [this](int64_t begin, int64_t end) {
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
  int64_t PanelHeight(int64_t top) const { return std::min(kernel_.panel_rows, height_ - top); }
  float* Panel(int64_t block, int64_t top) const {
    return packed_.data() + (block * height_ + top) * kPanelDepth;
  }

  void Pack(int64_t block, int64_t row) {
    PanelRow rows[kLanes] = {};
    for (int64_t i = 0; i < std::min(kLanes, rows_ - row); ++i) {
      operands_.LoadA(first_row_ + row + i, block * depth_, rows[i]);
    }
    const int64_t top = row - row % kernel_.panel_rows;
    float* to = Panel(block, top) + row % kernel_.panel_rows;
    avx2::Transpose({reinterpret_cast<const float*>(rows), kLanes, kPanelDepth}, to,
                    PanelHeight(top));
  }

  // The lines of one block of a strip.
  void ListLines(int64_t col, int64_t block, const uint8_t* (&lines)[kWords]) const {
    const Matrix<const uint8_t>& bytes = operands_.b_bytes;
    const int64_t per_block = depth_ * bytes.cols / operands_.shape.k;
    const int64_t first = std::min(block, blocks_ - 1) * per_block;
    const uint8_t* row = bytes.Row(std::min(col, bytes.rows - 1));
    const int64_t stride = col + kStrip <= bytes.rows ? bytes.stride : 0;
    for (int64_t line = 0; line < kLinesInPiece; ++line) {
      const int64_t at =
          std::min({first + line * kCacheLine, first + per_block - 1, bytes.cols - 1});
      for (int64_t j = 0; j < kStrip; ++j) lines[line * kStrip + j] = row + j * stride + at;
    }
  }

  void ComputeColumns(int64_t begin, int64_t end, const StoreSums& store) const {
    // For each panel, for each column, a sum for each of the panel's rows.
    const int64_t width = RoundUp(end - begin, kStrip);
    const Scratch sums((height_ + kLanes) * width);
    std::fill_n(sums.data(), height_ * width, 0.0F);
    StripRow strip[kStrip];
    const uint8_t* upcoming[kWords];
    std::ranges::fill(upcoming, operands_.b_bytes.data);
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t first = block * depth_;
      const int64_t groups =
          CeilDiv(operands_.Depth(first), operands_.group_words * operands_.per_word());
      for (int64_t col = begin; col < end; col += kStrip) {
        const int64_t count = std::min(kStrip, end - col);
        operands_.LoadB(col, count, first, strip);
        const bool wraps = col + kStrip >= end;
        ListLines(wraps ? begin : col + kStrip, wraps ? block + 1 : block, upcoming);
        std::fill(strip + count, strip + kStrip, StripRow{});
        for (int64_t top = 0; top < height_; top += kernel_.panel_rows) {
          kernel_.add({operands_.kind, Panel(block, top), PanelHeight(top), strip, upcoming, groups,
                       operands_.group_words,
                       sums.data() + top * width + (col - begin) * PanelHeight(top)});
        }
      }
    }

    float* rows = sums.data() + height_ * width;
    for (int64_t row = 0; row < rows_; row += kLanes) {
      const int64_t top = row - row % kernel_.panel_rows;
      avx2::Transpose(
          {sums.data() + top * width + row % kernel_.panel_rows, width, kLanes, PanelHeight(top)},
          rows, width);
      for (int64_t i = 0; i < std::min(kLanes, rows_ - row); ++i) {
        store(first_row_ + row + i, begin, end - begin, rows + i * width);
      }
    }
  }

  const Operands& operands_;
  const Kernel kernel_;
  const int64_t first_row_;
  const int64_t rows_;
  const int64_t height_;
  const int64_t depth_;
  const int64_t blocks_;
  const Scratch packed_;
};

}  // namespace

void Multiply(const Operands& operands, Kernel kernel, const StoreSums& store,
              const Threads& threads) {
  for (int64_t row = 0; row < operands.shape.m; row += kRowBlock) {
    RowBlock(operands, kernel, row).Compute(store, threads);
  }
}

}  // namespace muster::kernels::cpu::words
