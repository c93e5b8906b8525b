// The block-scaled matmul, which without dot products of bf16 is also the plain fp8 one. It has
// decoders of its own for fp8 elements, and takes those of the AVX2 path for the others.

#include <algorithm>

#include "kernels/cpu/avx2/block_scaled_dots.h"
#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

constexpr int64_t kStep = 64;  // Codes in a vector.

std::optional<Fp8Format> Fp8Of(const BlockOperand& matrix) {
  return Spec(matrix.format.element).fp8;
}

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

// In an order of its own, but each quarter of each vector comes from that quarter of the codes.
MUSTER_AVX512 inline void DecodeStep(const Fp8Decoder& decoder, const uint8_t* codes, int64_t count,
                                     __m512 (&values)[4]) {
  __m512i halves[2];
  decoder.Decode(_mm512_maskz_loadu_epi8(FirstBytes(count), codes), halves);
  for (int i = 0; i < 2; ++i) {
    values[2 * i] = _mm512_castsi512_ps(_mm512_slli_epi32(halves[i], 16));
    values[2 * i + 1] =
        _mm512_castsi512_ps(_mm512_and_si512(halves[i], _mm512_set1_epi32(-0x10000)));
  }
}

// With kNarrow, a step holds several blocks.
template <int kRows, bool kNarrow>
class Fp8Dots : public avx2::Dots {
 public:
  // The rows take turns, a step each.
  MUSTER_AVX512 explicit Fp8Dots(const BlockProduct& product)
      : format_(*Fp8Of(product.b)),
        k_(product.a.cols),
        shift_(Log2(product.a.format.block_cols)),
        a_(kRows * RoundUp(k_, kStep)) {
    const Fp8Decoder decoder(*Fp8Of(product.a), FloatType::kBf16);
    auto* out = reinterpret_cast<__m512(*)[4]>(a_.data());
    for (int64_t col = 0; col < k_; col += kStep) {
      for (int row = 0; row < kRows; ++row) {
        DecodeStep(decoder, &product.a.codes(product.first_row + row, col), k_ - col, *out++);
      }
    }
  }

  MUSTER_AVX512 void Multiply(const uint8_t* codes, Matrix<const float> scales,
                              float* sums) const override {
    const Fp8Decoder decoder(format_, FloatType::kBf16);
    const __m512i blocks = _mm512_srli_epi32(
        _mm512_setr_epi32(0, 0, 0, 0, 16, 16, 16, 16, 32, 32, 32, 32, 48, 48, 48, 48), shift_);
    const auto* a = reinterpret_cast<const __m512*>(a_.data());
    __m512 totals[kRows] = {};
    for (int64_t col = 0; col < k_; col += kStep) {
      Prefetch(codes + col, 4 * kAhead);
      __m512 values[4];
      DecodeStep(decoder, codes + col, k_ - col, values);
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row, a += 4) {
        __m512 sum = _mm512_mul_ps(values[0], a[0]);
        for (int i = 1; i < 4; ++i) sum = _mm512_fmadd_ps(values[i], a[i], sum);
        const float* own = &scales(row, col >> shift_);
        const __m512 scale =
            kNarrow ? _mm512_permutexvar_ps(blocks, _mm512_broadcast_f32x4(_mm_loadu_ps(own)))
                    : _mm512_set1_ps(*own);
        totals[row] = _mm512_fmadd_ps(sum, scale, totals[row]);
      }
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) sums[row] = _mm512_reduce_add_ps(totals[row]);
  }

 private:
  Fp8Format format_;
  int64_t k_;
  int shift_;
  Scratch a_;
};

template <int kRows = kFewRows>
std::unique_ptr<avx2::Dots> MakeFp8Dots(const BlockProduct& product) {
  if constexpr (kRows > 1) {
    if (product.rows < kRows) return MakeFp8Dots<kRows - 1>(product);
  }
  if (product.a.format.block_cols < kStep) return std::make_unique<Fp8Dots<kRows, true>>(product);
  return std::make_unique<Fp8Dots<kRows, false>>(product);
}

}  // namespace

void BlockMatmul(const BlockProduct& product, const StoreSums& store, const Threads& threads) {
  if (product.rows <= kFewRows) {
    if (!Fp8Of(product.a) || !Fp8Of(product.b)) return avx2::BlockMatmul(product, store, threads);
    return avx2::MultiplyByDots(product, MakeFp8Dots, store, threads);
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
