// int4 matmuls with few rows of A, for which decoding B is most of the work.

#include <algorithm>
#include <bit>

#include "kernels/cpu/avx512/few_rows.h"
#include "kernels/cpu/avx512/int4_decoders.h"

namespace muster::kernels::cpu::avx512 {
namespace {

// Each of these ways lays out kStep activations, which hold whole groups, in kVectors vectors. It
// adds their products with as many weights, of which `count` exist, to 16 totals for each row.

template <int64_t kSize>
struct InBf16 {
  static constexpr int64_t kGroup = kSize;
  static constexpr int64_t kStep = kSize;
  static constexpr int64_t kVectors = kGroup / kWeights;
  static constexpr int64_t kUnit = kVectors < 4 ? kWeights : 4 * kWeights;

  MUSTER_AVX512 static void LayOut(const Activations& a, int64_t row, int64_t first, __m512i* out) {
    Reorder<kUnit>(&a.wide(row, first), kGroup, reinterpret_cast<Bf16*>(out));
  }

  template <int kRows>
  MUSTER_AVX512 static void Add(const __m512i* a, const uint8_t* packed, int64_t /*count*/,
                                const GroupFactors& factors, int64_t group,
                                __m512 (&totals)[kRows]) {
    const __m512i steps = StepsOf(factors, group);
#pragma GCC unroll 4
    for (__m512& total : totals) {
      __m512 sums = _mm512_setzero_ps();
#pragma GCC unroll 2
      for (int64_t i = 0; i < kGroup; i += kUnit) {
        __m512i weights[kUnit / kWeights];
        Decoder<kUnit>::Decode(packed + i / 2, steps, weights);
#pragma GCC unroll 4
        for (const __m512i& vector : weights) sums = AddProducts(sums, vector, *a++);
      }
      total = _mm512_fmadd_ps(sums, _mm512_set1_ps(factors.scales[group]), total);
    }
  }
};

// A step times a scale is exact in f32, so the table of steps is scaled and not the sums.
template <int64_t kSize>
struct InFloats {
  static constexpr int64_t kGroup = kSize;
  static constexpr int64_t kStep = kSize;
  static constexpr int64_t kVectors = kGroup / 16;

  MUSTER_AVX512 static void LayOut(const Activations& a, int64_t row, int64_t first, __m512i* out) {
    WidenActivations(&a.wide(row, first), kGroup, reinterpret_cast<float*>(out));
  }

  template <int kRows>
  MUSTER_AVX512 static void Add(const __m512i* a, const uint8_t* packed, int64_t /*count*/,
                                const GroupFactors& factors, int64_t group,
                                __m512 (&totals)[kRows]) {
    const __m512 steps =
        _mm512_mul_ps(FloatStepsOf(factors, group), _mm512_set1_ps(factors.scales[group]));
#pragma GCC unroll 8
    for (int64_t v = 0; v < kVectors; v += 2) {
      __m512 weights[2];
      DecodeToFloats(packed + 8 * v, steps, weights);
#pragma GCC unroll 8
      for (int at = 0; at < 2 * kRows; ++at) {
        const __m512 values = _mm512_castsi512_ps(a[at % kRows * kVectors + v + at / kRows]);
        totals[at % kRows] = _mm512_fmadd_ps(weights[at / kRows], values, totals[at % kRows]);
      }
    }
  }
};

// For each 128 columns, the even ones and then the odd ones. Last come each lane's totals, with
// which the zero point is taken off exactly. Smaller groups share a vector, with a part each.
template <int64_t kSize>
struct InBytes {
  static constexpr int64_t kGroup = kSize;
  static constexpr int64_t kStep = std::max<int64_t>(kSize, 128);
  static constexpr int64_t kVectors = kStep / 64 + 1;

  MUSTER_AVX512 static void LayOut(const Activations& a, int64_t row, int64_t first, __m512i* out) {
    static constexpr std::array kPicks = {BytesOf([](int i) { return 2 * i; }),
                                          BytesOf([](int i) { return 2 * i + 1; })};
    __m512i totals = _mm512_setzero_si512();
    for (int64_t v = 0; v < kVectors - 1; ++v) {
      const int8_t* in = &a.narrow(row, first + v / 2 * 128);
      const int64_t left = a.cols() - first;
      out[v] = _mm512_permutex2var_epi8(_mm512_maskz_loadu_epi8(FirstBytes(left), in),
                                        _mm512_loadu_si512(&kPicks[v % 2]),
                                        _mm512_maskz_loadu_epi8(FirstBytes(left - 64), in + 64));
      totals = _mm512_dpbusd_epi32(totals, _mm512_set1_epi8(1), out[v]);
    }
    out[kVectors - 1] = totals;
  }

