// Transposes bytes in 64-bit words, on any CPU.

#include <algorithm>
#include <bit>

#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu {
namespace {

// Swaps ever smaller squares of eight rows of eight bytes.
void Transpose8x8(const uint8_t* in, int64_t in_stride, uint8_t* out, int64_t out_stride) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kMasks[] = {0x00000000ffffffff, 0x0000ffff0000ffff, 0x00ff00ff00ff00ff};
  uint64_t rows[8];
  for (int i = 0; i < 8; ++i) __builtin_memcpy(&rows[i], in + i * in_stride, 8);
#pragma GCC unroll 3
  for (int level = 0; level < 3; ++level) {
    const int step = 4 >> level;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if ((i & step) != 0) continue;
      const uint64_t swap = (rows[i] >> 8 * step ^ rows[i + step]) & kMasks[level];
      rows[i] ^= swap << 8 * step;
      rows[i + step] ^= swap;
    }
  }
  for (int i = 0; i < 8; ++i) __builtin_memcpy(out + i * out_stride, &rows[i], 8);
}

}  // namespace

// Each row of `out` is written at once, since rows a power of two
// apart evict each other from the cache.
void PortableTranspose(Matrix<const uint8_t> in, Matrix<uint8_t> out, bool /*stream*/) {
  for (int64_t col = 0; col < in.cols; col += 8) {
    uint8_t lines[8][kCacheLine];
    for (int64_t row = 0; row < in.rows; row += 8) {
      Transpose8x8(&in(row, col), in.stride, &lines[0][row], kCacheLine);
    }
    for (int64_t j = 0; j < std::min<int64_t>(8, in.cols - col); ++j) {
      if (in.rows == kCacheLine) {
        std::copy_n(lines[j], kCacheLine, out.Row(col + j));
      } else {
        std::copy_n(lines[j], in.rows, out.Row(col + j));
      }
    }
  }
}

}  // namespace muster::kernels::cpu
