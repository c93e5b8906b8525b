// The scales of fp8 quantisation.

#ifndef MUSTER_KERNELS_GPU_SCALES_H_
#define MUSTER_KERNELS_GPU_SCALES_H_

#include "kernels/gpu/casts.h"

namespace muster::kernels::gpu {

// A scale's bits rise with the magnitude that it covers, so each scale is its own atomic maximum
// and no workspace is needed. This sets them to the least, and RaiseScales does the rest.
template <typename P>
struct ResetScales {
  static constexpr int kThreads = 256;
  using Shared = NoSharedMemory;

  MUSTER_DEVICE void Run(Shared& /*shared*/) const {
    const size_t i = size_t{P::Block()} * kThreads + P::Thread();
    if (i < scales.size()) scales[i] = least;
  }

  std::span<float> scales;
  float least;
};

template <typename P>
struct RaiseScales {
  static constexpr int kThreads = Chunk<P>::kThreads;
  using Shared = NoSharedMemory;

  MUSTER_DEVICE void Run(Shared& /*shared*/) const {
    const auto chunk = Chunk<P>::Own(in);
    float values[kChunk];
    chunk.Load(in, values);
    const int lanes = std::min(Chunk<P>::ThreadsInRow(in.cols), int{P::kLanes});
    const int32_t most = GreatestOfLanes<P>(GreatestMagnitudeBits(values), lanes);
    if (chunk.count == 0 || P::Thread() % lanes != 0) return;
    auto* scale = reinterpret_cast<int32_t*>(&ScaleOfRow(scales, chunk.row));
    const auto bits = std::bit_cast<int32_t>(ScaleFor(codec, most));
    // A stale read only costs an atomic; without it, every warp would queue on one address.
    if (bits > *static_cast<volatile int32_t*>(scale)) P::AtomicMax(scale, bits);
  }

  Fp8Codec codec;
  FloatsIn in;
  std::span<float> scales;
};

template <typename P>
struct QuantizeMx {
  static constexpr int kThreads = Chunk<P>::kThreads;
  using Shared = NoSharedMemory;

  MUSTER_DEVICE void Run(Shared& /*shared*/) const {
    const auto chunk = Chunk<P>::Own(args.in);
    float values[kChunk];
    chunk.Load(args.in, values);
    const uint8_t scale =
        MxScaleFor(codec, GreatestOfLanes<P>(GreatestMagnitudeBits(values), kMxBlock / kChunk));
    if (chunk.count == 0) return;
    if (chunk.col % kMxBlock == 0) args.scales(chunk.row, chunk.col / kMxBlock) = scale;
    chunk.Store(args.codes, EncodeScaled<P>(codec, values, FromE8m0(scale)));
  }

  Fp8Codec codec;
  QuantizeMxArgs args;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_SCALES_H_
