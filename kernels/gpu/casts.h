// Casts to and from fp8. The hardware's own instructions do those that it has.

#ifndef MUSTER_KERNELS_GPU_CASTS_H_
#define MUSTER_KERNELS_GPU_CASTS_H_

#include "kernels/gpu/chunks.h"
#include "kernels/operations.h"

namespace muster::kernels::gpu {

// Below the greatest value of its OCP sibling, an fnuz format has the same codes for half the
// values, but for 80. So hardware for the sibling serves nearly every chunk.
constexpr Fp8Format OcpSibling(Fp8Format fnuz) {
  return fnuz == Fp8Format::kE4m3fnuz ? Fp8Format::kE4m3fn : Fp8Format::kE5m2;
}

// The top bit of each byte whose lower seven are above `limit`.
constexpr uint32_t BytesAbove(uint32_t codes, uint32_t limit) {
  return ((codes & 0x7f7f7f7f) + (0x7f - limit) * 0x01010101) & 0x80808080;
}

template <typename P>
MUSTER_DEVICE Words<2> Encode(const Fp8Codec& codec, const float (&values)[kChunk]) {
  if (codec.ceiling == codec.spec.largest && P::HasCasts(codec.format)) {
    return {{P::Encode4(codec.format, values), P::Encode4(codec.format, values + 4)}};
  }
  if (const Fp8Format sibling = OcpSibling(codec.format);
      IsFnuz(codec.format) && P::HasCasts(sibling)) {
    const float most = sibling == Fp8Format::kE4m3fn ? 448 / 2 : 57344 / 2;
    bool fits = true;
    float doubled[kChunk];
    MUSTER_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      fits &= __builtin_fabsf(values[i]) <= most;
      doubled[i] = 2 * values[i];
    }
    const auto encode = [&](const float* four) {
      const uint32_t codes = P::Encode4(sibling, four);
      return codes & (BytesAbove(codes, 0) | 0x7f7f7f7f);
    };
    if (fits) return {{encode(doubled), encode(doubled + 4)}};
  }
  Words<2> codes = {};
  MUSTER_UNROLL
  for (int i = 0; i < kChunk; ++i) codes[i / 4] |= uint32_t{codec.Encode(values[i])} << i % 4 * 8;
  return codes;
}

template <typename P>
MUSTER_DEVICE Words<2> EncodeScaled(const Fp8Codec& codec, float (&values)[kChunk], float scale) {
  MUSTER_UNROLL
  for (float& value : values) value /= scale;
  return Encode<P>(codec, values);
}

template <typename P>
MUSTER_DEVICE void Decode(const Fp8Codec& codec, Words<2> codes, float (&values)[kChunk]) {
  const Fp8Format sibling = OcpSibling(codec.format);
  const auto beyond_sibling = [&](uint32_t four) {
    return BytesAbove(four, sibling == Fp8Format::kE4m3fn ? 0x7e : 0x7b) |
           (four & 0x80808080 & ~BytesAbove(four, 0));
  };
  if (P::HasCasts(codec.format)) {
    P::Decode4(codec.format, codes[0], values);
    P::Decode4(codec.format, codes[1], values + 4);
  } else if (IsFnuz(codec.format) && P::HasCasts(sibling) &&
             (beyond_sibling(codes[0]) | beyond_sibling(codes[1])) == 0) {
    P::Decode4(sibling, codes[0], values);
    P::Decode4(sibling, codes[1], values + 4);
    MUSTER_UNROLL
    for (float& value : values) value *= 0.5F;
  } else {
    MUSTER_UNROLL
    for (int i = 0; i < kChunk; ++i) values[i] = codec.Decode(Chunk<P>::ByteOf(codes, i));
  }
}

template <typename P>
struct CastToFp8 {
  static constexpr int kThreads = Chunk<P>::kThreads;
  using Shared = NoSharedMemory;

  MUSTER_DEVICE void Run(Shared& /*shared*/) const {
    const auto chunk = Chunk<P>::Own(in);
    if (chunk.count == 0) return;
    float values[kChunk];
    chunk.Load(in, values);
    chunk.Store(out, scales.empty()
                         ? Encode<P>(codec, values)
                         : EncodeScaled<P>(codec, values, ScaleOfRow(scales, chunk.row)));
  }

  Fp8Codec codec;
  FloatsIn in;
  Matrix<uint8_t> out;
  std::span<const float> scales;  // None for a plain cast.
};

template <typename P>
struct CastFromFp8 {
  static constexpr int kThreads = Chunk<P>::kThreads;
  using Shared = NoSharedMemory;

  MUSTER_DEVICE void Run(Shared& /*shared*/) const {
    const auto chunk = Chunk<P>::Own(in);
    if (chunk.count == 0) return;
    float values[kChunk];
    Decode<P>(codec, chunk.Load(in), values);
    chunk.Store(out, values);
  }

  Fp8Codec codec;
  Matrix<const uint8_t> in;
  FloatsOut out;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_CASTS_H_
