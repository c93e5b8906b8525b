// Brings int4 weights, and the activations that they meet, into vectors.

#ifndef MUSTER_KERNELS_CPU_AVX512_INT4_DECODERS_H_
#define MUSTER_KERNELS_CPU_AVX512_INT4_DECODERS_H_

#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {

using words::GroupFactors;
using words::kMostGroups;

inline constexpr int64_t kWeights = 32;  // Weights in a vector of bf16, and in the smallest group.

// For each zero point, code - zero point. The bit above a code is not masked off, so it is doubled.
struct alignas(kCacheLine) Steps {
  Bf16 of_code[32];
};
inline constexpr auto kSteps = [] {
  std::array<Steps, 16> steps = {};
  for (int i = 0; i < 16 * 32; ++i) {
    const int difference = i % 16 - i / 32;
    steps[i / 32].of_code[i % 32] = ToBf16(static_cast<float>(difference));
  }
  return steps;
}();

// Decodes a unit of 32 or 128 weights. The larger needs half the shuffles, and a group that large.
template <int64_t kUnit>
struct Decoder;

template <>
struct Decoder<kWeights> {
  // With 16 bytes in each quarter of a vector, quarter q takes columns 4q to 4q + 3 of each half.
  static constexpr auto kShifts = BytesOf([](int i) { return i / 16 * 16 + i % 8 / 2 * 4; });

  MUSTER_AVX512 static void Decode(const uint8_t* packed, __m512i steps, __m512i (&weights)[1]) {
    const __m512i bytes =
        _mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(packed)));
    const __m512i codes = _mm512_multishift_epi64_epi8(_mm512_loadu_si512(&kShifts), bytes);
    weights[0] = _mm512_permutexvar_epi16(codes, steps);
  }

  // Puts activations in the same order.
  MUSTER_AVX512 static void Reorder(const Bf16* in, Bf16* out) {
    const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
    _mm512_store_si512(out, _mm512_permutexvar_epi64(order, _mm512_loadu_si512(in)));
  }
};

template <>
struct Decoder<4 * kWeights> {
  static constexpr auto kEven = BytesOf([](int i) { return i % 2 == 0 ? i : 0; });
  static constexpr auto kOdd = BytesOf([](int i) { return i % 2 == 0 ? i + 1 : 0; });

  // Vector v takes every fourth column, from v.
  MUSTER_AVX512 static void Decode(const uint8_t* packed, __m512i steps, __m512i (&weights)[4]) {
    const __m512i codes = _mm512_loadu_si512(packed);
    weights[0] = _mm512_permutexvar_epi16(codes, steps);
    weights[1] = _mm512_permutexvar_epi16(_mm512_srli_epi16(codes, 4), steps);
    weights[2] = _mm512_permutexvar_epi16(_mm512_srli_epi16(codes, 8), steps);
    weights[3] = _mm512_permutexvar_epi16(_mm512_srli_epi16(codes, 12), steps);
  }

  MUSTER_AVX512 static void Reorder(const Bf16* in, Bf16* out) {
    const __m512i picks[2] = {_mm512_loadu_si512(&kEven), _mm512_loadu_si512(&kOdd)};
    __m512i halves[4];
    for (int i = 0; i < 4; ++i) {
      const Bf16* pair = in + i % 2 * 2 * kWeights;
      halves[i] = _mm512_permutex2var_epi16(_mm512_loadu_si512(pair), picks[i / 2],
                                            _mm512_loadu_si512(pair + kWeights));
    }
    for (int v = 0; v < 4; ++v) {
      _mm512_store_si512(
          out + v * kWeights,
          _mm512_permutex2var_epi16(halves[v % 2 * 2], picks[v / 2], halves[v % 2 * 2 + 1]));
    }
  }
};

template <int64_t kUnit>
MUSTER_AVX512 void Reorder(const Bf16* in, int64_t count, Bf16* out) {
  for (int64_t i = 0; i < count; i += kUnit) Decoder<kUnit>::Reorder(in + i, out + i);
}

MUSTER_AVX512 inline __m512i StepsOf(const GroupFactors& factors, int64_t group) {
  return _mm512_load_si512(reinterpret_cast<const std::byte*>(&kSteps) + factors.steps[group]);
}

// The same in f32, for the instruction that looks up by four bits.
inline constexpr auto kFloatSteps = [] {
  struct alignas(kCacheLine) {
    float of[16][16];
  } steps = {};
  for (int point = 0; point < 16; ++point) {
    for (int code = 0; code < 16; ++code) steps.of[point][code] = static_cast<float>(code - point);
  }
  return steps;
}();

MUSTER_AVX512 inline __m512 FloatStepsOf(const GroupFactors& factors, int64_t group) {
  return _mm512_load_ps(reinterpret_cast<const std::byte*>(&kFloatSteps) + factors.steps[group]);
}

// Of kWeights columns, the even ones and then the odd ones.
MUSTER_AVX512 inline void DecodeToFloats(const uint8_t* packed, __m512 steps, __m512 (&out)[2]) {
  const __m512i codes =
      _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(packed)));
  out[0] = _mm512_permutexvar_ps(codes, steps);
  out[1] = _mm512_permutexvar_ps(_mm512_srli_epi32(codes, 4), steps);
}

// Puts activations in that order.
MUSTER_AVX512 inline void WidenActivations(const Bf16* in, int64_t count, float* out) {
  for (int64_t i = 0; i < count; i += kWeights) {
    const __m512i pairs = _mm512_loadu_si512(in + i);
    _mm512_storeu_si512(out + i, _mm512_slli_epi32(pairs, 16));
    _mm512_storeu_si512(out + i + 16, _mm512_and_si512(pairs, _mm512_set1_epi32(-0x10000)));
  }
}

// Of up to kMostGroups groups of one row.
MUSTER_AVX512 inline void LoadFactors(const Int4Weights& b, int64_t row, int64_t first_group,
                                      int64_t groups, GroupFactors& out) {
  const auto present = static_cast<__mmask16>(FirstBytes(groups));
  const __m256i scales = _mm256_maskz_loadu_epi16(present, &b.scales(row, first_group));
  _mm512_store_si512(out.scales, _mm512_slli_epi32(_mm512_cvtepu16_epi32(scales), 16));
  const __m128i stored = b.zero_points
                             ? _mm_maskz_loadu_epi8(present, &(*b.zero_points)(row, first_group))
                             : _mm_set1_epi8(kInt4SymmetricZeroPoint);
  const __m512i points = _mm512_cvtepu8_epi32(_mm_and_si128(stored, _mm_set1_epi8(0xf)));
  _mm512_store_si512(out.zero_points, _mm512_sub_epi16(_mm512_setzero_si512(), points));
  _mm512_store_si512(out.steps, _mm512_mullo_epi16(points, _mm512_set1_epi16(sizeof(Steps))));
}

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_INT4_DECODERS_H_
