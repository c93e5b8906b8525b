#ifndef MUSTER_KERNELS_HIP_PLATFORM_H_
#define MUSTER_KERNELS_HIP_PLATFORM_H_

#include "kernels/accumulation.h"
#include "kernels/formats/fp8_codec.h"
#include "kernels/hip/common_platform.h"

namespace muster::kernels::hip {

// gpu/platform.h on the instructions of gfx942 or, with kOcp, of gfx950: real or emulated. The two
// spell them alike, and read their bytes as different formats. An MFMA gives a lane four sums of
// its own row of B, so our first operand is its B.
template <typename Cdna, bool kOcp = false>
struct Platform : CommonPlatform<Cdna> {
  static constexpr int kLanes = 64;
  static constexpr int kRows = 1;
  static constexpr Fp8Format kE4m3 = kOcp ? Fp8Format::kE4m3fn : Fp8Format::kE4m3fnuz;
  static constexpr Fp8Format kE5m2 = kOcp ? Fp8Format::kE5m2 : Fp8Format::kE5m2fnuz;

  static const Accumulation& Accumulates() { return kCdna3Accumulation; }

  static constexpr int Row(int lane, int /*r*/) { return lane % 16; }
  static constexpr int Quarter(int lane) { return lane / 16; }
  static constexpr int Column(int lane, int i) { return lane / 16 * 4 + i; }

  MUSTER_DEVICE static bool HasCasts(Fp8Format format) {
    return format == kE4m3 || format == kE5m2;
  }

  MUSTER_DEVICE static uint32_t Encode4(Fp8Format format, const float* values) {
    return format == kE4m3 ? Encode<kE4m3>(values) : Encode<kE5m2>(values);
  }

  MUSTER_DEVICE static void Decode4(Fp8Format format, uint32_t codes, float* values) {
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (format == kE4m3) values[i] = Cdna::template FromFp8</*kBf8=*/false>(codes >> 8 * i);
      if (format != kE4m3) values[i] = Cdna::template FromFp8</*kBf8=*/true>(codes >> 8 * i);
    }
  }

  template <Fp8Format kFirst, Fp8Format kSecond>
  MUSTER_DEVICE static void MmaFp8(const Words<2> (&first)[1], const Words<2> (&second)[1],
                                   float (&sums)[1][4]) {
    Cdna::template MfmaFp8<kSecond == kE5m2, kFirst == kE5m2>(second[0], first[0], sums[0]);
  }

  MUSTER_DEVICE static void MmaBf16(const Words<2> (&first)[1], const Words<2> (&second)[1],
                                    float (&sums)[1][4]) {
    Cdna::MfmaBf16(second[0], first[0], sums[0]);
  }

  MUSTER_DEVICE static void MmaInt8(const Words<2> (&first)[1], const Words<2> (&second)[1],
                                    int32_t (&sums)[1][4]) {
    Cdna::MfmaInt8(second[0], first[0], sums[0]);
  }

 private:
  // The instruction turns overflow into NaN or infinity. A NaN fails both comparisons, and stays.
  template <Fp8Format kFormat>
  MUSTER_DEVICE static uint32_t Encode(const float* values) {
    constexpr float kMost = Fp8Codec(kFormat).Largest();
    float clamped[4];
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) {
      clamped[i] = values[i] > kMost ? kMost : values[i] < -kMost ? -kMost : values[i];
    }
    return Platform::template Permute<0x5410>(
        Cdna::template ToFp8x2<kFormat == kE5m2>(clamped[0], clamped[1]),
        Cdna::template ToFp8x2<kFormat == kE5m2>(clamped[2], clamped[3]));
  }
};

}  // namespace muster::kernels::hip

#endif  // MUSTER_KERNELS_HIP_PLATFORM_H_
