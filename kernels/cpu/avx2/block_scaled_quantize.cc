// The block-scaled quantiser. It takes eight blocks at a time, so that their greatest magnitudes
// and their scales each fill a vector. What is left after the last whole vector of codes, or the
// last whole block, goes to the portable path.

#include <algorithm>
#include <cstring>

#include "kernels/cpu/avx2/vectors.h"
#include "kernels/cpu/block_scaled_routines.h"

namespace muster::kernels::cpu::avx2 {
namespace {

constexpr int64_t kBlocks = 8;
constexpr int64_t kStep = 32;  // Elements that are encoded at once.

MUSTER_AVX2 inline __m256i Splat(int32_t value) { return _mm256_set1_epi32(value); }
MUSTER_AVX2 inline __m256i BitsOf(__m256 values) { return _mm256_castps_si256(values); }
MUSTER_AVX2 inline __m256 FloatsOf(__m256i bits) { return _mm256_castsi256_ps(bits); }

// In every type, magnitudes are in the order of their bits.
template <FloatType kType>
MUSTER_AVX2 inline __m256i Greater(__m256i a, __m256i b) {
  return kType == FloatType::kF32 ? _mm256_max_epi32(a, b) : _mm256_max_epi16(a, b);
}

// Reduces each of eight vectors to one lane of the result, as an f32's bits.
template <FloatType kType>
MUSTER_AVX2 inline __m256i GreatestOfEach(const __m256i (&vectors)[kBlocks]) {
  __m256i pairs[4];
  for (int i = 0; i < 4; ++i) {
    pairs[i] = Greater<kType>(_mm256_unpacklo_epi32(vectors[2 * i], vectors[2 * i + 1]),
                              _mm256_unpackhi_epi32(vectors[2 * i], vectors[2 * i + 1]));
  }
  __m256i fours[2];
  for (int i = 0; i < 2; ++i) {
    fours[i] = Greater<kType>(_mm256_unpacklo_epi64(pairs[2 * i], pairs[2 * i + 1]),
                              _mm256_unpackhi_epi64(pairs[2 * i], pairs[2 * i + 1]));
  }
  const __m256i all = Greater<kType>(_mm256_blend_epi32(fours[0], fours[1], 0xf0),
                                     _mm256_permute2x128_si256(fours[0], fours[1], 0x21));
  if constexpr (kType == FloatType::kF32) return all;
  const __m256i most =
      _mm256_max_epi16(_mm256_srli_epi32(all, 16), _mm256_and_si256(all, Splat(0xffff)));
  if constexpr (kType == FloatType::kBf16) return _mm256_slli_epi32(most, 16);
  return BitsOf(_mm256_cvtph_ps(
      _mm_packus_epi32(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1))));
}

// Of up to eight neighbouring blocks, which make up `in`. Other lanes are zero.
template <FloatType kType>
MUSTER_AVX2 inline __m256i GreatestMagnitudes(FloatsIn in, int64_t block_cols) {
  constexpr int64_t kLanes = 32 / SizeOf(kType);
  const __m256i mask = Splat(kType == FloatType::kF32 ? kF32Magnitude : 0x7fff7fff);
  __m256i most[kBlocks] = {};
  for (int64_t row = 0; row < in.rows; ++row) {
    const std::byte* first = in.data + row * in.stride * SizeOf(kType);
    for (int64_t offset = 0; offset < block_cols; offset += kLanes) {
#pragma GCC unroll 8
      for (int64_t block = 0; block < kBlocks; ++block) {
        const int64_t col = block * block_cols + offset;
        if (col >= in.cols) break;
        const __m256i bits = Load32Bytes(first + col * SizeOf(kType));
        most[block] = Greater<kType>(most[block], _mm256_and_si256(bits, mask));
      }
    }
  }
  return GreatestOfEach<kType>(most);
}

// BlockScaleFor, for eight blocks.
class ScaleRule {
 public:
  explicit ScaleRule(const QuantizeBlocksArgs& args)
      : format_(args.out.format.scale),
        largest_(ElementCodec(args.out.format.element).wide.Largest()),
        tensor_scale_(TensorScaleOf(args.out)) {
    // The difference of two f32s' bits has that of their logarithms in its exponent field.
    const int32_t largest = MagnitudeBits(largest_);
    to_e8m0_ = args.rounding == ScaleRounding::kFloor ? PowerOfTwoBits(0) - (largest & kF32Infinity)
                                                      : PowerOfTwoBits(1) - 1 - largest;
  }

