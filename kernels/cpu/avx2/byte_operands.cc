// The operands that are multiplied as bytes: those of W4A8, and blocks of 4-bit elements.

#include "kernels/cpu/avx2/int4_factors.h"
#include "kernels/cpu/avx2/prefetch.h"
#include "kernels/cpu/avx2/word_gemm.h"

namespace muster::kernels::cpu::words {
namespace {

using avx2::Load16Bytes;
using avx2::Load32Bytes;
using avx2::Store32Bytes;

constexpr int64_t kStep = 32;  // Columns in a vector.

MUSTER_AVX2 void SumGroups(int64_t depth, int64_t group_words, PanelRow& row) {
  for (int64_t word = 0; 4 * word < depth; word += 4) {
    // As unsigned bytes, each is 128 more.
    const __m128i bytes = _mm_xor_si128(Load16Bytes(row.words + word), _mm_set1_epi8(INT8_MIN));
    const __m128i halves = _mm_sad_epu8(bytes, _mm_setzero_si128());
    row.totals[word >> Log2(group_words)] +=
        _mm_cvtsi128_si32(halves) + _mm_extract_epi32(halves, 2) - 16 * 128;
  }
}

// Of each step, the even columns come first and then the odd ones, as the nibbles of B do.
class W4a8Operands : public Operands {
 public:
  W4a8Operands(Matrix<const int8_t> a, const Int4Weights& b) : a_(a), b_(b) {
    shape = {a.rows, b.packed.rows, a.cols};
    b_bytes = b.packed;
    kind = Kind::kBytes;
    group_words = b.group_size / 4;
  }

  MUSTER_AVX2 void LoadA(int64_t row, int64_t first, PanelRow& out) const override {
    const __m256i apart = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
    for (int64_t i = 0; i < Depth(first); i += kStep) {
      const __m256i halves = _mm256_shuffle_epi8(Load32Bytes(&a_(row, first + i)), apart);
      Store32Bytes(out.words + i / 4, _mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0)));
    }
    SumGroups(Depth(first), group_words, out);
  }

  MUSTER_AVX2 void LoadB(int64_t first_row, int64_t rows, int64_t first,
                         StripRow* strip) const override {
    const Int4Weights b = b_;  // No store can alias a copy.
    const int shift = Log2(b.group_size);
    const int64_t depth = Depth(first);
    for (int64_t j = 0; j < rows; ++j) {
      GroupFactors& factors = strip[j].factors;
      avx2::LoadFactors(b, first_row + j, first >> shift, depth >> shift, factors.scales,
                        factors.zero_points);
      PrefetchFactors(b, first_row + j, first >> shift, 2 * kStrip);
      const uint8_t* packed = &b.packed(first_row + j, first / 2);
#pragma GCC unroll 4
      for (int64_t i = 0; i < depth / kStep; ++i) {
        const __m256i twice = _mm256_broadcastsi128_si256(Load16Bytes(packed + i * kStep / 2));
        const __m256i codes = _mm256_srlv_epi32(twice, _mm256_setr_epi32(0, 0, 0, 0, 4, 4, 4, 4));
        Store32Bytes(strip[j].words + 8 * i, _mm256_and_si256(codes, _mm256_set1_epi8(0xf)));
      }
    }
  }

 private:
  const Matrix<const int8_t> a_;
  const Int4Weights& b_;
};

// Twice an e2m1 is a whole number from -12 to 12.
class E2m1Operands : public Operands {
 public:
  explicit E2m1Operands(const BlockProduct& product) : product_(product) {
    shape = {product.rows, product.b.rows(), product.b.cols};
    b_bytes = product.b.codes;
    kind = Kind::kScaledBytes;
    group_words = product.b.format.block_cols / 4;
  }

  MUSTER_AVX2 void LoadA(int64_t row, int64_t first, PanelRow& out) const override {
    Load(product_.a, product_.first_row + row, first, Doubled(), out.words, out.scales);
    SumGroups(Depth(first), group_words, out);
    for (float& scale : out.scales) scale /= 4;
  }

  MUSTER_AVX2 void LoadB(int64_t first_row, int64_t rows, int64_t first,
                         StripRow* strip) const override {
    constexpr int kZeroPoint = 12;
    const __m256i table = _mm256_add_epi8(Doubled(), _mm256_set1_epi8(kZeroPoint));
    for (int64_t j = 0; j < rows; ++j) {
      Load(product_.b, first_row + j, first, table, strip[j].words, strip[j].factors.scales);
      std::ranges::fill(strip[j].factors.zero_points, static_cast<uint16_t>(-kZeroPoint));
    }
  }

 private:
  MUSTER_AVX2 static __m256i Doubled() {
    return _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12));
  }

  MUSTER_AVX2 void Load(const BlockOperand& matrix, int64_t row, int64_t first, __m256i table,
                        uint32_t* words, float* scales) const {
    const int64_t depth = Depth(first);
    const uint8_t* codes = &matrix.codes(row, first / 2);
#pragma GCC unroll 4
    for (int64_t i = 0; i < depth / kStep; ++i) {
      const __m256i pairs = _mm256_cvtepu8_epi16(Load16Bytes(codes + i * kStep / 2));
      const __m256i spread = _mm256_or_si256(pairs, _mm256_slli_epi16(pairs, 4));
      Store32Bytes(words + 8 * i,
                   _mm256_shuffle_epi8(table, _mm256_and_si256(spread, _mm256_set1_epi8(0xf))));
    }
    const ScalesOfRow own(matrix, row);
    for (int64_t col = 0, size = 4 * group_words; col < depth; col += size) {
      *scales++ = own.At(first + col);
    }
  }

  const BlockProduct& product_;
};

}  // namespace

void MultiplyW4a8(Matrix<const int8_t> a, const Int4Weights& b, Kernel kernel,
                  const StoreSums& store, const Threads& threads) {
  Multiply(W4a8Operands(a, b), kernel, store, threads);
}

bool SuitsBytes(const BlockProduct& product) {
  return product.a.format.element == ElementFormat::kE2m1 &&
         product.b.format.element == ElementFormat::kE2m1 && product.b.cols % kStep == 0;
}

void MultiplyInBytes(const BlockProduct& product, Kernel kernel, const StoreSums& store,
                     const Threads& threads) {
  Multiply(E2m1Operands(product), kernel, store, threads);
}

}  // namespace muster::kernels::cpu::words
