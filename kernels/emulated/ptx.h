// Mirrors cuda/ptx.h, with the register layouts of NVIDIA's PTX manual.

#ifndef MUSTER_KERNELS_EMULATED_PTX_H_
#define MUSTER_KERNELS_EMULATED_PTX_H_

#include "kernels/emulated/common.h"
#include "kernels/formats/fp8.h"

namespace muster::kernels::emulated {

inline constexpr Architecture kSm80 = {32, Architecture::Fp8::kNone, {8, 24}};
inline constexpr Architecture kSm89 = {32, Architecture::Fp8::kOcp, {8, 24}, {16, 13}};
inline constexpr Architecture kSm90 = {32, Architecture::Fp8::kOcp, {16, 25}};
inline constexpr Architecture kSm100 = kSm90;
inline constexpr Architecture kSm120 = {32, Architecture::Fp8::kOcp, {16, 25}, {32, 25}};

struct Ptx : CommonInstructions {
  template <uint32_t kSelector>
  static uint32_t Permute(uint32_t a, uint32_t b) {
    uint32_t bytes = 0;
    for (int i = 0; i < 4; ++i) bytes |= PickByte(a, b, kSelector >> 4 * i & 7) << 8 * i;
    return bytes;
  }

  static uint32_t PackBf16(float low, float high);
  static uint32_t AddBf16x2(uint32_t a, uint32_t b);
  static uint32_t MultiplyF16x2(uint32_t a, uint32_t b);

  static void MmaF16(Words<4> a, Words<2> b, float (&d)[4]);
  static void MmaBf16(Words<4> a, Words<2> b, float (&d)[4]);
  static void MmaInt8(Words<4> a, Words<2> b, int32_t (&d)[4]);
  template <Fp8Format kA, Fp8Format kB>
  static void MmaFp8(Words<4> a, Words<2> b, float (&d)[4]) {
    MmaFormats(kA, kB, a, b, d);
  }

  static bool HasFp8() { return CurrentArchitecture().fp8 != Architecture::Fp8::kNone; }
  static uint32_t ToE4m3x2(float low, float high);
  static uint32_t ToE5m2x2(float low, float high);
  static uint32_t FromE4m3x2(uint16_t codes);

 private:
  static void MmaFormats(Fp8Format of_a, Fp8Format of_b, Words<4> a, Words<2> b, float (&d)[4]);
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_PTX_H_
