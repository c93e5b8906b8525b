// Dots by multiplying bytes. Every element is a whole multiple of its format's least one, and in
// the narrowest formats those multiples are small. Sums of 16 products are then exact integers.

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/avx2/block_scaled_dots.h"
#include "kernels/cpu/avx2/vectors.h"

namespace muster::kernels::cpu::avx2 {
namespace {

// Two vectors of B's codes, which give a vector of sums of 16 products.
constexpr int64_t kStep = 128;
// Which 16 columns of a step each lane of that holds, since packing works within halves.
constexpr std::array<int, 8> kPartOfLane = {0, 1, 4, 5, 2, 3, 6, 7};

float Least(const ElementCodec& codec) { return codec.Decode(1); }
float MostMultiples(const ElementCodec& codec) { return codec.wide.Largest() / Least(codec); }

// One step of one row of A.
struct alignas(32) Step {
  // For each vector of B, the multiples that meet its low nibbles, and those for its high ones.
  int8_t multiples[2][2][32];
  // One side of a product of bytes is unsigned, so B's multiples are raised. This undoes it.
  int32_t excess[8];
};

template <int kRows>
class ByteDots : public Dots {
 public:
  explicit ByteDots(const BlockProduct& product)
      : k_(product.a.cols),
        shift_(Log2(product.a.format.block_cols)),
        steps_(kRows * CeilDiv(k_, kStep)) {
    const ElementCodec a(product.a.format.element);
    const ElementCodec b(product.b.format.element);
    unit_ = Least(a) * Least(b);
    const auto raise = static_cast<int>(MostMultiples(b));
    for (int code = 0; code < 16; ++code) {
      raised_[code] = static_cast<int>(b.Decode(code) / Least(b)) + raise;
    }
    for (int lane = 0; lane < 8; ++lane) {
      block_of_lane_[lane] = kPartOfLane[lane] * kNarrowestBlock >> shift_;
    }
    std::array<int8_t, 256> multiples = {};
    for (int code = 0; code < 256; ++code) {
      multiples[code] = static_cast<int8_t>(a.Decode(code) / Least(a));
    }
    for (int row = 0; row < kRows; ++row) {
      const uint8_t* codes = product.a.codes.Row(product.first_row + row);
      for (int64_t col = 0; col < k_; ++col) {
        const int8_t multiple =
            multiples[a.packed() ? codes[col / 2] >> (col % 2 * 4) : codes[col]];
        Step& step = steps_[col / kStep * kRows + row];
        step.multiples[col / 64 % 2][col % 2][col % 64 / 2] = multiple;
        // That order is its own inverse.
        step.excess[kPartOfLane[col % kStep / kNarrowestBlock]] += multiple * raise;
      }
    }
  }

  MUSTER_AVX2 void Multiply(const uint8_t* codes, Matrix<const float> scales,
                            float* sums) const override {
    __m256 totals[kRows] = {};
    int64_t col = 0;
    for (; col + kStep <= k_; col += kStep, codes += kStep / 2) {
      __builtin_prefetch(codes + kAhead);
      AddStep(codes, col, scales, totals);
    }
    if (col < k_) {
      uint8_t padded[kStep / 2] = {};
      std::memcpy(padded, codes, CeilDiv(k_ - col, 2));
      AddStep(padded, col, scales, totals);
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) sums[row] = SumOfLanes(totals[row]);
  }

 private:
  [[gnu::always_inline]] MUSTER_AVX2 void AddStep(const uint8_t* codes, int64_t col,
                                                  Matrix<const float> scales,
                                                  __m256 (&totals)[kRows]) const {
    const __m256i table = _mm256_broadcastsi128_si256(Load16Bytes(raised_));
    const __m256i nibble = _mm256_set1_epi8(0xf);
    const __m256i ones = _mm256_set1_epi16(1);
    __m256i b[2][2];
    for (int i = 0; i < 2; ++i) {
      const __m256i pairs = Load32Bytes(codes + 32 * i);
      b[i][0] = _mm256_shuffle_epi8(table, _mm256_and_si256(pairs, nibble));
      b[i][1] = _mm256_shuffle_epi8(table, _mm256_and_si256(_mm256_srli_epi16(pairs, 4), nibble));
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const Step& a = steps_[static_cast<size_t>(col) / kStep * kRows + row];
      __m256i eights[2];
      for (int i = 0; i < 2; ++i) {
        const __m256i fours =
            _mm256_add_epi16(_mm256_maddubs_epi16(b[i][0], Load32Bytes(a.multiples[i][0])),
                             _mm256_maddubs_epi16(b[i][1], Load32Bytes(a.multiples[i][1])));
        eights[i] = _mm256_madd_epi16(fours, ones);
      }
      const __m256i sixteens = _mm256_sub_epi32(
          _mm256_madd_epi16(_mm256_packs_epi32(eights[0], eights[1]), ones), Load32Bytes(a.excess));
      const __m256 scale = _mm256_permutevar8x32_ps(_mm256_loadu_ps(&scales(row, col >> shift_)),
                                                    Load32Bytes(block_of_lane_));
      const __m256 sum = _mm256_mul_ps(_mm256_cvtepi32_ps(sixteens), _mm256_set1_ps(unit_));
      totals[row] = _mm256_fmadd_ps(sum, scale, totals[row]);
    }
  }

  int64_t k_;
  int shift_;
  std::vector<Step> steps_;  // The rows take turns.
  float unit_;
  uint8_t raised_[16];  // For each of B's codes.
  int32_t block_of_lane_[8];
};

}  // namespace

bool SuitsByteDots(const BlockProduct& product) {
  const ElementCodec a(product.a.format.element);
  const ElementCodec b(product.b.format.element);
  // Sums of eight products pass through 16 bits.
  return b.packed() && MostMultiples(a) <= INT8_MAX && MostMultiples(b) <= INT8_MAX &&
         8 * MostMultiples(a) * 2 * MostMultiples(b) <= INT16_MAX;
}

std::unique_ptr<Dots> MakeByteDots(const BlockProduct& product) {
  static_assert(kFewRows == 4);
  if (product.rows == 1) return std::make_unique<ByteDots<1>>(product);
  if (product.rows == 2) return std::make_unique<ByteDots<2>>(product);
  if (product.rows == 3) return std::make_unique<ByteDots<3>>(product);
  return std::make_unique<ByteDots<4>>(product);
}

}  // namespace muster::kernels::cpu::avx2
