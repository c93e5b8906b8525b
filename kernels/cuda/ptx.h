// One function for each instruction that sm_80 and later share. emulated/ptx.h mirrors it.

#ifndef MUSTER_KERNELS_CUDA_PTX_H_
#define MUSTER_KERNELS_CUDA_PTX_H_

#include "kernels/formats/fp8.h"
#include "kernels/gpu/runtime.h"

namespace muster::kernels::cuda {

#define MUSTER_MMA(shape_and_types, sum)                                          \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

struct Ptx : gpu::CommonInstructions {
  MUSTER_DEVICE static int32_t ShuffleXor(int32_t value, int mask) {
    return __shfl_xor_sync(~0U, value, mask);
  }

  template <uint32_t kSelector>
  MUSTER_DEVICE static uint32_t Permute(uint32_t a, uint32_t b) {
    return __byte_perm(a, b, kSelector);
  }

  MUSTER_DEVICE static float FromF16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }

  // Every cvt to a pair takes the upper one first.
  MUSTER_DEVICE static uint32_t PackF16(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }

  MUSTER_DEVICE static uint32_t PackBf16(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }

  // sm_80 has only the fused form.
  MUSTER_DEVICE static uint32_t AddBf16x2(uint32_t a, uint32_t b) {
    uint32_t sum;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(0x3f803f80), "r"(b));
    return sum;
  }

  MUSTER_DEVICE static uint32_t MultiplyF16x2(uint32_t a, uint32_t b) {
    uint32_t product;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(product) : "r"(a), "r"(b));
    return product;
  }

  MUSTER_DEVICE static void MmaF16(gpu::Words<4> a, gpu::Words<2> b, float (&d)[4]) {
    MUSTER_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  }
  MUSTER_DEVICE static void MmaBf16(gpu::Words<4> a, gpu::Words<2> b, float (&d)[4]) {
    MUSTER_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  }
  MUSTER_DEVICE static void MmaInt8(gpu::Words<4> a, gpu::Words<2> b, int32_t (&d)[4]) {
    MUSTER_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  }

#if __CUDA_ARCH__ >= 890
  MUSTER_DEVICE static bool HasFp8() { return true; }

  template <Fp8Format kA, Fp8Format kB>
  MUSTER_DEVICE static void MmaFp8(gpu::Words<4> a, gpu::Words<2> b, float (&d)[4]) {
    constexpr bool kWideA = kA == Fp8Format::kE5m2;
    constexpr bool kWideB = kB == Fp8Format::kE5m2;
    if constexpr (!kWideA && !kWideB) MUSTER_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
    if constexpr (!kWideA && kWideB) MUSTER_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
    if constexpr (kWideA && !kWideB) MUSTER_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
    if constexpr (kWideA && kWideB) MUSTER_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  }

  MUSTER_DEVICE static uint32_t ToE4m3x2(float low, float high) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
  }

  MUSTER_DEVICE static uint32_t ToE5m2x2(float low, float high) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
  }

  MUSTER_DEVICE static uint32_t FromE4m3x2(uint16_t codes) {
    uint32_t pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
    return pair;
  }
#else
  MUSTER_DEVICE static bool HasFp8() { return false; }
  template <Fp8Format kA, Fp8Format kB>
  MUSTER_DEVICE static void MmaFp8(gpu::Words<4> /*a*/, gpu::Words<2> /*b*/, float (&/*d*/)[4]) {
    __builtin_unreachable();
  }
  MUSTER_DEVICE static uint32_t ToE4m3x2(float /*low*/, float /*high*/) { __builtin_unreachable(); }
  MUSTER_DEVICE static uint32_t ToE5m2x2(float /*low*/, float /*high*/) { __builtin_unreachable(); }
  MUSTER_DEVICE static uint32_t FromE4m3x2(uint16_t /*codes*/) { __builtin_unreachable(); }
#endif
};

#undef MUSTER_MMA

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_PTX_H_
