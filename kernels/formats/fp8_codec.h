// fp8 casts in integer arithmetic, for any CPU or GPU. The reference does not use this.

#ifndef MUSTER_KERNELS_FORMATS_FP8_CODEC_H_
#define MUSTER_KERNELS_FORMATS_FP8_CODEC_H_

#include <bit>
#include <cstdint>

#include "kernels/formats/floats.h"
#include "kernels/formats/fp8.h"

namespace muster::kernels {

// An e8m0fnu code is an f32 exponent field, except that code 0, 2^-127, is an f32 subnormal.
inline constexpr int32_t kE8m0Least = 0x00400000;
inline constexpr int32_t kE8m0FirstTie = 0x00600000;
inline constexpr int32_t kF32HalfMantissa = 1 << (kF32MantissaBits - 1);
inline constexpr uint8_t kE8m0Nan = Spec(Fp8Format::kE8m0fnu).nan;

constexpr float FromE8m0(uint8_t code) {
  if (code == kE8m0Nan) return std::bit_cast<float>(kF32Nan);
  return std::bit_cast<float>(code == 0 ? kE8m0Least : code << kF32MantissaBits);
}

struct Fp8Codec {
  constexpr explicit Fp8Codec(Fp8Format of, Overflow overflow = Overflow::kSaturate)
      : Fp8Codec(Spec(of)) {
    format = of;
    ceiling = OverflowCode(of, overflow);
  }

  // Saturating casts of any signed format that has its sign in bit 7.
  constexpr explicit Fp8Codec(const Fp8Spec& of)
      : spec(of),
        ceiling(of.largest),
        dropped(kF32MantissaBits - spec.mantissa_bits),
        rebias(PowerOfTwoBits(-spec.bias)),
        least_normal(PowerOfTwoBits(1 - spec.bias)),
        subnormal_rounder(PowerOfTwoBits(1 - spec.bias + dropped)) {}

  constexpr uint8_t Encode(float value) const {
    const auto bits = std::bit_cast<uint32_t>(value);
    if (format == Fp8Format::kE8m0fnu) {
      // As unsigned numbers, the bits of every negative value and NaN are above those of infinity.
      if (bits == 0 || bits > kF32Infinity) return kE8m0Nan;
      return bits < kE8m0FirstTie ? 0 : Capped((bits + kF32HalfMantissa) >> kF32MantissaBits);
    }
    const uint32_t magnitude = bits & kF32Magnitude;
    const uint32_t under_half = (1 << (dropped - 1)) - 1;
    const uint32_t normal =
        (magnitude - rebias + under_half + (magnitude >> dropped & 1)) >> dropped;
    const float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(subnormal_rounder);
    const uint32_t subnormal = std::bit_cast<uint32_t>(sum) - subnormal_rounder;
    uint32_t code = MagnitudeBits(value) < least_normal ? subnormal : Capped(normal);
    if (magnitude > kF32Infinity) code = spec.nan;
    return code == 0 && !spec.has_negative_zero ? 0 : code | (bits >> 24 & kFp8SignBit);
  }

  constexpr float Decode(uint8_t code) const {
    if (format == Fp8Format::kE8m0fnu) return FromE8m0(code);
    const int rung = code & ~kFp8SignBit;
    const bool infinite = spec.has_infinity && rung == spec.largest + 1;
    if (code == spec.nan || (rung > spec.largest && !infinite)) {
      return std::bit_cast<float>(kF32Nan);
    }
    const int32_t bits = infinite ? kF32Infinity : rebias + (rung << dropped);
    float value = std::bit_cast<float>(bits);
    // A subnormal has just been given a leading one and half its proper exponent.
    if (bits < least_normal) value = 2 * value - std::bit_cast<float>(least_normal);
    return code == rung ? value : -value;
  }

  constexpr float Largest() const { return Decode(spec.largest); }
  constexpr uint32_t Capped(uint32_t code) const { return code < ceiling ? code : ceiling; }

  Fp8Format format = {};  // Casts ask only whether it is e8m0fnu.
  Fp8Spec spec;
  uint8_t ceiling;  // The code for overflow.

  // The rest is for signed formats.
  int dropped;     // Mantissa bits that f32 has and the format has not.
  int32_t rebias;  // A normal value's f32 bits are rebias + (code << dropped).
  int32_t least_normal;
  // The f32 whose ulp is the format's least subnormal. Adding it to a smaller value makes the FPU
  // round, and leaves the code in the low bits.
  int32_t subnormal_rounder;
};

// The scale of values whose greatest MagnitudeBits is `most`. It never falls as `most` rises, and
// its own bits order in the same way.
constexpr float ScaleFor(const Fp8Codec& codec, int32_t most) {
  if (most >= kF32Infinity) return std::bit_cast<float>(kF32Nan);
  const float scale = std::bit_cast<float>(most) / codec.Largest();
  return scale > 0x1p-126F ? scale : 0x1p-126F;
}

// The same for an MX block, as an e8m0fnu code.
constexpr uint8_t MxScaleFor(const Fp8Codec& codec, int32_t most) {
  if (most >= kF32Infinity) return kE8m0Nan;
  const int top = (codec.spec.largest >> codec.spec.mantissa_bits) - codec.spec.bias;
  const int code = (most >> kF32MantissaBits) - top;
  return code > 0 ? code : 0;
}

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FORMATS_FP8_CODEC_H_
