// One function for each instruction of gfx942 and gfx950, of which only those on fp8 and the MFMAs
// are missing elsewhere. emulated/cdna.h mirrors it.

#ifndef MUSTER_KERNELS_HIP_CDNA_H_
#define MUSTER_KERNELS_HIP_CDNA_H_

#include <bit>

#include "kernels/gpu/runtime.h"

namespace muster::kernels::hip {

// AMD calls an architecture's e4m3 format fp8, and its e5m2 format bf8.
struct Cdna : gpu::CommonInstructions {
  template <typename T>
  using Four = T __attribute__((ext_vector_type(4)));

  MUSTER_DEVICE static int32_t ShuffleXor(int32_t value, int mask) {
    return __shfl_xor(value, mask);
  }

  MUSTER_DEVICE static uint32_t Perm(uint32_t upper, uint32_t lower, uint32_t selector) {
    return __builtin_amdgcn_perm(upper, lower, selector);
  }

  MUSTER_DEVICE static float FromF16(uint16_t bits) { return std::bit_cast<_Float16>(bits); }

  MUSTER_DEVICE static uint32_t PackF16(float low, float high) {
    return std::bit_cast<uint16_t>(static_cast<_Float16>(low)) |
           uint32_t{std::bit_cast<uint16_t>(static_cast<_Float16>(high))} << 16;
  }

  // In the lower half. Two of these may not write the halves of one register back to back.
  template <bool kBf8>
  MUSTER_DEVICE static uint32_t ToFp8x2(float low, float high) {
    return kBf8 ? __builtin_amdgcn_cvt_pk_bf8_f32(low, high, 0, false)
                : __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false);
  }

  // The lowest byte.
  template <bool kBf8>
  MUSTER_DEVICE static float FromFp8(uint32_t codes) {
    return kBf8 ? __builtin_amdgcn_cvt_f32_bf8(codes, 0) : __builtin_amdgcn_cvt_f32_fp8(codes, 0);
  }

  template <bool kBf8A, bool kBf8B>
  MUSTER_DEVICE static void MfmaFp8(gpu::Words<2> a, gpu::Words<2> b, float (&d)[4]) {
    const auto x = std::bit_cast<int64_t>(a);
    const auto y = std::bit_cast<int64_t>(b);
    if constexpr (!kBf8A && !kBf8B) {
      Unpack(__builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, y, Pack(d), 0, 0, 0), d);
    } else if constexpr (!kBf8A) {
      Unpack(__builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(x, y, Pack(d), 0, 0, 0), d);
    } else if constexpr (kBf8B) {
      Unpack(__builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(x, y, Pack(d), 0, 0, 0), d);
    } else {
      Unpack(__builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(x, y, Pack(d), 0, 0, 0), d);
    }
  }

  MUSTER_DEVICE static void MfmaBf16(gpu::Words<2> a, gpu::Words<2> b, float (&d)[4]) {
    Unpack(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
               std::bit_cast<Four<int16_t>>(a), std::bit_cast<Four<int16_t>>(b), Pack(d), 0, 0, 0),
           d);
  }

  MUSTER_DEVICE static void MfmaInt8(gpu::Words<2> a, gpu::Words<2> b, int32_t (&d)[4]) {
    Unpack(__builtin_amdgcn_mfma_i32_16x16x32_i8(std::bit_cast<int64_t>(a),
                                                 std::bit_cast<int64_t>(b), Pack(d), 0, 0, 0),
           d);
  }

 private:
  template <typename T>
  MUSTER_DEVICE static Four<T> Pack(const T (&d)[4]) {
    return {d[0], d[1], d[2], d[3]};
  }

  template <typename Vector, typename T>
  MUSTER_DEVICE static void Unpack(Vector sums, T (&d)[4]) {
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) d[i] = sums[i];
  }
};

}  // namespace muster::kernels::hip

#endif  // MUSTER_KERNELS_HIP_CDNA_H_
