#include "kernels/reference/codebook.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace muster::kernels::reference {
namespace {

float ScaleOfBlock(FloatsIn in, int64_t row, int64_t begin, int64_t end) {
  float scale = kLeastCodebookScale;
  for (int64_t col = begin; col < end; ++col) {
    if (!std::isfinite(in.Get(row, col))) return std::numeric_limits<float>::quiet_NaN();
    scale = std::max(scale, std::abs(in.Get(row, col)));
  }
  return scale;
}

}  // namespace

uint8_t CodeAt(const CodebookIn& matrix, int64_t row, int64_t col) {
  if (!matrix.packed()) return matrix.codes(row, col);
  const uint8_t pair = matrix.codes(row, col / 2);
  return col % 2 == 0 ? pair / 16 : pair % 16;
}

uint8_t NearestEntry(std::span<const float> codebook, double value) {
  size_t best = 0;
  for (size_t code = 1; code < codebook.size(); ++code) {
    if (std::abs(codebook[code] - value) <= std::abs(codebook[best] - value)) best = code;
  }
  return best;
}

void QuantizeCodebook(const QuantizeCodebookArgs& args) {
  const CodebookOut& out = args.out;
  for (int64_t row = 0; row < args.in.rows; ++row) {
    for (int64_t col = 0; col < args.in.cols; ++col) {
      float& scale = out.scales(row, col / out.block_size);
      if (col % out.block_size == 0) {
        scale = ScaleOfBlock(args.in, row, col, std::min(col + out.block_size, args.in.cols));
      }
      const uint8_t code = NearestEntry(out.codebook, args.in.Get(row, col) / scale);
      if (out.packed()) {
        uint8_t& pair = out.codes(row, col / 2);
        pair = col % 2 == 0 ? code * 16 : pair + code;
      } else {
        out.codes(row, col) = code;
      }
    }
  }
}

void DequantizeCodebook(const DequantizeCodebookArgs& args) {
  const CodebookIn& in = args.in;
  for (int64_t row = 0; row < args.out.rows; ++row) {
    for (int64_t col = 0; col < args.out.cols; ++col) {
      const float entry = in.codebook[CodeAt(in, row, col)];
      args.out.Set(row, col, entry * in.scales(row, col / in.block_size));
    }
  }
}

}  // namespace muster::kernels::reference
