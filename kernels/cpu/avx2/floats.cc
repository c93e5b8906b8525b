// Conversions and arithmetic on the wide types.

#include <cstring>

#include "kernels/cpu/avx2/vectors.h"
#include "kernels/cpu/loops.h"

namespace muster::kernels::cpu::avx2 {

MUSTER_AVX2 void Widen(FloatType type, const std::byte* in, int64_t count, float* out) {
  if (type == FloatType::kBf16) return loops::Widen<Bf16>(in, count, out);
  int64_t i = 0;
  for (; type == FloatType::kF16 && i + 8 <= count; i += 8) {
    _mm256_storeu_ps(out + i, _mm256_cvtph_ps(Load16Bytes(in + 2 * i)));
  }
  if (i < count) PortableRoutines().widen(type, in + 2 * i, count - i, out + i);
}

MUSTER_AVX2 void Narrow(FloatType type, const float* in, int64_t count, std::byte* out) {
  if (type == FloatType::kBf16) return loops::Narrow<ToBf16>(in, count, out);
  int64_t i = 0;
  for (; type == FloatType::kF16 && i + 8 <= count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(out + 2 * i, &halves, sizeof halves);
  }
  if (i < count) PortableRoutines().narrow(type, in + i, count - i, out + 2 * i);
}

MUSTER_AVX2 int32_t GreatestMagnitudeBits(FloatsIn row) {
  return loops::GreatestMagnitudeBits(row);
}

MUSTER_AVX2 void Divide(const float* in, int64_t count, float divisor, float* out) {
  loops::Divide(in, count, divisor, out);
}

MUSTER_AVX2 void Finish(const Unscaled& unscaled, float* out) { loops::Finish(unscaled, out); }

}  // namespace muster::kernels::cpu::avx2
