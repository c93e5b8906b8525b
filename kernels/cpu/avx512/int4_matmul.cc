// The int4 matmuls for more than a few rows. W4A16 multiplies code - zero point, which is exact in
// bf16, and scales once for each group; without dot products of bf16, it is the f32 matmul.

#include <algorithm>

#include "kernels/cpu/avx512/int4_decoders.h"

namespace muster::kernels::cpu::avx512 {
namespace {

template <int64_t kUnit>
class Bf16Operands : public words::Operands {
 public:
  Bf16Operands(Matrix<const Bf16> a, const Int4Weights& b)
      : a_(a), b_(b), group_shift_(Log2(b.group_size)) {
    shape = {a.rows, b.packed.rows, a.cols};
    b_bytes = b.packed;
    group_words = b.group_size / 2;
  }

  void LoadA(int64_t row, int64_t first, words::PanelRow& out) const override {
    Reorder<kUnit>(&a_(row, first), Depth(first), reinterpret_cast<Bf16*>(out.words));
  }

  MUSTER_AVX512 void LoadB(int64_t first_row, int64_t rows, int64_t first,
                           words::StripRow* strip) const override {
    const Int4Weights b = b_;  // No store can alias a copy.
    const int64_t depth = Depth(first);
    for (int64_t j = 0; j < rows; ++j) {
      LoadFactors(b, first_row + j, first >> group_shift_, depth >> group_shift_, strip[j].factors);
      LoadSteps(&b.packed(first_row + j, first / 2), depth, group_shift_, strip[j]);
    }
  }

 private:
  MUSTER_AVX512 static void LoadSteps(const uint8_t* packed, int64_t depth, int group_shift,
                                      words::StripRow& out) {
    for (int64_t i = 0; i < depth; i += kUnit) {
      const __m512i steps = StepsOf(out.factors, i >> group_shift);
      __m512i weights[kUnit / kWeights];
      Decoder<kUnit>::Decode(packed + (i >> 1), steps, weights);
#pragma GCC unroll 4
      for (int v = 0; v < kUnit / kWeights; ++v) {
        _mm512_store_si512(out.words + (i + v * kWeights) / 2, weights[v]);
      }
    }
  }

  const Matrix<const Bf16> a_;
  const Int4Weights& b_;
  const int group_shift_;
};

// As far as the next range of columns of a short A.
constexpr int64_t kRowsAhead = 36;

MUSTER_AVX512 void Dequantize(const Int4Weights& b, int64_t row, int64_t first, int64_t count,
                              float* out) {
  const int shift = Log2(b.group_size);
  const uint8_t* packed = &b.packed(row, first / 2);
  PrefetchFactors(b, row, first >> shift, kRowsAhead);
  constexpr int64_t kMost = kMostGroups * kWeights;
  for (; count > 0; first += kMost, count -= kMost) {
    GroupFactors factors;
    const int64_t depth = std::min(kMost, count);
    LoadFactors(b, row, first >> shift, depth >> shift, factors);
    for (int64_t i = 0; i < depth; i += kWeights, packed += kWeights / 2, out += kWeights) {
      const __m512 scale = _mm512_set1_ps(factors.scales[i >> shift]);
      __m512 weights[2];
      DecodeToFloats(packed, _mm512_mul_ps(FloatStepsOf(factors, i >> shift), scale), weights);
      _mm512_storeu_ps(out, weights[0]);
      _mm512_storeu_ps(out + kWeights / 2, weights[1]);
    }
  }
}

}  // namespace

void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads) {
  const words::Kernel kernel = words::kAvx512Kernel;
  if (a.rows() <= kFewRows) return Int4FewRows(a, b, store, threads);
  if (a.is_narrow()) return words::MultiplyW4a8(a.narrow, b, kernel, store, threads);
  if (!HasBf16()) {
    return MultiplyFloats(Int4Gemm(a, b, WidenActivations, Dequantize, store), threads);
  }
  if (b.group_size < 4 * kWeights) {
    return words::Multiply(Bf16Operands<kWeights>(a.wide, b), kernel, store, threads);
  }
  words::Multiply(Bf16Operands<4 * kWeights>(a.wide, b), kernel, store, threads);
}

}  // namespace muster::kernels::cpu::avx512
