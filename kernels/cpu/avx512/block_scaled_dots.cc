#include "kernels/cpu/avx512/block_scaled_dots.h"

#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

constexpr int64_t kStep = 64;  // Bytes in a vector.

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

template <int kRows>
using NarrowFp8Dots = Fp8Dots<kRows, true>;
template <int kRows>
using WideFp8Dots = Fp8Dots<kRows, false>;

// Twice an e2m1 is a whole number from -12 to 12. One side of a product of bytes is unsigned, so
// B's are raised by 12, and each sum starts with what undoes that.
template <int kRows>
class E2m1Dots : public avx2::Dots {
 public:
  // The rows take turns, a step each: the even columns, the odd ones, and the starts of the sums.
  MUSTER_AVX512 explicit E2m1Dots(const BlockProduct& product)
      : bytes_(product.a.cols / 2),
        shift_(Log2(product.a.format.block_cols / 2)),
        a_(kRows * CeilDiv(bytes_, kStep) * 3 * 16) {
    auto* out = reinterpret_cast<__m512i*>(a_.data());
    for (int64_t at = 0; at < bytes_; at += kStep) {
      for (int row = 0; row < kRows; ++row, out += 3) {
        LookUp(Doubled(), &product.a.codes(product.first_row + row, at), bytes_ - at, out);
        const __m512i zero = _mm512_setzero_si512();
        const __m512i excess = _mm512_dpbusd_epi32(zero, Raise(), _mm512_add_epi8(out[0], out[1]));
        out[2] = _mm512_sub_epi32(zero, excess);
      }
    }
  }

  MUSTER_AVX512 void Multiply(const uint8_t* codes, Matrix<const float> scales,
                              float* sums) const override {
    const __m512i table = _mm512_add_epi8(Doubled(), Raise());
    const __m512i blocks = _mm512_srli_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60), shift_);
    const auto* a = reinterpret_cast<const __m512i*>(a_.data());
    __m512 totals[kRows] = {};
    for (int64_t at = 0; at < bytes_; at += kStep) {
      Prefetch(codes + at, 4 * kAhead);
      __m512i b[2];
      LookUp(table, codes + at, bytes_ - at, b);
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row, a += 3) {
        const __m512i dots = _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(a[2], b[0], a[0]), b[1], a[1]);
        const __m512 own = _mm512_castps256_ps512(_mm256_loadu_ps(&scales(row, at >> shift_)));
        // Before the scale, so that no sum overflows sooner than it must.
        const __m512 sum = _mm512_mul_ps(_mm512_cvtepi32_ps(dots), _mm512_set1_ps(0.25F));
        totals[row] = _mm512_fmadd_ps(sum, _mm512_permutexvar_ps(blocks, own), totals[row]);
      }
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) sums[row] = _mm512_reduce_add_ps(totals[row]);
  }

 private:
  MUSTER_AVX512 static __m512i Raise() { return _mm512_set1_epi8(12); }
  MUSTER_AVX512 static __m512i Doubled() {
    return _mm512_broadcast_i32x4(
        _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12));
  }

  // The table repeats, so the two bits above a code need not be masked off.
  MUSTER_AVX512 static void LookUp(__m512i table, const uint8_t* codes, int64_t count,
                                   __m512i* out) {
    const __m512i pairs = _mm512_maskz_loadu_epi8(FirstBytes(count), codes);
    out[0] = _mm512_permutexvar_epi8(pairs, table);
    out[1] = _mm512_permutexvar_epi8(_mm512_srli_epi16(pairs, 4), table);
  }

  int64_t bytes_;  // Of a row.
  int shift_;      // From bytes to blocks.
  Scratch a_;
};

template <template <int> typename Kind, int kRows = kFewRows>
std::unique_ptr<avx2::Dots> Make(const BlockProduct& product) {
  if constexpr (kRows > 1) {
    if (product.rows < kRows) return Make<Kind, kRows - 1>(product);
  }
  return std::make_unique<Kind<kRows>>(product);
}

}  // namespace

avx2::MakeDots DotsFor(const BlockProduct& product) {
  if (words::SuitsBytes(product)) return Make<E2m1Dots>;
  if (!Fp8Of(product.a) || !Fp8Of(product.b)) return nullptr;
  return product.a.format.block_cols < kStep ? Make<NarrowFp8Dots> : Make<WideFp8Dots>;
}

}  // namespace muster::kernels::cpu::avx512