  // A power of two has an exact reciprocal, and multiplying is the quicker.
  bool gives_reciprocals() const { return format_ == ScaleFormat::kE8m0fnu; }

  // Writes `count` scales. Returns the divisors of the blocks' elements, or their reciprocals.
  MUSTER_AVX2 __m256 Apply(__m256i most, int64_t count, uint8_t* scales) const {
    const __m256i not_finite = _mm256_cmpgt_epi32(most, Splat(kF32Infinity - 1));
    if (format_ == ScaleFormat::kE8m0fnu) {
      const __m256i codes = _mm256_max_epi32(
          _mm256_srai_epi32(_mm256_add_epi32(most, Splat(to_e8m0_)), kF32MantissaBits), Splat(0));
      StoreCodes(_mm256_or_si256(codes, not_finite), count, scales);
      return FloatsOf(_mm256_slli_epi32(_mm256_sub_epi32(Splat(254), codes), kF32MantissaBits));
    }
    const __m256 ratio = _mm256_div_ps(FloatsOf(most), _mm256_set1_ps(largest_));
    if (format_ == ScaleFormat::kF32) {
      const __m256 values = _mm256_blendv_ps(_mm256_max_ps(ratio, _mm256_set1_ps(0x1p-126F)),
                                             FloatsOf(Splat(kF32Nan)), FloatsOf(not_finite));
      const __m256i wanted = _mm256_cmpgt_epi32(Splat(static_cast<int32_t>(count)),
                                                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
      _mm256_maskstore_ps(reinterpret_cast<float*>(scales), wanted, values);
      return values;
    }
    constexpr Fp8Codec kE4m3(Fp8Format::kE4m3fn);
    const __m256 tensor_scale = _mm256_set1_ps(tensor_scale_);
    const __m256 exact = _mm256_div_ps(ratio, tensor_scale);
    const __m256i is_nan =
        _mm256_or_si256(not_finite, BitsOf(_mm256_cmp_ps(exact, exact, _CMP_UNORD_Q)));
    // Every scale is a normal e4m3fn, so it is rounded by its bits alone.
    const __m256i bits = BitsOf(_mm256_min_ps(_mm256_max_ps(exact, _mm256_set1_ps(kLeastE4m3Scale)),
                                              _mm256_set1_ps(kE4m3.Largest())));
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, kE4m3.dropped), Splat(1));
    const __m256i nudge = _mm256_add_epi32(odd, Splat((1 << (kE4m3.dropped - 1)) - 1));
    const __m256i kept = _mm256_srli_epi32(_mm256_add_epi32(bits, nudge), kE4m3.dropped);
    const __m256i codes = _mm256_sub_epi32(kept, Splat(kE4m3.rebias >> kE4m3.dropped));
    StoreCodes(_mm256_or_si256(codes, _mm256_and_si256(is_nan, Splat(kE4m3.spec.nan))), count,
               scales);
    return _mm256_mul_ps(FloatsOf(_mm256_slli_epi32(kept, kE4m3.dropped)), tensor_scale);
  }

 private:
  // The low byte of each lane.
  MUSTER_AVX2 static void StoreCodes(__m256i codes, int64_t count, uint8_t* out) {
    const __m256i fours = _mm256_shuffle_epi8(codes, Splat(0x0c080400));
    const int64_t bytes = _mm_cvtsi128_si64(
        _mm_unpacklo_epi32(_mm256_castsi256_si128(fours), _mm256_extracti128_si256(fours, 1)));
    // A constant size makes it one store.
    count == kBlocks ? std::memcpy(out, &bytes, kBlocks) : std::memcpy(out, &bytes, count);
  }

