// W4A16 multiplies code - zero point, which is exact in bf16; W4A8 multiplies the codes themselves.
// Both scale once for each group.

#include <algorithm>
#include <bit>

#include "kernels/cpu/avx512/int4_decoders.h"

namespace muster::kernels::cpu::avx512 {
namespace {

template <int64_t kUnit>
class Int4Operands : public Operands {
 public:
  Int4Operands(const Activations& a, const Int4Weights& b)
      : a_(a), b_(b), group_shift_(std::countr_zero(static_cast<uint64_t>(b.group_size))) {
    shape = {a.rows(), b.packed.rows, a.cols()};
    b_bytes = b.packed;
    bytes = a.is_narrow();
    group_words = b.group_size / (bytes ? 4 : 2);
  }

  void LoadA(int64_t row, int64_t first, uint32_t* words) const override {
    if (!bytes) return Reorder<kUnit>(a_, row, first, Depth(first), reinterpret_cast<Bf16*>(words));
    std::copy_n(&a_.narrow(row, first), Depth(first), reinterpret_cast<int8_t*>(words));
  }

  MUSTER_AVX512 void LoadB(int64_t first_row, int64_t rows, int64_t first,
                           StripRow* strip) const override {
    const Int4Weights b = b_;  // No store can alias a copy.
    const int64_t depth = Depth(first);
    for (int64_t j = 0; j < rows; ++j) {
      LoadFactors(b, first_row + j, first >> group_shift_, depth >> group_shift_, strip[j].factors);
      const uint8_t* packed = &b.packed(first_row + j, first / 2);
      bytes ? LoadCodes(packed, depth, strip[j]) : LoadSteps(packed, depth, group_shift_, strip[j]);
    }
  }

 private:
  int64_t Depth(int64_t first) const { return std::min(kWords * (bytes ? 4 : 2), shape.k - first); }

  MUSTER_AVX512 static void LoadCodes(const uint8_t* packed, int64_t depth, StripRow& out) {
    for (int64_t i = 0; i < depth; i += 64) {
      const __mmask32 present = depth - i < 64 ? 0xffff : 0xffffffff;
      const __m512i pairs = _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(present, packed + i / 2));
      const __m512i spread = _mm512_or_si512(pairs, _mm512_slli_epi16(pairs, 4));
      _mm512_store_si512(out.words + i / 4, _mm512_and_si512(spread, _mm512_set1_epi8(0xf)));
    }
  }

  MUSTER_AVX512 static void LoadSteps(const uint8_t* packed, int64_t depth, int group_shift,
                                      StripRow& out) {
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

  const Activations& a_;
  const Int4Weights& b_;
  const int group_shift_;
};

}  // namespace

void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads) {
  if (a.rows() <= kFewRows) return Int4FewRows(a, b, store, threads);
  if (b.group_size < 4 * kWeights) {
    return MultiplyTiles(Int4Operands<kWeights>(a, b), store, threads);
  }
  MultiplyTiles(Int4Operands<4 * kWeights>(a, b), store, threads);
}

}  // namespace muster::kernels::cpu::avx512
