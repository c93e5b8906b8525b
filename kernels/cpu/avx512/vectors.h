// Vector idioms that several AVX-512 kernels share.

#ifndef MUSTER_KERNELS_CPU_AVX512_VECTORS_H_
#define MUSTER_KERNELS_CPU_AVX512_VECTORS_H_

#include <array>

// GCC 12 warns about the deliberately undefined vectors in its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/avx512/routines.h"

namespace muster::kernels::cpu::avx512 {

// The first `count` bytes of a vector, for any count.
inline __mmask64 FirstBytes(int64_t count) {
  return count >= 64 ? ~__mmask64{0} : count <= 0 ? 0 : (__mmask64{1} << count) - 1;
}

template <typename Byte>
constexpr std::array<uint8_t, 64> BytesOf(Byte byte_at) {
  std::array<uint8_t, 64> bytes = {};
  for (int i = 0; i < 64; ++i) bytes[i] = byte_at(i);
  return bytes;
}

// Adds two products of bf16 to each sum. The instruction takes subnormals for zero.
MUSTER_AVX512 inline __m512 AddProducts(__m512 sums, __m512i a, __m512i b) {
  return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
}

// Looks up both bytes of the bf16 or f16 of each code, which leaves no special case.
class Fp8Decoder {
 public:
  MUSTER_AVX512 Fp8Decoder(Fp8Format format, FloatType type) {
    const uint8_t* table = Table(format, type);
    for (int i = 0; i < 8; ++i) parts_[i] = _mm512_load_si512(table + 64 * i);
  }

  // Of each 16 codes, halves[0] gets the first eight and halves[1] the rest.
  MUSTER_AVX512 void Decode(__m512i codes, __m512i (&halves)[2]) const {
    const __mmask64 upper = _mm512_movepi8_mask(codes);
    const __m512i low = LookUp(codes, upper, parts_);
    const __m512i high = LookUp(codes, upper, parts_ + 4);
    halves[0] = _mm512_unpacklo_epi8(low, high);
    halves[1] = _mm512_unpackhi_epi8(low, high);
  }

 private:
  // The 256 low bytes, and then the high ones.
  static const uint8_t* Table(Fp8Format format, FloatType type);

  // Each lookup leaves alone the indices that are the other's.
  MUSTER_AVX512 static __m512i LookUp(__m512i codes, __mmask64 upper, const __m512i* parts) {
    codes = _mm512_mask2_permutex2var_epi8(parts[0], codes, _knot_mask64(upper), parts[1]);
    return _mm512_mask2_permutex2var_epi8(parts[2], codes, upper, parts[3]);
  }

  __m512i parts_[8];
};

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_VECTORS_H_
