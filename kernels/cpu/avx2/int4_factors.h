// Brings the scales and the zero points of int4 weights into the form that products of bytes need.

#ifndef MUSTER_KERNELS_CPU_AVX2_INT4_FACTORS_H_
#define MUSTER_KERNELS_CPU_AVX2_INT4_FACTORS_H_

#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::avx2 {

// Of `count` groups of one row. A zero point is negated, in the low half of its word.
MUSTER_AVX2 inline void LoadFactors(const Int4Weights& b, int64_t row, int64_t first, int64_t count,
                                    float* scales, uint32_t* zero_points) {
  const Bf16* in = &b.scales(row, first);
  const uint8_t* stored = b.zero_points ? &(*b.zero_points)(row, first) : nullptr;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const __m128i zero = _mm_setzero_si128();
    _mm_storeu_ps(scales + i, _mm_castsi128_ps(_mm_unpacklo_epi16(zero, _mm_loadu_si64(in + i))));
    const __m128i points = stored == nullptr
                               ? _mm_set1_epi32(kInt4SymmetricZeroPoint)
                               : _mm_and_si128(_mm_cvtepu8_epi32(_mm_loadu_si32(stored + i)),
                                               _mm_set1_epi32(kInt4LargestCode));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(zero_points + i), _mm_sub_epi16(zero, points));
  }
  for (; i < count; ++i) {
    scales[i] = ToFloat(in[i]);
    zero_points[i] = static_cast<uint16_t>(-b.ZeroPoint(row, first + i));
  }
}

}  // namespace muster::kernels::cpu::avx2

#endif  // MUSTER_KERNELS_CPU_AVX2_INT4_FACTORS_H_
