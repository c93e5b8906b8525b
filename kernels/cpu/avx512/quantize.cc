// Quantisers that widen, scale and encode in registers, and the transpose of their codes.

#include <algorithm>

#include "kernels/cpu/avx512/encoder.h"
#include "kernels/cpu/loops.h"

namespace muster::kernels::cpu::avx512 {
namespace {

// Each of these reads a row, and then works on it for longer than the hardware looks ahead.
constexpr int64_t kAheadBytes = 2048;

// 16 values from `first` on, with zeros from `end`.
template <FloatType kType>
MUSTER_AVX512 inline __m512 Load16(const std::byte* row, int64_t first, int64_t end) {
  const std::byte* in = row + first * SizeOf(kType);
  const auto present = static_cast<__mmask16>(FirstBytes(end - first));
  if constexpr (kType == FloatType::kF32) {
    return _mm512_maskz_loadu_ps(present, in);
  } else if constexpr (kType == FloatType::kF16) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(present, in));
  } else {
    return _mm512_castsi512_ps(
        _mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(present, in)), 16));
  }
}

MUSTER_AVX512 inline __m512i MagnitudeBits(__m512 values) {
  return _mm512_and_si512(_mm512_castps_si512(values), _mm512_set1_epi32(INT32_MAX));
}

MUSTER_AVX512 inline __m512i RoundToOdd(__m512 first, __m512 second) {
  return avx512::RoundToOdd(_mm512_castps_si512(first), _mm512_castps_si512(second));
}

// A true division: multiplying by the reciprocal would move ties.
struct ByScale {
  MUSTER_AVX512 __m512i operator()(int64_t /*first*/, __m512 low, __m512 high) const {
    const __m512 by = _mm512_set1_ps(scale);
    return RoundToOdd(_mm512_div_ps(low, by), _mm512_div_ps(high, by));
  }
  float scale;
};

// The reciprocal of a power of two is exact.
struct ByBlock {
  MUSTER_AVX512 __m512i operator()(int64_t first, __m512 low, __m512 high) const {
    const uint8_t scale = scales[first / kMxBlock] = MxScaleFor(
        codec, _mm512_reduce_max_epi32(_mm512_max_epi32(MagnitudeBits(low), MagnitudeBits(high))));
    const __m512 times = _mm512_set1_ps(FromE8m0(scale == kE8m0Nan ? scale : 254 - scale));
    return RoundToOdd(_mm512_mul_ps(low, times), _mm512_mul_ps(high, times));
  }
  Fp8Codec codec;
  uint8_t* scales;
};

// Up to 64 values. `scale` takes 32 at a time, and gives them as the encoder wants them.
template <FloatType kType, typename Scale>
[[gnu::always_inline]] MUSTER_AVX512 inline void Encode64(const Encoder& encoder,
                                                          const Scale& scale, const std::byte* row,
                                                          int64_t first, int64_t count,
                                                          uint8_t* codes) {
  const std::byte* in = row + first * SizeOf(kType);
  __m512i halves[2] = {};
#pragma GCC unroll 2
  for (int64_t i = 0; i < 64; i += 32) {
    if (i >= count) break;
    Prefetch(in + i * SizeOf(kType), kAheadBytes);
    halves[i / 32] =
        scale(first + i, Load16<kType>(in, i, count), Load16<kType>(in, i + 16, count));
  }
  _mm512_mask_storeu_epi8(codes + first, FirstBytes(count), encoder.Encode(halves[0], halves[1]));
}

template <FloatType kType, typename Scale>
MUSTER_AVX512 void EncodeRow(Fp8Format format, FloatsIn row, Scale scale, uint8_t* codes) {
  const Encoder encoder{Fp8Codec(format)};
  int64_t i = 0;
  for (; i + 64 <= row.cols; i += 64) Encode64<kType>(encoder, scale, row.data, i, 64, codes);
  Encode64<kType>(encoder, scale, row.data, i, row.cols - i, codes);
}

template <typename Scale>
constexpr std::array kRowEncoders = {EncodeRow<kFloatTypes[0], Scale>,
                                     EncodeRow<kFloatTypes[1], Scale>,
                                     EncodeRow<kFloatTypes[2], Scale>};

