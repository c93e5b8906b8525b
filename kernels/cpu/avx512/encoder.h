// Encodes 64 values as fp8, working in 16-bit lanes.

#ifndef MUSTER_KERNELS_CPU_AVX512_ENCODER_H_
#define MUSTER_KERNELS_CPU_AVX512_ENCODER_H_

#include "kernels/cpu/avx512/vectors.h"
#include "kernels/formats/fp8_codec.h"

namespace muster::kernels::cpu::avx512 {

// The upper halves of 32 f32, and the low bytes of 64 halves.
inline constexpr auto kUpperHalves = BytesOf([](int i) { return i % 2 == 0 ? i + 1 : 0; });
inline constexpr auto kLowBytes = BytesOf([](int i) { return 2 * i; });
inline constexpr auto kHighBytes = BytesOf([](int i) { return 2 * i + 1; });

// Rounds to bf16, to odd: the last bit says whether anything was lost. That bit lies at least three
// places below any fp8's last, so rounding again gives what rounding once would have.
MUSTER_AVX512 inline __m512i RoundToOdd(__m512i first, __m512i second) {
  const __m512i lower = _mm512_set1_epi32(0xffff);
  first = _mm512_or_si512(first, _mm512_add_epi32(_mm512_and_si512(first, lower), lower));
  second = _mm512_or_si512(second, _mm512_add_epi32(_mm512_and_si512(second, lower), lower));
  return _mm512_permutex2var_epi16(first, _mm512_loadu_si512(&kUpperHalves), second);
}

class Encoder {
 public:
  MUSTER_AVX512 explicit Encoder(const Fp8Codec& codec)
      : scales_(codec.format == Fp8Format::kE8m0fnu),
        negative_zero_(codec.spec.has_negative_zero ? ~__mmask64{0} : 0),
        ceiling_(Splat(codec.ceiling)),
        nan_(Splat(codec.spec.nan)),
        least_exponent_(Splat(codec.least_normal >> kF32MantissaBits)),
        dropped_(Splat(codec.dropped - 16)) {}

  MUSTER_AVX512 __m512i Encode(__m512i first, __m512i second) const {
    const __m512i low_bytes = _mm512_loadu_si512(&kLowBytes);
    if (scales_) return _mm512_permutex2var_epi8(Scale(first), low_bytes, Scale(second));
    const __m512i codes = _mm512_permutex2var_epi8(Magnitude(first), low_bytes, Magnitude(second));
    const __m512i tops = _mm512_permutex2var_epi8(first, _mm512_loadu_si512(&kHighBytes), second);
    const __mmask64 takes_sign = _mm512_test_epi8_mask(codes, codes) | negative_zero_;
    const __m512i signs = _mm512_maskz_mov_epi8(takes_sign, _mm512_set1_epi8(INT8_MIN));
    return _mm512_or_si512(codes, _mm512_and_si512(tops, signs));
  }

 private:
  MUSTER_AVX512 static __m512i Splat(int value) {
    return _mm512_set1_epi16(static_cast<int16_t>(value));
  }

  MUSTER_AVX512 __m512i Scale(__m512i bits) const {
    const __mmask32 above_least = _mm512_cmpge_epu16_mask(bits, Splat(kE8m0FirstTie >> 16));
    const __m512i code = _mm512_maskz_srli_epi16(
        above_least, _mm512_add_epi16(bits, Splat(kF32HalfMantissa >> 16)), 7);
    const __mmask32 invalid =
        _mm512_cmpge_epu16_mask(_mm512_sub_epi16(bits, Splat(1)), Splat(kF32Infinity >> 16));
    return _mm512_mask_mov_epi16(_mm512_min_epu16(code, ceiling_), invalid, nan_);
  }

  // Below the least normal exponent the significand, with its leading one, is shifted further.
  MUSTER_AVX512 __m512i Magnitude(__m512i bits) const {
    const __m512i magnitude = _mm512_and_si512(bits, Splat(0x7fff));
    const __m512i exponent = _mm512_srli_epi16(magnitude, 7);
    const __m512i base = _mm512_min_epu16(exponent, least_exponent_);
    const __m512i rebiased =
        _mm512_sub_epi16(_mm512_add_epi16(magnitude, Splat(0x80)), _mm512_slli_epi16(base, 7));
    const __m512i shift = _mm512_min_epu16(
        _mm512_sub_epi16(_mm512_add_epi16(dropped_, least_exponent_), base), Splat(15));
    const __m512i under_half = _mm512_srlv_epi16(Splat(0x7fff), _mm512_sub_epi16(Splat(16), shift));
    const __m512i odd = _mm512_and_si512(_mm512_srlv_epi16(rebiased, shift), Splat(1));
    const __m512i code =
        _mm512_srlv_epi16(_mm512_add_epi16(_mm512_add_epi16(rebiased, under_half), odd), shift);
    const __mmask32 is_nan = _mm512_cmpgt_epu16_mask(magnitude, Splat(kF32Infinity >> 16));
    return _mm512_mask_mov_epi16(_mm512_min_epu16(code, ceiling_), is_nan, nan_);
  }

  bool scales_;
  __mmask64 negative_zero_;
  __m512i ceiling_;
  __m512i nan_;
  __m512i least_exponent_;
  __m512i dropped_;
};

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_ENCODER_H_