  ScaleFormat format_;
  float largest_;
  float tensor_scale_;
  int32_t to_e8m0_;
};

// Saturating casts to any element format. A NaN gives any code, since its block's scale is NaN.
//
// A magnitude is added to the power of two whose ulp is the step between the codes around it, so
// that the FPU rounds it, subnormal or not. The sum's low half then counts steps, and its high half
// holds the exponent. One multiply-add joins the two.
class Encoder {
 public:
  MUSTER_AVX2 explicit Encoder(ElementFormat format) {
    const ElementSpec& spec = Spec(format);
    const Fp8Codec codec = ElementCodec(format).wide;
    const int spare = 7 - spec.mantissa_bits;  // Of a high half's mantissa.
    largest_ = _mm256_set1_ps(codec.Largest());
    least_normal_ = Splat(codec.least_normal);
    to_rounder_ = Splat(codec.dropped << kF32MantissaBits);
    join_ = Splat(1 << 16 | 1 << spare);
    zero_ = _mm256_set1_epi16(static_cast<int16_t>(codec.subnormal_rounder >> 16));
    drop_spare_ = _mm256_set1_epi16(static_cast<int16_t>(1 << (16 - spare)));
    sign_bit_ = _mm256_set1_epi8(static_cast<char>(spec.sign_bit()));
    unsigned_code_ = _mm256_set1_epi8(codec.spec.has_negative_zero ? -1 : 0);
  }

  // A byte for each value, in order.
  MUSTER_AVX2 __m256i Encode(const __m256 (&values)[4]) const {
    const __m256i codes =
        _mm256_packus_epi16(Magnitudes(values[0], values[1]), Magnitudes(values[2], values[3]));
    // Saturation keeps the signs.
    const __m256i tops =
        _mm256_packs_epi16(_mm256_packs_epi32(BitsOf(values[0]), BitsOf(values[1])),
                           _mm256_packs_epi32(BitsOf(values[2]), BitsOf(values[3])));
    const __m256i negative = _mm256_and_si256(_mm256_cmpgt_epi8(_mm256_setzero_si256(), tops),
                                              _mm256_cmpgt_epi8(codes, unsigned_code_));
    const __m256i bytes = _mm256_or_si256(codes, _mm256_and_si256(negative, sign_bit_));
    // Packing works within each 128-bit half, which leaves runs of four interleaved.
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }

 private:
  MUSTER_AVX2 __m256i Round(__m256 values) const {
    const __m256 magnitude =
        _mm256_min_ps(_mm256_and_ps(values, FloatsOf(Splat(kF32Magnitude))), largest_);
    const __m256i binade =
        _mm256_max_epi32(_mm256_and_si256(BitsOf(magnitude), Splat(kF32Infinity)), least_normal_);
    const __m256 sum = _mm256_add_ps(magnitude, FloatsOf(_mm256_add_epi32(binade, to_rounder_)));
    return _mm256_madd_epi16(BitsOf(sum), join_);
  }

  // The codes without their signs, in 16-bit lanes.
  MUSTER_AVX2 __m256i Magnitudes(__m256 first, __m256 second) const {
    const __m256i joined = _mm256_packs_epi32(Round(first), Round(second));
    return _mm256_mulhi_epu16(_mm256_sub_epi16(joined, zero_), drop_spare_);
  }

  __m256 largest_;
  __m256i least_normal_;
  __m256i to_rounder_;
  __m256i join_;
  __m256i zero_;  // What Round makes of it.
  __m256i drop_spare_;
  __m256i sign_bit_;
  __m256i unsigned_code_;  // The code that takes no sign, or -1.
};