template <FloatType kType>
MUSTER_AVX512 inline Int4Grid GridOf(const std::byte* in, int64_t count, bool with_zero_point) {
  // As integers, the greatest is the highest value if signed, and the lowest if not. A NaN is
  // beyond both.
  __m512i high = _mm512_setzero_si512();
  __m512i low = _mm512_set1_epi32(INT32_MIN);
  for (int64_t i = 0; i < count; i += 16) {
    Prefetch(in + i * SizeOf(kType), kAheadBytes);
    const __m512i bits = _mm512_castps_si512(Load16<kType>(in, i, i + 16));
    high = _mm512_max_epi32(high, bits);
    low = _mm512_max_epu32(low, bits);
  }
  const int32_t above = _mm512_reduce_max_epi32(high);
  const auto below = static_cast<int32_t>(_mm512_reduce_max_epu32(low) & INT32_MAX);
  if (std::max(above, below) >= kF32Infinity) return NonFiniteGrid();
  return ChooseGrid(-std::bit_cast<float>(below), std::bit_cast<float>(above), with_zero_point);
}

// All the grids come first, so that no division waits for its own.
template <FloatType kType>
MUSTER_AVX512 void EncodeGroups(FloatsIn row, int64_t size, bool with_zero_points, Int4Grid* grids,
                                uint8_t* codes) {
  for (int64_t first = 0, group = 0; first < row.cols; first += size, ++group) {
    grids[group] = GridOf<kType>(row.data + first * SizeOf(kType), size, with_zero_points);
  }
  for (int64_t i = 0; i < row.cols; ++grids) {
    const __m512 scale = _mm512_set1_ps(ToFloat(grids->scale));
    const __mmask16 finite = _mm512_cmp_ps_mask(scale, scale, _CMP_ORD_Q);
    const __m512i zero_point = _mm512_set1_epi32(grids->zero_point);
    for (const int64_t end = i + size; i < end; i += 16) {
      const __m512i steps = _mm512_maskz_cvtps_epi32(
          finite, _mm512_div_ps(Load16<kType>(row.data, i, i + 16), scale));
      const __m512i code =
          _mm512_max_epi32(_mm512_add_epi32(steps, zero_point), _mm512_setzero_si512());
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(codes + i),
          _mm512_cvtepi32_epi8(_mm512_min_epi32(code, _mm512_set1_epi32(kInt4LargestCode))));
    }
  }
}

}  // namespace

void QuantizeFp8(Fp8Format format, FloatsIn row, float scale, uint8_t* codes) {
  kRowEncoders<ByScale>[static_cast<size_t>(row.type)](format, row, {scale}, codes);
}

void QuantizeMx(Fp8Format format, FloatsIn row, uint8_t* scales, uint8_t* codes) {
  kRowEncoders<ByBlock>[static_cast<size_t>(row.type)](format, row, {Fp8Codec(format), scales},
                                                       codes);
}

void QuantizeInt4(FloatsIn row, int64_t group_size, bool with_zero_points, Int4Grid* grids,
                  uint8_t* codes) {
  static constexpr std::array kEncoders = {
      EncodeGroups<kFloatTypes[0]>, EncodeGroups<kFloatTypes[1]>, EncodeGroups<kFloatTypes[2]>};
  kEncoders[static_cast<size_t>(row.type)](row, group_size, with_zero_points, grids, codes);
}

// Each quarter of a vector holds a row of one square of 16. Four rounds of interleaving turn the
// four squares at once, which leaves a whole column in each vector.
MUSTER_AVX512 void Transpose(Matrix<const uint8_t> in, Matrix<uint8_t> out, bool stream) {
  stream &= in.rows == kCacheLine &&
            (reinterpret_cast<uintptr_t>(out.data) | out.stride) % kCacheLine == 0;
  for (int64_t col = 0; col < in.cols; col += 16) {
    __m512i lines[16] = {};
#pragma GCC unroll 64
    for (int row = 0; row < 64; ++row) {
      lines[row % 16] = _mm512_mask_broadcast_i32x4(
          lines[row % 16], 0xf << row / 16 * 4,
          _mm_loadu_si128(reinterpret_cast<const __m128i*>(in.data + row * in.stride + col)));
    }
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) {
      __m512i mixed[16];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        mixed[2 * i] = _mm512_unpacklo_epi8(lines[i], lines[i + 8]);
        mixed[2 * i + 1] = _mm512_unpackhi_epi8(lines[i], lines[i + 8]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) lines[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int j = 0; j < 16; ++j) {
      if (col + j >= in.cols) break;
      if (stream) {
        _mm512_stream_si512(reinterpret_cast<__m512i*>(out.Row(col + j)), lines[j]);
      } else {
        _mm512_mask_storeu_epi8(out.Row(col + j), FirstBytes(in.rows), lines[j]);
      }
    }
  }
  if (stream) _mm_sfence();
}

MUSTER_AVX512 int32_t GreatestMagnitudeBits(FloatsIn row) {
  return loops::GreatestMagnitudeBits(row);
}

}  // namespace muster::kernels::cpu::avx512
