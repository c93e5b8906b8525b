// fp8 casts. What is left after the last whole vector goes to the portable path.

#include "kernels/cpu/avx2/vectors.h"
#include "kernels/formats/fp8_codec.h"

namespace muster::kernels::cpu::avx2 {
namespace {

MUSTER_AVX2 inline __m256i Splat(int32_t value) { return _mm256_set1_epi32(value); }
MUSTER_AVX2 inline __m256 SplatBits(int32_t bits) { return _mm256_castsi256_ps(Splat(bits)); }

MUSTER_AVX2 inline __m256i EncodeE8m0(__m256i bits, __m256i ceiling) {
  __m256i code =
      _mm256_srli_epi32(_mm256_add_epi32(bits, Splat(kF32HalfMantissa)), kF32MantissaBits);
  code = _mm256_andnot_si256(_mm256_cmpgt_epi32(Splat(kE8m0FirstTie), bits), code);
  const __m256i invalid = _mm256_or_si256(_mm256_cmpgt_epi32(Splat(1), bits),
                                          _mm256_cmpgt_epi32(bits, Splat(kF32Infinity)));
  return _mm256_or_si256(_mm256_min_epi32(code, ceiling), _mm256_srli_epi32(invalid, 24));
}

// The codes of eight values, without their signs.
template <Fp8Format kFormat>
MUSTER_AVX2 inline __m256i EncodeMagnitudes(__m256i bits, __m256i ceiling) {
  constexpr Fp8Codec kF32(kFormat);
  const __m256i magnitude = _mm256_and_si256(bits, Splat(kF32Magnitude));
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(magnitude, kF32.dropped), Splat(1));
  const __m256i nudge = _mm256_add_epi32(odd, Splat((1 << (kF32.dropped - 1)) - 1 - kF32.rebias));
  const __m256i normal = _mm256_srai_epi32(_mm256_add_epi32(magnitude, nudge), kF32.dropped);
  const __m256 sum =
      _mm256_add_ps(_mm256_castsi256_ps(magnitude), SplatBits(kF32.subnormal_rounder));
  const __m256i subnormal =
      _mm256_sub_epi32(_mm256_castps_si256(sum), Splat(kF32.subnormal_rounder));
  const __m256i is_subnormal = _mm256_cmpgt_epi32(Splat(kF32.least_normal), magnitude);
  const __m256i code =
      _mm256_blendv_epi8(_mm256_min_epi32(normal, ceiling), subnormal, is_subnormal);
  const __m256i is_nan = _mm256_cmpgt_epi32(magnitude, Splat(kF32Infinity));
  return _mm256_max_epi32(code, _mm256_and_si256(is_nan, Splat(Spec(kFormat).nan)));
}

template <Fp8Format kFormat>
MUSTER_AVX2 inline __m256i Encode32(const float* in, __m256i ceiling) {
  __m256i codes[4];
  if constexpr (kFormat == Fp8Format::kE8m0fnu) {
    for (int i = 0; i < 4; ++i) codes[i] = EncodeE8m0(Load32Bytes(in + 8 * i), ceiling);
    return NarrowToBytes(codes);
  } else {
    __m256i top_bytes[4];
    for (int i = 0; i < 4; ++i) {
      const __m256i bits = Load32Bytes(in + 8 * i);
      codes[i] = EncodeMagnitudes<kFormat>(bits, ceiling);
      top_bytes[i] = _mm256_srli_epi32(bits, 24);
    }
    const __m256i bytes = NarrowToBytes(codes);
    __m256i signs = _mm256_and_si256(NarrowToBytes(top_bytes), _mm256_set1_epi8(INT8_MIN));
    if constexpr (!Spec(kFormat).has_negative_zero) {
      signs = _mm256_andnot_si256(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()), signs);
    }
    return _mm256_or_si256(bytes, signs);
  }
}

// F16C converts subnormals at full speed, so a code that fits in an f16 goes through one.
template <Fp8Format kFormat>
MUSTER_AVX2 inline void Decode16ThroughF16(const uint8_t* in, __m256& low, __m256& high) {
  constexpr Fp8Spec kSpec = Spec(kFormat);
  const __m256i codes = _mm256_cvtepi8_epi16(Load16Bytes(in));
  __m256i halves = _mm256_slli_epi16(codes, 10 - kSpec.mantissa_bits);
  if constexpr (kFormat != Fp8Format::kE5m2) {
    // Sign extension has put the sign in bit 15, and a stray copy in the exponent's top bit.
    halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), halves);
    const __m256i is_nan =
        kSpec.has_negative_zero
            ? _mm256_cmpeq_epi16(_mm256_or_si256(codes, _mm256_set1_epi16(INT8_MIN)),
                                 _mm256_set1_epi16(-1))
            : _mm256_cmpeq_epi16(codes, _mm256_set1_epi16(INT8_MIN));
    halves = _mm256_or_si256(halves, is_nan);
  }
  low = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
  high = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
  if constexpr (kFormat != Fp8Format::kE5m2) {
    constexpr int kF16Bias = 15;
    low = _mm256_mul_ps(low, SplatBits(PowerOfTwoBits(kF16Bias - kSpec.bias)));
    high = _mm256_mul_ps(high, SplatBits(PowerOfTwoBits(kF16Bias - kSpec.bias)));
  }
}

