// Casts to and from fp8. The hardware's own instructions do those that it has.

#ifndef MUSTER_KERNELS_GPU_CASTS_H_
#define MUSTER_KERNELS_GPU_CASTS_H_

#include "kernels/gpu/chunks.h"
#include "kernels/operations.h"

namespace muster::kernels::gpu {

template <typename P>
MUSTER_DEVICE Words<2> Encode(const Fp8Codec& codec, const float (&values)[kChunk]) {
  if (codec.ceiling == codec.spec.largest && P::HasCasts(codec.format)) {
    return {{P::Encode4(codec.format, values), P::Encode4(codec.format, values + 4)}};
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
    const Words<2> codes = chunk.Load(in);
    float values[kChunk];
    if (P::HasCasts(codec.format)) {
      P::Decode4(codec.format, codes[0], values);
      P::Decode4(codec.format, codes[1], values + 4);
    } else {
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) values[i] = codec.Decode(chunk.ByteOf(codes, i));
    }
    chunk.Store(out, values);
  }

  Fp8Codec codec;
  Matrix<const uint8_t> in;
  FloatsOut out;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_CASTS_H_
