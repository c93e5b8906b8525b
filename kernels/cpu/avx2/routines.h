// The AVX2 path's entries in Routines, which states their contracts.

#ifndef MUSTER_KERNELS_CPU_AVX2_ROUTINES_H_
#define MUSTER_KERNELS_CPU_AVX2_ROUTINES_H_

#include "kernels/cpu/routines.h"

// Functions are marked one by one. Were whole files built with -mavx2, the linker could keep their
// copy of an inline function that the portable path also calls.
#define MUSTER_AVX2 __attribute__((target("avx2,fma,f16c")))

namespace muster::kernels::cpu::avx2 {

MUSTER_AVX2 void Widen(FloatType type, const std::byte* in, int64_t count, float* out);
MUSTER_AVX2 void Narrow(FloatType type, const float* in, int64_t count, std::byte* out);
MUSTER_AVX2 int32_t GreatestMagnitudeBits(FloatsIn row);
MUSTER_AVX2 void Divide(const float* in, int64_t count, float divisor, float* out);
MUSTER_AVX2 void Finish(const Unscaled& unscaled, float* out);

void ToFp8(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out);
void FromFp8(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream);

MUSTER_AVX2 Int4Grid QuantizeGroup(const float* in, int64_t count, bool with_zero_point,
                                   uint8_t* codes);
MUSTER_AVX2 void Pack(const uint8_t* codes, int64_t count, uint8_t* packed);
MUSTER_AVX2 void Unpack(const uint8_t* packed, int64_t count, uint8_t* codes);

void Fp8Matmul(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
               const Threads& threads);
void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads);

// What those two are made of.
void W4a8FewRows(Matrix<const int8_t> a, const Int4Weights& b, const StoreSums& store,
                 const Threads& threads);
void DecodeFp8(Fp8Format format, const uint8_t* in, int64_t count, float* out);
void Multiply(const Gemm& gemm, const Threads& threads);

}  // namespace muster::kernels::cpu::avx2

#endif  // MUSTER_KERNELS_CPU_AVX2_ROUTINES_H_