// For e8m0fnu, and for e5m2fnuz, whose top exponent an f16 would take for infinity.
template <Fp8Format kFormat>
MUSTER_AVX2 inline __m256 Decode8(const uint8_t* in) {
  const __m256i codes = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(in)));
  __m256i bits;
  if constexpr (kFormat == Fp8Format::kE8m0fnu) {
    bits = _mm256_max_epi32(_mm256_slli_epi32(codes, kF32MantissaBits), Splat(kE8m0Least));
  } else {
    constexpr Fp8Codec kF32(kFormat);
    const __m256i sign = _mm256_and_si256(codes, Splat(kFp8SignBit));
    const __m256 normal = _mm256_castsi256_ps(_mm256_add_epi32(
        _mm256_slli_epi32(_mm256_xor_si256(codes, sign), kF32.dropped), Splat(kF32.rebias)));
    const __m256 subnormal =
        _mm256_fmsub_ps(normal, _mm256_set1_ps(2), SplatBits(kF32.least_normal));
    bits = _mm256_or_si256(_mm256_castps_si256(_mm256_min_ps(normal, subnormal)),
                           _mm256_slli_epi32(sign, 24));
  }
  return _mm256_castsi256_ps(
      _mm256_or_si256(bits, _mm256_cmpeq_epi32(codes, Splat(Spec(kFormat).nan))));
}

template <Fp8Format kFormat>
MUSTER_AVX2 void Encode(Overflow overflow, const float* in, int64_t count, uint8_t* out) {
  const __m256i ceiling = Splat(OverflowCode(kFormat, overflow));
  int64_t i = 0;
  for (; i + 32 <= count; i += 32) Store32Bytes(out + i, Encode32<kFormat>(in + i, ceiling));
  if (i < count) PortableRoutines().to_fp8(kFormat, overflow, In(in + i, 1, count - i), out + i);
}

MUSTER_AVX2 inline void Put(std::byte* out, __m256i bytes, bool stream) {
  stream ? _mm256_stream_si256(reinterpret_cast<__m256i*>(out), bytes) : Store32Bytes(out, bytes);
}

template <Fp8Format kFormat, FloatType kType>
MUSTER_AVX2 inline void Decode16(const uint8_t* in, std::byte* out, bool stream) {
  if constexpr (kFormat == Fp8Format::kE8m0fnu && kType == FloatType::kBf16) {
    const __m256i codes = _mm256_cvtepu8_epi16(Load16Bytes(in));
    const __m256i bits = _mm256_max_epi16(_mm256_slli_epi16(codes, kF32MantissaBits - 16),
                                          _mm256_set1_epi16(kE8m0Least >> 16));
    const __m256i is_nan = _mm256_cmpeq_epi16(codes, _mm256_set1_epi16(Spec(kFormat).nan));
    return Put(out, _mm256_or_si256(bits, is_nan), stream);
  }
  __m256 low;
  __m256 high;
  if constexpr (kFormat == Fp8Format::kE5m2fnuz || kFormat == Fp8Format::kE8m0fnu) {
    low = Decode8<kFormat>(in);
    high = Decode8<kFormat>(in + 8);
  } else {
    Decode16ThroughF16<kFormat>(in, low, high);
  }
  if constexpr (kType == FloatType::kF32) {
    Put(out, _mm256_castps_si256(low), stream);
    Put(out + 32, _mm256_castps_si256(high), stream);
  } else if constexpr (kType == FloatType::kF16) {
    const __m256i halves = _mm256_setr_m128i(_mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT),
                                             _mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT));
    Put(out, halves, stream);
  } else {
    // Every fp8 value is exact in bf16, so nothing is rounded.
    const __m256i halves = _mm256_packus_epi32(_mm256_srli_epi32(_mm256_castps_si256(low), 16),
                                               _mm256_srli_epi32(_mm256_castps_si256(high), 16));
    Put(out, _mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0)), stream);
  }
}

template <Fp8Format kFormat, FloatType kType>
MUSTER_AVX2 void Decode(const uint8_t* in, int64_t count, std::byte* out, bool stream) {
  constexpr int64_t kSize = SizeOf(kType);
  const auto portably = [&](int64_t first, int64_t end) {
    if (first == end) return;
    PortableRoutines().from_fp8(kFormat, in + first, {kType, out + kSize * first, 1, end - first},
                                false);
  };
  int64_t i = stream ? std::min(ElementsToCacheLine(out, kSize), count) : 0;
  portably(0, i);
  for (; i + 16 <= count; i += 16) Decode16<kFormat, kType>(in + i, out + kSize * i, stream);
  portably(i, count);
  if (stream) _mm_sfence();
}

constexpr std::array kEncoders = {Encode<kFp8Formats[0]>, Encode<kFp8Formats[1]>,
                                  Encode<kFp8Formats[2]>, Encode<kFp8Formats[3]>,
                                  Encode<kFp8Formats[4]>};
template <FloatType kType>
constexpr std::array kDecoders = {Decode<kFp8Formats[0], kType>, Decode<kFp8Formats[1], kType>,
                                  Decode<kFp8Formats[2], kType>, Decode<kFp8Formats[3], kType>,
                                  Decode<kFp8Formats[4], kType>};

}  // namespace

void ToFp8(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out) {
  const auto* in = reinterpret_cast<const float*>(row.data);
  kEncoders[static_cast<size_t>(format)](overflow, in, row.cols, out);
}

void FromFp8(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream) {
  static constexpr std::array kByType = {kDecoders<kFloatTypes[0]>, kDecoders<kFloatTypes[1]>,
                                         kDecoders<kFloatTypes[2]>};
  kByType[static_cast<size_t>(row.type)][static_cast<size_t>(format)](in, row.cols, row.data,
                                                                      stream);
}

void DecodeFp8(Fp8Format format, const uint8_t* in, int64_t count, float* out) {
  FromFp8(format, in, Out(out, 1, count), /*stream=*/false);
}

}  // namespace muster::kernels::cpu::avx2
