// The casts and scale rules of block-scaled formats, for any CPU or GPU. The reference does not use
// this. The tables are in the host's memory, so make a codec there and pass it to a kernel.

#ifndef MUSTER_KERNELS_FORMATS_BLOCK_CODEC_H_
#define MUSTER_KERNELS_FORMATS_BLOCK_CODEC_H_

#include <bit>
#include <cstdint>

#include "kernels/formats/blocks.h"
#include "kernels/formats/fp8_codec.h"

namespace muster::kernels {

// Saturating casts. A narrow format is treated as an fp8 one whose exponent stops early.
struct ElementCodec {
  constexpr explicit ElementCodec(ElementFormat format)
      : wide(Spec(format).fp8 ? Fp8Codec(*Spec(format).fp8) : Fp8Codec(Widened(Spec(format)))),
        bits(Spec(format).bits) {}

  // A format without NaN gives it a zero.
  constexpr uint8_t Encode(float value) const {
    const uint8_t code = wide.Encode(value);
    if (bits == 8) return code;
    return (code & MagnitudeMask()) | (code & kFp8SignBit) >> (8 - bits);
  }

  // Ignores the bits above the code's.
  constexpr float Decode(uint8_t code) const {
    return wide.Decode((code & MagnitudeMask()) | (code << (8 - bits) & kFp8SignBit));
  }

  // The value in a column of a row of codes.
  constexpr float At(const uint8_t* row, int64_t col) const {
    return Decode(packed() ? row[col / 2] >> (col % 2 * 4) : row[col]);
  }

  constexpr bool packed() const { return bits == 4; }
  constexpr int MagnitudeMask() const { return (1 << (bits - 1)) - 1; }

  Fp8Codec wide;  // Its codes have the sign in bit 7. Its `format` means nothing unless bits is 8.
  int bits;

 private:
  // The NaN is a code that MagnitudeMask turns to zero, and that Decode never passes on.
  static constexpr Fp8Spec Widened(const ElementSpec& spec) {
    return {spec.name, spec.mantissa_bits, spec.bias, spec.largest, 0x40, false, true};
  }
};

// A scale's bits are an f32's, or else a code in the low byte.
constexpr float DecodeScale(ScaleFormat format, uint32_t bits) {
  if (format == ScaleFormat::kF32) return std::bit_cast<float>(bits);
  constexpr Fp8Codec kE4m3(Fp8Format::kE4m3fn);
  return format == ScaleFormat::kE8m0fnu ? FromE8m0(bits) : kE4m3.Decode(bits);
}

// The bits of the scale in a column of a row of scales.
MUSTER_HOST_DEVICE inline uint32_t LoadScale(ScaleFormat format, const uint8_t* row, int64_t col) {
  if (format != ScaleFormat::kF32) return row[col];
  return std::bit_cast<uint32_t>(reinterpret_cast<const float*>(row)[col]);
}

MUSTER_HOST_DEVICE inline void StoreScale(ScaleFormat format, uint32_t bits, uint8_t* row,
                                          int64_t col) {
  if (format == ScaleFormat::kF32) {
    reinterpret_cast<float*>(row)[col] = std::bit_cast<float>(bits);
  } else {
    row[col] = static_cast<uint8_t>(bits);
  }
}

inline constexpr float kLeastE4m3Scale = 0x1p-6F;
// Its product with kLeastE4m3Scale is still a normal f32.
inline constexpr float kLeastTensorScale = 0x1p-120F;

// The bits of the scale of a block whose greatest MagnitudeBits is `most`. Each element's code is
// then codec.Encode(value / (DecodeScale(format, bits) * tensor_scale)).
constexpr uint32_t BlockScaleFor(const ElementCodec& codec, ScaleFormat format,
                                 ScaleRounding rounding, int32_t most, float tensor_scale = 1) {
  if (format == ScaleFormat::kF32) return std::bit_cast<uint32_t>(ScaleFor(codec.wide, most));
  const float largest = codec.wide.Largest();
  if (format == ScaleFormat::kE4m3fn) {
    constexpr Fp8Codec kE4m3(Fp8Format::kE4m3fn);
    if (most >= kF32Infinity) return kE4m3.spec.nan;
    const float scale = std::bit_cast<float>(most) / largest / tensor_scale;
    if (scale < kLeastE4m3Scale) return kE4m3.Encode(kLeastE4m3Scale);
    return kE4m3.Encode(scale);
  }
  if (rounding == ScaleRounding::kFloor || most >= kF32Infinity) {
    return MxScaleFor(codec.wide, most);
  }
  // The difference of two f32s' bits, rounded up, is that of their logarithms.
  const int code = 127 - ((MagnitudeBits(largest) - most) >> kF32MantissaBits);
  return code > 0 ? code : 0;
}

// The scale of a tensor whose greatest MagnitudeBits is `most`, under which its greatest block gets
// the largest e4m3fn scale.
constexpr float TensorScaleFor(const ElementCodec& codec, int32_t most) {
  if (most >= kF32Infinity) return std::bit_cast<float>(kF32Nan);
  constexpr float kLargestScale = Fp8Codec(Fp8Format::kE4m3fn).Largest();
  const float scale = std::bit_cast<float>(most) / (kLargestScale * codec.wide.Largest());
  if (scale < kLeastTensorScale) return kLeastTensorScale;
  return scale;
}

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FORMATS_BLOCK_CODEC_H_
