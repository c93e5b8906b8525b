#ifndef MUSTER_KERNELS_HIP_COMMON_PLATFORM_H_
#define MUSTER_KERNELS_HIP_COMMON_PLATFORM_H_

#include <bit>

#include "kernels/formats/floats.h"
#include "kernels/gpu/platform.h"

namespace muster::kernels::hip {

using gpu::Words;

// The part of gpu/platform.h that is the same on every AMD GPU.
template <typename Cdna>
struct CommonPlatform : Cdna {
  // The instruction has a byte for each nibble of the selector, and takes the upper word first.
  template <uint32_t kSelector>
  MUSTER_DEVICE static uint32_t Permute(uint32_t a, uint32_t b) {
    return Cdna::Perm(b, a,
                      (kSelector & 0xf) | (kSelector & 0xf0) << 4 | (kSelector & 0xf00) << 8 |
                          (kSelector & 0xf000) << 12);
  }

  // Before gfx950, no instruction rounds to bf16.
  MUSTER_DEVICE static uint32_t PackBf16(float low, float high) {
    return ToBf16(low).bits | uint32_t{ToBf16(high).bits} << 16;
  }

  // Through f32, whose upper half is then exact.
  MUSTER_DEVICE static Words<2> StepsAsBf16(uint32_t codes, int zero_point) {
    uint32_t bits[4];
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) {
      bits[i] = std::bit_cast<uint32_t>(static_cast<float>(codes >> 8 * i & 0xff) -
                                        static_cast<float>(zero_point));
    }
    return {{Permute<0x7632>(bits[0], bits[1]), Permute<0x7632>(bits[2], bits[3])}};
  }
};

}  // namespace muster::kernels::hip

#endif  // MUSTER_KERNELS_HIP_COMMON_PLATFORM_H_
