#ifndef MUSTER_KERNELS_CUDA_PLATFORM_H_
#define MUSTER_KERNELS_CUDA_PLATFORM_H_

#include "kernels/accumulation.h"
#include "kernels/formats/floats.h"
#include "kernels/formats/fp8.h"
#include "kernels/gpu/platform.h"

namespace muster::kernels::cuda {

using gpu::Words;

// gpu/platform.h on NVIDIA's instructions, real or emulated. Their tile is 16 x 8, so ours takes
// two.
template <typename Ptx>
struct Platform : Ptx {
  static constexpr int kLanes = 32;
  static constexpr int kRows = 2;
  static constexpr Fp8Format kE4m3 = Fp8Format::kE4m3fn;
  static constexpr Fp8Format kE5m2 = Fp8Format::kE5m2;

  static const Accumulation& Accumulates() { return kTensorCoreAccumulation; }

  static constexpr int Row(int lane, int r) { return lane / 4 + 8 * r; }
  static constexpr int Quarter(int lane) { return lane % 4; }
  static constexpr int Column(int lane, int i) { return i / 2 * 8 + lane % 4 * 2 + i % 2; }

  MUSTER_DEVICE static bool HasCasts(Fp8Format format) {
    return Ptx::HasFp8() && (format == kE4m3 || format == kE5m2);
  }

  MUSTER_DEVICE static uint32_t Encode4(Fp8Format format, const float* values) {
    if (format == kE4m3) {
      return Ptx::ToE4m3x2(values[0], values[1]) | Ptx::ToE4m3x2(values[2], values[3]) << 16;
    }
    return Ptx::ToE5m2x2(values[0], values[1]) | Ptx::ToE5m2x2(values[2], values[3]) << 16;
  }

  MUSTER_DEVICE static void Decode4(Fp8Format format, uint32_t codes, float* values) {
    const Words<2> pairs = format == kE4m3 ? AsF16<kE4m3>(codes) : AsF16<kE5m2>(codes);
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) values[i] = Ptx::FromF16(pairs[i / 2] >> i % 2 * 16);
  }

  // 0x43 before a code makes the bf16 128 + code.
  MUSTER_DEVICE static Words<2> StepsAsBf16(uint32_t codes, int zero_point) {
    const uint32_t minus = 0xc300c300 + zero_point * 0x00010001;
    return {{Ptx::AddBf16x2(Ptx::template Permute<0x4140>(codes, 0x43), minus),
             Ptx::AddBf16x2(Ptx::template Permute<0x4342>(codes, 0x43), minus)}};
  }

  // Through f16, which holds both formats exactly. sm_80 has no fp8 mma.sync, and those of
  // sm_90 and sm_100 convert in just this way.
  template <Fp8Format kFirst, Fp8Format kSecond>
  MUSTER_DEVICE static void MmaFp8(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                   float (&sums)[2][4]) {
    MUSTER_UNROLL
    for (int i = 0; i < 2; ++i) {
      Tile<Ptx::MmaF16>({AsF16<kFirst>(first[0][i]), AsF16<kFirst>(first[1][i])},
                        {AsF16<kSecond>(second[0][i]), AsF16<kSecond>(second[1][i])}, sums);
    }
  }

  MUSTER_DEVICE static void MmaBf16(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                    float (&sums)[2][4]) {
    Tile<Ptx::MmaBf16>(first, second, sums);
  }

  MUSTER_DEVICE static void MmaInt8(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                    int32_t (&sums)[2][4]) {
    Tile<Ptx::MmaInt8>(first, second, sums);
  }

 protected:
  template <auto kInstruction, typename Sum>
  MUSTER_DEVICE static void Tile(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                 Sum (&sums)[2][4]) {
    const Words<4> a = {{first[0][0], first[1][0], first[0][1], first[1][1]}};
    MUSTER_UNROLL
    for (int j = 0; j < 2; ++j) {
      Sum d[4] = {sums[0][2 * j], sums[0][2 * j + 1], sums[1][2 * j], sums[1][2 * j + 1]};
      kInstruction(a, second[j], d);
      MUSTER_UNROLL
      for (int i = 0; i < 4; ++i) sums[i / 2][2 * j + i % 2] = d[i];
    }
  }

 private:
  template <Fp8Format kFormat>
  MUSTER_DEVICE static Words<2> AsF16(uint32_t codes) {
    if (kFormat == kE4m3 && Ptx::HasFp8()) {
      return {{Ptx::FromE4m3x2(codes), Ptx::FromE4m3x2(codes >> 16)}};
    }
    // An e5m2 code is the upper byte of its f16.
    Words<2> pairs = {
        {Ptx::template Permute<0x1404>(codes, 0), Ptx::template Permute<0x3424>(codes, 0)}};
    if constexpr (kFormat == kE4m3) pairs = {{Rebias(pairs[0]), Rebias(pairs[1])}};
    return pairs;
  }

  // From two e4m3 codes in the upper bytes.
  MUSTER_DEVICE static uint32_t Rebias(uint32_t pair) {
    const uint32_t magnitude = (pair & 0x7f007f00) >> 1;
    // Only NaN carries into the exponent's top bit, and that makes it the f16's NaN.
    const uint32_t nan = (magnitude + 0x00800080) & 0x40004000;
    return Ptx::MultiplyF16x2((pair & 0x80008000) | magnitude | nan, /*256=*/0x5c005c00);
  }
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_PLATFORM_H_
