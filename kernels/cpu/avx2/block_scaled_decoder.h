// Decodes any element format in registers, by way of f16: F16C converts subnormals at full speed.

#ifndef MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DECODER_H_
#define MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DECODER_H_

#include <array>
#include <cstring>
#include <utility>

#include "kernels/cpu/avx2/vectors.h"
#include "kernels/formats/block_codec.h"

namespace muster::kernels::cpu::avx2 {

template <ElementFormat kFormat>
class Decoder {
  static constexpr ElementSpec kSpec = Spec(kFormat);
  static constexpr Fp8Spec kWide = ElementCodec(kFormat).wide.spec;
  static constexpr int kF16ExponentBits = 5;
  static constexpr int kF16MantissaBits = 10;
  static constexpr int kF16Bias = 15;
  static constexpr int kExponentBits = kSpec.bits - 1 - kSpec.mantissa_bits;
  static_assert(kExponentBits <= kF16ExponentBits);
  static_assert(!kWide.has_infinity || kExponentBits == kF16ExponentBits);
  // An f16 would take such a format's top exponent for infinity.
  static constexpr bool kHalved = kExponentBits == kF16ExponentBits && !kWide.has_infinity;

 public:
  // A step is two halves of kNarrowestBlock codes.
  static constexpr int64_t kStep = 2 * kNarrowestBlock;
  static constexpr int64_t kStepBytes = kStep / kSpec.codes_per_byte();

  // An element is what Decode gives, times this.
  static constexpr auto kFactor =
      std::bit_cast<float>(PowerOfTwoBits(kF16Bias - kSpec.bias + (kHalved ? 1 : 0)));

  // Whether there are NaNs that Decode takes for numbers.
  static constexpr bool kHidesNans = kSpec.fp8 && !kWide.has_infinity;

  // One half of the step whose codes start here.
  MUSTER_AVX2 static void Decode(const uint8_t* step, int half, __m256& low, __m256& high) {
    const __m256i halves = ToF16(step + half * kStepBytes / 2);
    low = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
    high = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
  }

  // A byte of ones for each of those NaNs in a step.
  MUSTER_AVX2 static __m256i HiddenNans(const uint8_t* step) {
    if constexpr (!kHidesNans) return _mm256_setzero_si256();
    const __m256i sign = _mm256_set1_epi8(INT8_MIN);
    const __m256i codes = Load32Bytes(step);
    if constexpr (!kWide.has_negative_zero) return _mm256_cmpeq_epi8(codes, sign);
    return _mm256_cmpeq_epi8(_mm256_or_si256(codes, sign), _mm256_set1_epi8(-1));
  }

  // The last `count` codes of a row, fewer than a step, and then zeros.
  static std::array<uint8_t, kStepBytes> Padded(const uint8_t* codes, int64_t count) {
    std::array<uint8_t, kStepBytes> step = {};
    std::memcpy(step.data(), codes, CeilDiv(count, kSpec.codes_per_byte()));
    return step;
  }

 private:
  // Puts the sign in an f16's sign, and the rest so that the two mantissas start together.
  MUSTER_AVX2 static __m256i ToF16(const uint8_t* codes) {
    constexpr int kGap = kF16ExponentBits - kExponentBits;
    constexpr int kShift = kF16MantissaBits - kSpec.mantissa_bits;
    const __m256i magnitude_bits = _mm256_set1_epi16((kSpec.sign_bit() - 1) << kShift);
    const __m256i sign = _mm256_set1_epi16(INT16_MIN);
    __m256i halves;
    if constexpr (kSpec.bits == 8) {
      halves = _mm256_slli_epi16(_mm256_cvtepi8_epi16(Load16Bytes(codes)), kShift);
    } else if constexpr (kSpec.codes_per_byte() == 1) {
      const __m256i low = _mm256_cvtepu8_epi16(Load16Bytes(codes));
      halves = _mm256_srai_epi16(_mm256_slli_epi16(low, 16 - kSpec.bits), kGap);
    } else {
      // Each byte goes to two lanes, where multiplying lifts one nibble or the other to the top.
      int64_t bytes = 0;
      std::memcpy(&bytes, codes, sizeof(bytes));
      const __m256i twice =
          _mm256_shuffle_epi8(_mm256_set1_epi64x(bytes),
                              _mm256_setr_epi32(0, 0x01010101, 0x02020202, 0x03030303, 0x04040404,
                                                0x05050505, 0x06060606, 0x07070707));
      halves =
          _mm256_srai_epi16(_mm256_mullo_epi16(twice, _mm256_set1_epi32(1 << 16 | 1 << 12)), kGap);
    }
    if constexpr (kHalved) {
      // Halving lowers the exponent, unless the result is subnormal.
      const __m256i magnitude = _mm256_and_si256(halves, magnitude_bits);
      const __m256i halved =
          _mm256_max_epi16(_mm256_sub_epi16(magnitude, _mm256_set1_epi16(1 << kF16MantissaBits)),
                           _mm256_srli_epi16(magnitude, 1));
      return _mm256_or_si256(halved, _mm256_and_si256(halves, sign));
    }
    return kGap == 0 ? halves : _mm256_and_si256(halves, _mm256_or_si256(magnitude_bits, sign));
  }
};

// What `make` gives for the format as a constant: make(Decoder<format>()).
template <typename Make>
auto ForFormat(ElementFormat format, Make make) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{make(Decoder<kElementFormats[kIndex]>())...}[static_cast<size_t>(format)];
  }
  (std::make_index_sequence<kElementFormats.size()>());
}

}  // namespace muster::kernels::cpu::avx2

#endif  // MUSTER_KERNELS_CPU_AVX2_BLOCK_SCALED_DECODER_H_
