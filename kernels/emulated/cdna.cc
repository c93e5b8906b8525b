#include "kernels/emulated/cdna.h"

#include <numeric>

#include "kernels/emulated/matrix_unit.h"

namespace muster::kernels::emulated {
namespace {

// One lane's registers of a 16 x 16 instruction. They hold row lane % 16 of A and that column of
// B, from kCount * (lane / 16) along K. d[i] is of that column too, and of row 4 * (lane / 16) + i.
template <typename Element, int kCount>
struct Fragments {
  Element a[kCount];
  Element b[kCount];
};

// Calls add(i, the row of A, the column of B) for each of this lane's sums.
template <typename Element, int kCount, typename DecodeA, typename DecodeB, typename Add>
void ForEachSum(Words<2> a, Words<2> b, DecodeA decode_a, DecodeB decode_b, Add add) {
  Fragments<Element, kCount> own;
  for (int e = 0; e < kCount; ++e) {
    own.a[e] = decode_a(std::bit_cast<uint64_t>(a) >> e * 64 / kCount);
    own.b[e] = decode_b(std::bit_cast<uint64_t>(b) >> e * 64 / kCount);
  }
  const auto* all = FromAllLanes(own);
  const int lane = ThreadIndex() % 64;
  Element row[4 * kCount];
  Element column[4 * kCount];
  for (int q = 0; q < 4; ++q) std::copy_n(all[16 * q + lane % 16].b, kCount, &column[q * kCount]);
  for (int i = 0; i < 4; ++i) {
    for (int q = 0; q < 4; ++q) {
      std::copy_n(all[16 * q + lane / 16 * 4 + i].a, kCount, &row[q * kCount]);
    }
    add(i, row, column);
  }
}

// An instruction takes two rounds, whatever its type.
template <int kCount, typename DecodeA, typename DecodeB>
void MfmaFloats(Words<2> a, Words<2> b, DecodeA decode_a, DecodeB decode_b, float (&d)[4]) {
  ForEachSum<Factor, kCount>(
      a, b, decode_a, decode_b, [&](int i, const Factor* row, const Factor* column) {
        for (const int k : {0, 2 * kCount}) {
          d[i] = AddProductsOnCdna(d[i], row + k, column + k, 2 * kCount, /*fp8=*/kCount == 8);
        }
      });
}

}  // namespace

Fp8Format Cdna::Format(bool bf8) {
  const Architecture::Fp8 family = CurrentArchitecture().fp8;
  if (family == Architecture::Fp8::kNone) Fault("fp8 instructions need gfx942 or gfx950");
  if (family == Architecture::Fp8::kOcp) return bf8 ? Fp8Format::kE5m2 : Fp8Format::kE4m3fn;
  return bf8 ? Fp8Format::kE5m2fnuz : Fp8Format::kE4m3fnuz;
}

void Cdna::MfmaFormats(Fp8Format of_a, Fp8Format of_b, Words<2> a, Words<2> b, float (&d)[4]) {
  MfmaFloats<8>(a, b, Fp8Decoder(of_a), Fp8Decoder(of_b), d);
}

void Cdna::MfmaBf16(Words<2> a, Words<2> b, float (&d)[4]) {
  const auto decode = [](uint64_t bits) { return FactorOf(FloatType::kBf16, bits); };
  MfmaFloats<4>(a, b, decode, decode, d);
}

void Cdna::MfmaInt8(Words<2> a, Words<2> b, int32_t (&d)[4]) {
  const auto decode = [](uint64_t bits) { return static_cast<int8_t>(bits); };
  ForEachSum<int8_t, 8>(a, b, decode, decode, [&](int i, const int8_t* row, const int8_t* column) {
    d[i] = std::inner_product(row, row + 32, column, d[i]);
  });
}

}  // namespace muster::kernels::emulated
