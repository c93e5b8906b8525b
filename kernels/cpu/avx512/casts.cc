// fp8 casts, 64 values at a time.

#include <algorithm>

#include "kernels/cpu/avx512/encoder.h"
#include "kernels/cpu/fp8_tables.h"

namespace muster::kernels::cpu::avx512 {
namespace {

struct alignas(kCacheLine) ByteTable {
  uint8_t bytes[512];
};

constexpr auto TablesFor(FloatType type) {
  std::array<ByteTable, kFp8Formats.size()> tables = {};
  for (size_t format = 0; format < tables.size(); ++format) {
    for (int code = 0; code < 256; ++code) {
      const uint32_t bits = ToBits(type, kFp8Values[format][code]);
      tables[format].bytes[code] = bits & 0xff;
      tables[format].bytes[256 + code] = bits >> 8;
    }
  }
  return tables;
}
constexpr auto kBf16Tables = TablesFor(FloatType::kBf16);
constexpr auto kF16Tables = TablesFor(FloatType::kF16);

// 32 values as bf16, of which only `count` are read.
template <FloatType kType>
MUSTER_AVX512 inline __m512i Load32(const std::byte* in, int64_t count) {
  const __m512i first = _mm512_maskz_loadu_epi8(FirstBytes(count * SizeOf(kType)), in);
  if constexpr (kType == FloatType::kBf16) {
    return first;
  } else if constexpr (kType == FloatType::kF16) {
    return RoundToOdd(_mm512_castps_si512(_mm512_cvtph_ps(_mm512_castsi512_si256(first))),
                      _mm512_castps_si512(_mm512_cvtph_ps(_mm512_extracti64x4_epi64(first, 1))));
  } else {
    return RoundToOdd(first, _mm512_maskz_loadu_epi8(FirstBytes(4 * count - 64), in + 64));
  }
}

template <FloatType kType>
MUSTER_AVX512 void Encode(const Fp8Codec& codec, const std::byte* in, int64_t count, uint8_t* out) {
  constexpr int64_t kHalf = 32 * SizeOf(kType);
  const Encoder encoder(codec);
  for (; count >= 64; count -= 64, in += 2 * kHalf, out += 64) {
    _mm512_storeu_si512(out, encoder.Encode(Load32<kType>(in, 32), Load32<kType>(in + kHalf, 32)));
  }
  const __m512i rest =
      encoder.Encode(Load32<kType>(in, count), Load32<kType>(in + kHalf, count - 32));
  _mm512_mask_storeu_epi8(out, FirstBytes(count), rest);
}

// Up to 64 codes, into kSize vectors.
template <int64_t kSize>
MUSTER_AVX512 inline void Decode64(const Fp8Decoder& decoder, const uint8_t* in, int64_t count,
                                   std::byte* out, bool stream) {
  // Puts the codes where the decoder's unpacking, and ours, will bring them into order.
  __m512i codes = _mm512_maskz_loadu_epi8(FirstBytes(count), in);
  codes = kSize == 2
              ? _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), codes)
              : _mm512_permutexvar_epi32(
                    _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), codes);
  __m512i halves[2];
  decoder.Decode(codes, halves);
#pragma GCC unroll 4
  for (int64_t i = 0; i < kSize; ++i) {
    const __m512i zero = _mm512_setzero_si512();
    const __m512i values = kSize == 2   ? halves[i % 2]
                           : i % 2 == 0 ? _mm512_unpacklo_epi16(zero, halves[i / 2])
                                        : _mm512_unpackhi_epi16(zero, halves[i / 2]);
    if (stream) {
      _mm512_stream_si512(reinterpret_cast<__m512i*>(out) + i, values);
    } else {
      _mm512_mask_storeu_epi8(out + 64 * i, FirstBytes(count * kSize - 64 * i), values);
    }
  }
}

// Every fp8 value is exact in bf16, so an f32 is that with zeros below.
template <int64_t kSize>
MUSTER_AVX512 void Decode(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream) {
  const Fp8Decoder decoder(format, row.type);
  int64_t i = std::min(ElementsToCacheLine(row.data, kSize), row.cols);
  Decode64<kSize>(decoder, in, i, row.data, false);
  for (; i + 64 <= row.cols; i += 64) {
    Decode64<kSize>(decoder, in + i, 64, row.data + kSize * i, stream);
  }
  Decode64<kSize>(decoder, in + i, row.cols - i, row.data + kSize * i, false);
  if (stream) _mm_sfence();
}

}  // namespace

const uint8_t* Fp8Decoder::Table(Fp8Format format, FloatType type) {
  return (type == FloatType::kF16 ? kF16Tables : kBf16Tables)[static_cast<size_t>(format)].bytes;
}

void ToFp8(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out) {
  static constexpr std::array kEncoders = {Encode<kFloatTypes[0]>, Encode<kFloatTypes[1]>,
                                           Encode<kFloatTypes[2]>};
  kEncoders[static_cast<size_t>(row.type)](Fp8Codec(format, overflow), row.data, row.cols, out);
}

void FromFp8(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream) {
  (row.type == FloatType::kF32 ? Decode<4> : Decode<2>)(format, in, row, stream);
}

}  // namespace muster::kernels::cpu::avx512
