// The block-scaled matmul, which without dot products of bf16 is also the plain fp8 one. It has
// decoders of its own for fp8 elements, and takes those of the AVX2 path for the others.

#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/block_scaled_dots.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

constexpr int64_t kStep = 64;  // Codes in a vector.

MUSTER_AVX512 void Decode(const BlockOperand& matrix, int64_t row, int64_t first, int64_t count,
                          float* values) {
  const Fp8Decoder decoder(*Fp8Of(matrix), FloatType::kBf16);
  const ScalesOfRow scales(matrix, row);
  const uint8_t* in = &matrix.codes(row, first);
  // Puts the codes where the decoder's unpacking, and ours, will bring them into order.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const __m512i zero = _mm512_setzero_si512();
  for (int64_t done = 0; done < count; done += kStep) {
    const __m512i codes = _mm512_maskz_loadu_epi8(FirstBytes(count - done), in + done);
    __m512i halves[2];
    decoder.Decode(_mm512_permutexvar_epi32(order, codes), halves);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int64_t col = done + 16 * i;
      if (col >= count) break;
      const __m512i bits = i % 2 == 0 ? _mm512_unpacklo_epi16(zero, halves[i / 2])
                                      : _mm512_unpackhi_epi16(zero, halves[i / 2]);
      // Whole vectors are stored, since rows of values are kDepthBlock long.
      _mm512_storeu_ps(values + col, _mm512_mul_ps(_mm512_castsi512_ps(bits),
                                                   _mm512_set1_ps(scales.At(first + col))));
    }
  }
}

DecodeBlocks DecoderOf(const BlockOperand& matrix) {
  return Fp8Of(matrix) ? Decode : avx2::DecoderOf(matrix);
}

}  // namespace

void BlockMatmul(const BlockProduct& product, const StoreSums& store, const Threads& threads) {
  if (product.rows <= kFewRows) {
    const avx2::MakeDots make_dots = DotsFor(product);
    return make_dots == nullptr ? avx2::BlockMatmul(product, store, threads)
                                : avx2::MultiplyByDots(product, make_dots, store, threads);
  }
  if (words::SuitsBytes(product)) {
    return words::MultiplyInBytes(product, words::kAvx512Kernel, store, threads);
  }
  MultiplyFloats(BlockGemm(product, DecoderOf(product.a), DecoderOf(product.b), store), threads);
}

void Fp8Matmul(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
               const Threads& threads) {
  HasBf16() ? Fp8MatmulInBf16(a, b, store, threads)
            : MultiplyAsBlocks(a, b, BlockMatmul, store, threads);
}

}  // namespace muster::kernels::cpu::avx512
