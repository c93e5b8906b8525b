// Dots by f32 FMA.

#include <algorithm>
#include <limits>

#include "kernels/cpu/avx2/block_scaled_decoder.h"
#include "kernels/cpu/avx2/block_scaled_dots.h"

namespace muster::kernels::cpu::avx2 {
namespace {

// A's elements times `factor`, with zeros up to a whole step. The rows take turns, a step each.
Scratch Interleave(const BlockProduct& product, int64_t step, float factor) {
  const ElementCodec codec(product.a.format.element);
  const int64_t k = product.a.cols;
  Scratch a(product.rows * RoundUp(k, step));
  float* out = a.data();
  for (int64_t first = 0; first < k; first += step) {
    for (int64_t row = 0; row < product.rows; ++row) {
      const uint8_t* codes = product.a.codes.Row(product.first_row + row);
      for (int64_t col = first; col < first + step; ++col) {
        *out++ = col < k ? codec.At(codes, col) * factor : 0;
      }
    }
  }
  return a;
}

template <typename D, int kRows>
class FloatDots : public Dots {
 public:
  explicit FloatDots(const BlockProduct& product)
      : k_(product.a.cols),
        shift_(Log2(product.a.format.block_cols)),
        a_(Interleave(product, D::kStep, D::kFactor)) {}

  MUSTER_AVX2 void Multiply(const uint8_t* codes, Matrix<const float> scales,
                            float* sums) const override {
    Totals totals = {};
    int64_t col = 0;
    for (; col + D::kStep <= k_; col += D::kStep, codes += D::kStepBytes) {
      __builtin_prefetch(codes + kAhead);
      AddStep(codes, col, scales, totals);
    }
    if (col < k_) AddStep(D::Padded(codes, k_ - col).data(), col, scales, totals);
    const bool has_nan = _mm256_movemask_epi8(totals.nans) != 0;
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const __m256 lanes = _mm256_add_ps(totals.sums[row][0], totals.sums[row][1]);
      sums[row] = has_nan ? std::numeric_limits<float>::quiet_NaN() : SumOfLanes(lanes);
    }
  }

 private:
  struct Totals {
    __m256 sums[kRows][2];
    __m256i nans;
  };

  [[gnu::always_inline]] MUSTER_AVX2 void AddStep(const uint8_t* codes, int64_t col,
                                                  Matrix<const float> scales,
                                                  Totals& totals) const {
    totals.nans = _mm256_or_si256(totals.nans, D::HiddenNans(codes));
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      __m256 low;
      __m256 high;
      D::Decode(codes, half, low, high);
      const int64_t block = (col + half * kNarrowestBlock) >> shift_;
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        const float* a = a_.data() + col * kRows + row * D::kStep + half * kNarrowestBlock;
        const __m256 sum =
            _mm256_fmadd_ps(high, _mm256_load_ps(a + 8), _mm256_mul_ps(low, _mm256_load_ps(a)));
        // Few rows need two sums each to hide an FMA's latency. More would lack the registers.
        __m256& total = totals.sums[row][kRows <= 2 ? half : 0];
        total = _mm256_fmadd_ps(sum, _mm256_set1_ps(scales(row, block)), total);
      }
    }
  }

  int64_t k_;
  int shift_;
  Scratch a_;
};

template <typename D, int kRows = kFewRows>
std::unique_ptr<Dots> Make(const BlockProduct& product) {
  if constexpr (kRows > 1) {
    if (product.rows < kRows) return Make<D, kRows - 1>(product);
  }
  return std::make_unique<FloatDots<D, kRows>>(product);
}

}  // namespace

std::unique_ptr<Dots> MakeFloatDots(const BlockProduct& product) {
  const auto maker = []<typename D>(D) -> MakeDots { return Make<D>; };
  return ForFormat(product.b.format.element, maker)(product);
}

}  // namespace muster::kernels::cpu::avx2