  // Each lane's own, from those of all groups.
  MUSTER_AVX512 static __m512i Spread(const void* all, int64_t group) {
    if constexpr (kGroup == kStep) return _mm512_set1_epi32(static_cast<const int*>(all)[group]);
    static constexpr auto kParts = [] {
      std::array<int32_t, 16 * kMostGroups> parts = {};
      for (int i = 0; i < 16 * kMostGroups; ++i) parts[i] = i / (kGroup / 8);
      return parts;
    }();
    return _mm512_permutexvar_epi32(_mm512_loadu_si512(&kParts[group * (kGroup / 8)]),
                                    _mm512_load_si512(all));
  }

  template <int kRows>
  MUSTER_AVX512 static void Add(const __m512i* a, const uint8_t* packed, int64_t count,
                                const GroupFactors& factors, int64_t group,
                                __m512 (&totals)[kRows]) {
    const __m512i nibble = _mm512_set1_epi8(0xf);
    __m512i codes[kVectors - 1];
#pragma GCC unroll 2
    for (int64_t v = 0; v < kVectors - 1; v += 2) {
      const __m512i pairs = kGroup == kStep
                                ? _mm512_loadu_si512(packed + 32 * v)
                                : _mm512_maskz_loadu_epi8(FirstBytes(count / 2), packed);
      codes[v] = _mm512_and_si512(pairs, nibble);
      codes[v + 1] = _mm512_and_si512(_mm512_srli_epi16(pairs, 4), nibble);
    }
    const __m512i zero_points = Spread(factors.zero_points, group);
    const __m512 scales = _mm512_castsi512_ps(Spread(factors.scales, group));
#pragma GCC unroll 4
    for (__m512& total : totals) {
      __m512i sums = _mm512_madd_epi16(a[kVectors - 1], zero_points);
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors - 1; ++v) sums = _mm512_dpbusd_epi32(sums, codes[v], a[v]);
      total = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sums), scales, total);
      a += kVectors;
    }
  }
};

// `a` has each step of each row in turn.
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
      PrefetchFactors(b, rows[j], first, kBundle);
      packed[j] = &b.packed(rows[j], first * Way::kGroup / 2);
    }
    for (int64_t group = 0; group < count;
         group += Way::kStep / Way::kGroup, a += kRows * Way::kVectors) {
#pragma GCC unroll 4
      for (int j = 0; j < kBundle; ++j) {
        const uint8_t* codes = packed[j] + group * (Way::kGroup / 2);
        for (int64_t line = 0; line < Way::kStep / 2; line += kCacheLine) {
          Prefetch(codes, ahead + line);
        }
        Way::Add(a, codes, (count - group) * Way::kGroup, factors[j], group, totals[j]);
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
  const int64_t pieces = a.rows() * CeilDiv(a.cols(), Way::kStep);
  const Scratch scratch(pieces * Way::kVectors * 16);
  auto* laid_out = reinterpret_cast<__m512i*>(scratch.data());
  for (int64_t i = 0; i < pieces; ++i) {
    Way::LayOut(a, i % a.rows(), i / a.rows() * Way::kStep, laid_out + i * Way::kVectors);
  }
  const auto multiply = [&](const int64_t* rows, float* sums) {
    kKernels[a.rows() - 1](laid_out, b, rows, sums);
  };
  ForEachBundle({a.rows(), b.packed.rows, a.cols()}, multiply, store, threads);
}

template <template <int64_t> typename Way>
constexpr std::array kForEachGroupSize = {Multiply<Way<32>>, Multiply<Way<64>>, Multiply<Way<128>>,
                                          Multiply<Way<256>>};

}  // namespace

void Int4FewRows(const Activations& a, const Int4Weights& b, const StoreSums& store,
                 const Threads& threads) {
  const auto& kernels = a.is_narrow() ? kForEachGroupSize<InBytes>
                        : HasBf16()   ? kForEachGroupSize<InBf16>
                                      : kForEachGroupSize<InFloats>;
  const int size = std::countr_zero(static_cast<uint64_t>(b.group_size / kWeights));
  kernels[size](a, b, store, threads);
}

}  // namespace muster::kernels::cpu::avx512
