// The block-scaled matmul. With more than a few rows it is the f32 one, over scaled elements,
// unless those are small enough for bytes.

#include <algorithm>
#include <limits>

#include "kernels/cpu/avx2/block_scaled_decoder.h"
#include "kernels/cpu/avx2/block_scaled_dots.h"
#include "kernels/cpu/avx2/word_gemm.h"

namespace muster::kernels::cpu::avx2 {
namespace {

template <typename D>
MUSTER_AVX2 inline void DecodeStep(const uint8_t* codes, const float (&scales)[2], float* values) {
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half) {
    __m256 eights[2];
    D::Decode(codes, half, eights[0], eights[1]);
    for (int i = 0; i < 2; ++i) {
      // The factor times a great scale would overflow.
      const __m256 elements = _mm256_mul_ps(eights[i], _mm256_set1_ps(D::kFactor));
      _mm256_storeu_ps(values + half * kNarrowestBlock + 8 * i,
                       _mm256_mul_ps(elements, _mm256_set1_ps(scales[half])));
    }
  }
  for (auto nans = static_cast<uint32_t>(_mm256_movemask_epi8(D::HiddenNans(codes))); nans != 0;
       nans &= nans - 1) {
    values[std::countr_zero(nans)] = std::numeric_limits<float>::quiet_NaN();
  }
}

template <typename D>
MUSTER_AVX2 void Decode(const BlockOperand& matrix, int64_t row, int64_t first, int64_t count,
                        float* values) {
  const ScalesOfRow scales(matrix, row);
  const uint8_t* codes = &matrix.codes(row, first / D::kStep * D::kStepBytes);
  const int64_t end = first + count;
  int64_t col = first;
  for (; col + D::kStep <= end; col += D::kStep, codes += D::kStepBytes, values += D::kStep) {
    DecodeStep<D>(codes, {scales.At(col), scales.At(col + kNarrowestBlock)}, values);
  }
  if (col == end) return;
  float last[D::kStep];
  DecodeStep<D>(D::Padded(codes, end - col).data(), {scales.At(col), scales.At(end - 1)}, last);
  std::copy_n(last, end - col, values);
}

}  // namespace

DecodeBlocks DecoderOf(const BlockOperand& matrix) {
  return ForFormat(matrix.format.element, []<typename D>(D) -> DecodeBlocks { return Decode<D>; });
}

void BlockMatmul(const BlockProduct& product, const StoreSums& store, const Threads& threads) {
  if (product.rows > kFewRows && words::SuitsBytes(product)) {
    return words::MultiplyInBytes(product, words::kAvx2Kernel, store, threads);
  }
  if (product.rows > kFewRows) {
    return Multiply(BlockGemm(product, DecoderOf(product.a), DecoderOf(product.b), store), threads);
  }
  MultiplyByDots(product, SuitsByteDots(product) ? MakeByteDots : MakeFloatDots, store, threads);
}

}  // namespace muster::kernels::cpu::avx2