template <FloatType kType>
MUSTER_AVX2 inline __m256 Load8(const std::byte* in) {
  if constexpr (kType == FloatType::kF32) return FloatsOf(Load32Bytes(in));
  if constexpr (kType == FloatType::kF16) return _mm256_cvtph_ps(Load16Bytes(in));
  // A broadcast is a mere load, so this takes one shuffle, of the cheap kind.
  const __m256i widen = _mm256_setr_epi32(0x01008080, 0x03028080, 0x05048080, 0x07068080,
                                          0x09088080, 0x0b0a8080, 0x0d0c8080, 0x0f0e8080);
  return FloatsOf(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Load16Bytes(in)), widen));
}

MUSTER_AVX2 inline void StoreNibbles(uint8_t* out, __m256i codes) {
  const __m256i pairs = _mm256_maddubs_epi16(codes, _mm256_set1_epi16(16 << 8 | 1));
  _mm_storeu_si128(
      reinterpret_cast<__m128i*>(out),
      _mm_packus_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1)));
}

// The run holds whole blocks and whole steps. It is taken a stretch at a time, in two passes, so
// that the long wait for each vector of scales overlaps with the next's.
template <FloatType kType>
MUSTER_AVX2 void Quantize(const QuantizeBlocksArgs& args, BlockRun run) {
  constexpr int64_t kSize = SizeOf(kType);
  constexpr int64_t kStretch = kBlocks * kLargestBlock;
  const BlockFormat format = args.out.format;
  const int shift = Log2(format.block_cols);
  const bool packed = Spec(format.element).codes_per_byte() == 2;
  const ScaleRule rule(args);
  const Encoder encoder(format.element);
  const int64_t top = run.block_row * format.block_rows;
  const int64_t rows = std::min(format.block_rows, args.in.rows - top);
  uint8_t* const scales = args.out.scales.Row(run.block_row);

  for (int64_t first = run.first_col; first < run.end_col; first += kStretch) {
    const int64_t cols = std::min(kStretch, run.end_col - first);
    alignas(kCacheLine) float factors[kStretch / kNarrowestBlock];
    for (int64_t col = 0; col < cols; col += kBlocks * format.block_cols) {
      const int64_t width = std::min(kBlocks * format.block_cols, cols - col);
      const __m256i most = GreatestMagnitudes<kType>(
          {kType, args.in.At(top, first + col), rows, width, args.in.stride}, format.block_cols);
      uint8_t* to = scales + ((first + col) >> shift) * SizeOf(format.scale);
      _mm256_store_ps(factors + (col >> shift), rule.Apply(most, width >> shift, to));
    }
    for (int64_t row = top; row < top + rows; ++row) {
      const std::byte* in = args.in.At(row, first);
      uint8_t* out = &args.out.codes(row, packed ? first / 2 : first);
      for (int64_t col = 0; col < cols; col += kStep) {
        // Memory would otherwise be idle in this pass.
        for (int64_t line = 0; line < kStep * kSize; line += kCacheLine) {
          __builtin_prefetch(in + (cols + col) * kSize + line, 0, 2);
        }
        __m256 values[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          const __m256 factor = _mm256_set1_ps(factors[(col + i / 2 * kNarrowestBlock) >> shift]);
          const __m256 value = Load8<kType>(in + (col + 8 * i) * kSize);
          values[i] = rule.gives_reciprocals() ? _mm256_mul_ps(value, factor)
                                               : _mm256_div_ps(value, factor);
        }
        const __m256i codes = encoder.Encode(values);
        packed ? StoreNibbles(out + col / 2, codes) : Store32Bytes(out + col, codes);
      }
    }
  }
}

}  // namespace

void QuantizeBlocks(const QuantizeBlocksArgs& args, BlockRun run) {
  constexpr std::array kByType = {Quantize<kFloatTypes[0]>, Quantize<kFloatTypes[1]>,
                                  Quantize<kFloatTypes[2]>};
  const int64_t unit = std::max(kStep, args.out.format.block_cols);
  const int64_t rest = run.end_col - (run.end_col - run.first_col) % unit;
  kByType[static_cast<size_t>(args.in.type)](args, {run.block_row, run.first_col, rest});
  if (rest < run.end_col) PortableQuantizeBlocks(args, {run.block_row, rest, run.end_col});
}

}  // namespace muster::kernels::cpu::avx2
