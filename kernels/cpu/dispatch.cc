// Decides at run time which paths may be used.

#include "kernels/cpu/routines.h"

#ifdef __x86_64__
#include <cpuid.h>

#include "kernels/cpu/avx2/routines.h"
#include "kernels/cpu/avx512/routines.h"
#endif

namespace muster::kernels::cpu {

#ifdef __x86_64__

namespace {

constexpr Routines kAvx2 = {.widen = avx2::Widen,
                            .narrow = avx2::Narrow,
                            .greatest_magnitude_bits = avx2::GreatestMagnitudeBits,
                            .divide = avx2::Divide,
                            .finish = avx2::Finish,
                            .to_fp8 = avx2::ToFp8,
                            .encodes_any_type = false,
                            .from_fp8 = avx2::FromFp8,
                            .quantize_group = avx2::QuantizeGroup,
                            .pack = avx2::Pack,
                            .unpack = avx2::Unpack,
                            .fp8_matmul = avx2::Fp8Matmul,
                            .int4_matmul = avx2::Int4Matmul};

// The rest is bound by memory, and gains nothing from wider vectors.
constexpr Routines kAvx512 = [] {
  Routines routines = kAvx2;
  routines.to_fp8 = avx512::ToFp8;
  routines.encodes_any_type = true;
  routines.from_fp8 = avx512::FromFp8;
  routines.greatest_magnitude_bits = avx512::GreatestMagnitudeBits;
  routines.quantize_fp8 = avx512::QuantizeFp8;
  routines.quantize_mx = avx512::QuantizeMx;
  routines.quantize_int4 = avx512::QuantizeInt4;
  routines.transpose = avx512::Transpose;
  routines.fp8_matmul = avx512::Fp8Matmul;
  routines.int4_matmul = avx512::Int4Matmul;
  return routines;
}();

// Clang 14's __builtin_cpu_supports does not know this feature.
bool HasF16c() {
  unsigned int eax = 0;
  unsigned int ebx = 0;
  unsigned int ecx = 0;
  unsigned int edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

}  // namespace

const Routines* Avx2Routines() {
  static const bool supported = [] {
    __builtin_cpu_init();  // The caller may be a static initialiser.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && HasF16c();
  }();
  return supported ? &kAvx2 : nullptr;
}

bool avx512::HasBf16() { return __builtin_cpu_supports("avx512bf16") != 0; }

const Routines* Avx512Routines() {
  const bool supported = Avx2Routines() != nullptr && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512vl") &&
                         __builtin_cpu_supports("avx512vbmi") &&
                         __builtin_cpu_supports("avx512vnni");
  return supported ? &kAvx512 : nullptr;
}

#else

const Routines* Avx2Routines() { return nullptr; }
const Routines* Avx512Routines() { return nullptr; }

#endif

}  // namespace muster::kernels::cpu
