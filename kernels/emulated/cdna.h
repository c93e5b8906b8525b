// Mirrors hip/cdna.h, with the register layouts of AMD's CDNA 3 manual. MMA-Sim has no model
// of CDNA 4, so gfx950 is taken to add as gfx942 does.

#ifndef MUSTER_KERNELS_EMULATED_CDNA_H_
#define MUSTER_KERNELS_EMULATED_CDNA_H_

#include "kernels/emulated/common.h"
#include "kernels/reference/casts.h"

namespace muster::kernels::emulated {

inline constexpr Architecture kGfx942 = {64, Architecture::Fp8::kFnuz};
inline constexpr Architecture kGfx950 = {64, Architecture::Fp8::kOcp};
inline constexpr Architecture kOtherAmd = {32, Architecture::Fp8::kNone};

struct Cdna : CommonInstructions {
  static uint32_t Perm(uint32_t upper, uint32_t lower, uint32_t selector) {
    uint32_t bytes = 0;
    for (int i = 0; i < 4; ++i) bytes |= PickByte(lower, upper, selector >> 8 * i & 7) << 8 * i;
    return bytes;
  }

  template <bool kBf8>
  static uint32_t ToFp8x2(float low, float high) {
    return reference::ToFp8(Format(kBf8), Overflow::kNonFinite, low) |
           reference::ToFp8(Format(kBf8), Overflow::kNonFinite, high) << 8;
  }

  template <bool kBf8>
  static float FromFp8(uint32_t codes) {
    return reference::FromFp8(Format(kBf8), codes & 0xff);
  }

  template <bool kBf8A, bool kBf8B>
  static void MfmaFp8(Words<2> a, Words<2> b, float (&d)[4]) {
    MfmaFormats(Format(kBf8A), Format(kBf8B), a, b, d);
  }
  static void MfmaBf16(Words<2> a, Words<2> b, float (&d)[4]);
  static void MfmaInt8(Words<2> a, Words<2> b, int32_t (&d)[4]);

 private:
  // As on the hardware, the architecture decides what a byte means.
  static Fp8Format Format(bool bf8);
  static void MfmaFormats(Fp8Format of_a, Fp8Format of_b, Words<2> a, Words<2> b, float (&d)[4]);
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_CDNA_H_
