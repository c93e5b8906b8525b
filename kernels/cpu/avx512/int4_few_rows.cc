// int4 matmuls with few rows of A, for which decoding B is most of the work.

#include <algorithm>
#include <bit>

#include "kernels/cpu/avx512/few_rows.h"
#include "kernels/cpu/avx512/int4_decoders.h"

namespace muster::kernels::cpu::avx512 {
namespace {

// Each of these lays out a group of activations in kVectors vectors, and gives 16 partial sums of
// its products with a group of weights.

// Bytes are exact in bf16 too, so this also serves W4A8 in small groups.
template <int64_t kSize>
struct InBf16 {
  static constexpr int64_t kGroup = kSize;
  static constexpr int64_t kVectors = kGroup / kWeights;
  static constexpr int64_t kUnit = kVectors < 4 ? kWeights : 4 * kWeights;

  MUSTER_AVX512 static void LayOut(const Activations& a, int64_t row, int64_t first, __m512i* out) {
    Reorder<kUnit>(a, row, first, kGroup, reinterpret_cast<Bf16*>(out));
  }

  MUSTER_AVX512 static __m512 Multiply(const __m512i* a, const uint8_t* packed,
                                       const GroupFactors& factors, int64_t group) {
    const __m512i steps = StepsOf(factors, group);
    __m512 sums = _mm512_setzero_ps();
#pragma GCC unroll 2
    for (int64_t i = 0; i < kGroup; i += kUnit) {
      __m512i weights[kUnit / kWeights];
      Decoder<kUnit>::Decode(packed + i / 2, steps, weights);
#pragma GCC unroll 4
      for (const __m512i& vector : weights) sums = AddProducts(sums, vector, *a++);
    }
    return sums;
  }
};

// For each 128 columns, the even ones and then the odd ones. Last come each lane's totals, with
// which the zero point is taken off exactly.
template <int64_t kSize>
struct InBytes {
  static constexpr int64_t kGroup = kSize;
  static constexpr int64_t kVectors = kGroup / 64 + 1;

  MUSTER_AVX512 static void LayOut(const Activations& a, int64_t row, int64_t first, __m512i* out) {
    static constexpr std::array kPicks = {BytesOf([](int i) { return 2 * i; }),
                                          BytesOf([](int i) { return 2 * i + 1; })};
    __m512i totals = _mm512_setzero_si512();
    for (int64_t v = 0; v < kVectors - 1; ++v) {
      const int8_t* in = &a.narrow(row, first + v / 2 * 128);
      out[v] = _mm512_permutex2var_epi8(_mm512_loadu_si512(in), _mm512_loadu_si512(&kPicks[v % 2]),
                                        _mm512_loadu_si512(in + 64));
      totals = _mm512_dpbusd_epi32(totals, _mm512_set1_epi8(1), out[v]);
    }
    out[kVectors - 1] = totals;
  }

  MUSTER_AVX512 static __m512 Multiply(const __m512i* a, const uint8_t* packed,
                                       const GroupFactors& factors, int64_t group) {
    const __m512i nibble = _mm512_set1_epi8(0xf);
    __m512i sums = _mm512_madd_epi16(
        a[kVectors - 1], _mm512_set1_epi32(static_cast<int>(factors.zero_points[group])));
#pragma GCC unroll 2
    for (int64_t v = 0; v < kVectors - 1; v += 2) {
      const __m512i codes = _mm512_loadu_si512(packed + 32 * v);
      sums = _mm512_dpbusd_epi32(sums, _mm512_and_si512(codes, nibble), a[v]);
      sums = _mm512_dpbusd_epi32(sums, _mm512_and_si512(_mm512_srli_epi16(codes, 4), nibble),
                                 a[v + 1]);
    }
    return _mm512_cvtepi32_ps(sums);
  }
};

// `a` has each group of each row in turn.
template <typename Way, int kRows>
MUSTER_AVX512 void MultiplyBundle(const __m512i* a, const Int4Weights& b, const int64_t* rows,
                                  float* sums) {
  const int64_t ahead = kBundle * b.packed.stride;
  __m512 totals[kBundle][kRows] = {};
  for (int64_t first = 0, groups = 2 * b.packed.cols / Way::kGroup; first < groups;
       first += kMostGroups) {
    const int64_t count = std::min(kMostGroups, groups - first);
    GroupFactors factors[kBundle];
    const uint8_t* packed[kBundle];
#pragma GCC unroll 4
    for (int j = 0; j < kBundle; ++j) {
      LoadFactors(b, rows[j], first, count, factors[j]);
      packed[j] = &b.packed(rows[j], first * Way::kGroup / 2);
    }
    for (int64_t group = 0; group < count; ++group, a += kRows * Way::kVectors) {
#pragma GCC unroll 4
      for (int j = 0; j < kBundle; ++j) {
        const uint8_t* codes = packed[j] + group * (Way::kGroup / 2);
        Prefetch(codes, ahead);
#pragma GCC unroll 4
        for (int row = 0; row < kRows; ++row) {
          totals[j][row] =
              _mm512_fmadd_ps(Way::Multiply(a + row * Way::kVectors, codes, factors[j], group),
                              _mm512_set1_ps(factors[j].scales[group]), totals[j][row]);
        }
      }
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < kBundle * kRows; ++at) {
    sums[at % kRows * kFewColumns + at / kRows] =
        _mm512_reduce_add_ps(totals[at / kRows][at % kRows]);
  }
}

template <typename Way>
void Multiply(const Activations& a, const Int4Weights& b, const StoreSums& store,
              const Threads& threads) {
  static constexpr std::array kKernels = {MultiplyBundle<Way, 1>, MultiplyBundle<Way, 2>,
                                          MultiplyBundle<Way, 3>, MultiplyBundle<Way, 4>};
  const int64_t pieces = a.rows() * a.cols() / Way::kGroup;
  const Scratch scratch(pieces * Way::kVectors * 16);
  auto* laid_out = reinterpret_cast<__m512i*>(scratch.data());
  for (int64_t i = 0; i < pieces; ++i) {
    Way::LayOut(a, i % a.rows(), i / a.rows() * Way::kGroup, laid_out + i * Way::kVectors);
  }
  const auto multiply = [&](const int64_t* rows, float* sums) {
    kKernels[a.rows() - 1](laid_out, b, rows, sums);
  };
  ForEachBundle({a.rows(), b.packed.rows, a.cols()}, multiply, store, threads);
}

}  // namespace

void Int4FewRows(const Activations& a, const Int4Weights& b, const StoreSums& store,
                 const Threads& threads) {
  static constexpr std::array kWide = {Multiply<InBf16<32>>, Multiply<InBf16<64>>,
                                       Multiply<InBf16<128>>, Multiply<InBf16<256>>};
  static constexpr std::array kNarrow = {kWide[0], kWide[1], Multiply<InBytes<128>>,
                                         Multiply<InBytes<256>>};
  const int size = std::countr_zero(static_cast<uint64_t>(b.group_size / kWeights));
  (a.is_narrow() ? kNarrow : kWide)[size](a, b, store, threads);
}

}  // namespace muster::kernels::cpu::avx512
