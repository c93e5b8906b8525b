// The fp8 matmul where there are dot products of bf16.
//
// Every fp8 value is a normal bf16, and their products are exact in f32.

#include <algorithm>

#include "kernels/cpu/avx2/word_gemm.h"
#include "kernels/cpu/avx512/few_rows.h"
#include "kernels/cpu/avx512/vectors.h"

namespace muster::kernels::cpu::avx512 {
namespace {

constexpr int64_t kVector = 64;  // Codes.

// Decodes up to `most` codes of a row, and pads them with zeros to whole vectors.
MUSTER_AVX512 inline void DecodeRow(const Fp8Decoder& decoder, Matrix<const uint8_t> codes,
                                    int64_t row, int64_t first, int64_t most, void* out) {
  const int64_t count = std::min(most, codes.cols - first);
  const uint8_t* in = &codes(row, first);
  for (int64_t i = 0; i < count; i += kVector) {
    __m512i halves[2];
    decoder.Decode(_mm512_maskz_loadu_epi8(FirstBytes(count - i), in + i), halves);
    _mm512_store_si512(static_cast<Bf16*>(out) + i, halves[0]);
    _mm512_store_si512(static_cast<Bf16*>(out) + i + kVector / 2, halves[1]);
  }
}

class Fp8Operands : public words::Operands {
 public:
  Fp8Operands(const Fp8Operand& a, const Fp8Operand& b) : a_(a), b_(b) {
    shape = {a.codes.rows, b.codes.rows, a.codes.cols};
    b_bytes = b.codes;
    group_words = words::kWords;
  }

  MUSTER_AVX512 void LoadA(int64_t row, int64_t first, words::PanelRow& out) const override {
    Load(Fp8Decoder(a_.format, FloatType::kBf16), a_.codes, row, first, out.words);
  }

  MUSTER_AVX512 void LoadB(int64_t first_row, int64_t rows, int64_t first,
                           words::StripRow* strip) const override {
    const Fp8Decoder decoder(b_.format, FloatType::kBf16);
    for (int64_t j = 0; j < rows; ++j) {
      Load(decoder, b_.codes, first_row + j, first, strip[j].words);
      strip[j].factors.scales[0] = 1;
    }
  }

 private:
  static constexpr int64_t kDepth = 2 * words::kWords;

  MUSTER_AVX512 static void Load(const Fp8Decoder& decoder, Matrix<const uint8_t> codes,
                                 int64_t row, int64_t first, uint32_t* out) {
    if (first + kDepth > codes.cols) std::fill_n(out, words::kWords, 0);
    DecodeRow(decoder, codes, row, first, kDepth, out);
  }

  const Fp8Operand& a_;
  const Fp8Operand& b_;
};

// `a` is decoded, with rows `depth` apart.
template <int kRows>
MUSTER_AVX512 void MultiplyBundle(const Bf16* a, int64_t depth, const Fp8Operand& b,
                                  const int64_t* rows, float* sums) {
  const Fp8Decoder decoder(b.format, FloatType::kBf16);
  __m512 totals[kBundle][kRows] = {};
  for (int64_t i = 0; i < depth; i += kVector) {
    const __mmask64 present = FirstBytes(b.codes.cols - i);
#pragma GCC unroll 4
    for (int j = 0; j < kBundle; ++j) {
      const uint8_t* codes = &b.codes(rows[j], i);
      Prefetch(codes, kBundle * b.codes.stride);
      __m512i halves[2];
      decoder.Decode(_mm512_maskz_loadu_epi8(present, codes), halves);
#pragma GCC unroll 8
      for (int at = 0; at < 2 * kRows; ++at) {
        const __m512i values = _mm512_load_si512(a + at / 2 * depth + i + at % 2 * kVector / 2);
        totals[j][at / 2] = AddProducts(totals[j][at / 2], halves[at % 2], values);
      }
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < kBundle * kRows; ++at) {
    sums[at % kRows * kFewColumns + at / kRows] =
        _mm512_reduce_add_ps(totals[at / kRows][at % kRows]);
  }
}

MUSTER_AVX512 void DecodeAll(const Fp8Operand& a, int64_t depth, Bf16* out) {
  const Fp8Decoder decoder(a.format, FloatType::kBf16);
  for (int64_t row = 0; row < a.codes.rows; ++row) {
    DecodeRow(decoder, a.codes, row, 0, depth, out + row * depth);
  }
}

}  // namespace

void Fp8MatmulInBf16(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
                     const Threads& threads) {
  const Fp8Operands operands(a, b);
  if (a.codes.rows > kFewRows) {
    return words::Multiply(operands, words::kAvx512Kernel, store, threads);
  }

  static constexpr std::array kKernels = {MultiplyBundle<1>, MultiplyBundle<2>, MultiplyBundle<3>,
                                          MultiplyBundle<4>};
  const int64_t depth = RoundUp(a.codes.cols, kVector);
  const Scratch scratch(a.codes.rows * depth / 2);
  auto* decoded = reinterpret_cast<Bf16*>(scratch.data());
  DecodeAll(a, depth, decoded);
  const auto multiply = [&](const int64_t* rows, float* sums) {
    kKernels[a.codes.rows - 1](decoded, depth, b, rows, sums);
  };
  ForEachBundle(operands.shape, multiply, store, threads);
}

}  // namespace muster::kernels::cpu::avx512
