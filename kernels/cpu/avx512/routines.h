// The AVX-512 path's own entries in Routines, which states their contracts.

#ifndef MUSTER_KERNELS_CPU_AVX512_ROUTINES_H_
#define MUSTER_KERNELS_CPU_AVX512_ROUTINES_H_

#include "kernels/cpu/routines.h"

// Functions are marked one by one, for the reason given at MUSTER_AVX2.
#define MUSTER_AVX512 \
  __attribute__((     \
      target("avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512vbmi,avx512vnni,avx512bf16")))

namespace muster::kernels::cpu::avx512 {

void ToFp8(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out);
void FromFp8(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream);

int32_t GreatestMagnitudeBits(FloatsIn row);
void QuantizeFp8(Fp8Format format, FloatsIn row, float scale, uint8_t* codes);
void QuantizeMx(Fp8Format format, FloatsIn row, uint8_t* scales, uint8_t* codes);
void QuantizeInt4(FloatsIn row, int64_t group_size, bool with_zero_points, Int4Grid* grids,
                  uint8_t* codes);
void Transpose(Matrix<const uint8_t> in, Matrix<uint8_t> out, bool stream);

void Fp8Matmul(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
               const Threads& threads);
void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads);

// What those two are made of. Intel's CPUs had no dot products of bf16 before 2023.
bool HasBf16();
void Fp8MatmulInBf16(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
                     const Threads& threads);
void MultiplyFloats(const Gemm& gemm, const Threads& threads);
// For up to kFewRows rows of A.
void Int4FewRows(const Activations& a, const Int4Weights& b, const StoreSums& store,
                 const Threads& threads);

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_ROUTINES_H_
