#include "kernels/cpu/avx2/block_scaled_dots.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::avx2 {
namespace {

void DecodeScales(const BlockOperand& matrix, int64_t block_row, float* out) {
  const uint8_t* bytes = matrix.scales.Row(block_row);
  if (matrix.format.scale == ScaleFormat::kF32) {
    std::memcpy(out, bytes, matrix.scales.cols);
  } else {
    DecodeFp8(AsFp8(matrix.format.scale), bytes, matrix.scales.cols, out);
  }
}

MUSTER_AVX2 void MultiplyScales(Matrix<const float> a, const float* b, float* out) {
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t col = 0; col < a.cols; col += 8, out += 8) {
      _mm256_storeu_ps(out, _mm256_mul_ps(_mm256_loadu_ps(&a(row, col)), _mm256_loadu_ps(b + col)));
    }
  }
}

}  // namespace

void MultiplyByDots(const BlockProduct& product, MakeDots make_dots, const StoreSums& store,
                    const Threads& threads) {
  const BlockOperand& b = product.b;
  const int64_t m = product.rows;
  const int64_t width = RoundUp(b.format.ScaleCols(b.cols), Dots::kScaleStep) + 8;
  std::vector<float> a_scales(m * width);
  for (int64_t row = 0; row < m; ++row) {
    DecodeScales(product.a, (product.first_row + row) / product.a.format.block_rows,
                 &a_scales[row * width]);
  }
  const std::unique_ptr<Dots> dots = make_dots(product);

  constexpr int64_t kRun = 64;  // Columns that are stored at once.
  threads.For({b.rows(), m * b.cols}, [&](int64_t begin, int64_t end) {
    std::vector<float> b_scales(width);
    std::vector<float> scales(m * width);
    for (int64_t first = begin; first < end; first += kRun) {
      const int64_t count = std::min(kRun, end - first);
      float sums[kFewRows][kRun];
      for (int64_t col = first; col < first + count; ++col) {
        if (col == begin || col % b.format.block_rows == 0) {
          for (int64_t at = 0; at < b.scales.cols; at += kCacheLine) {
            Prefetch(&b.scales(col / b.format.block_rows, at), 4 * b.scales.stride);
          }
          DecodeScales(b, col / b.format.block_rows, b_scales.data());
          MultiplyScales({a_scales.data(), m, width}, b_scales.data(), scales.data());
        }
        float column[kFewRows];
        dots->Multiply(b.codes.Row(col), {scales.data(), m, width}, column);
        for (int64_t row = 0; row < m; ++row) sums[row][col - first] = column[row];
      }
      for (int64_t row = 0; row < m; ++row) store(row, first, count, sums[row]);
    }
  });
}

}  // namespace muster::kernels::cpu::avx2
