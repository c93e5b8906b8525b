#include "kernels/emulated/ptx.h"

#include <numeric>

#include "kernels/emulated/matrix_unit.h"
#include "kernels/reference/casts.h"

namespace muster::kernels::emulated {
namespace {

// One lane's registers of an m16n8 instruction, each of kCount elements. With g = lane / 4 and
// q = lane % 4, a[i] is of row g + 8 * (i % 2), b[i] of column g, and d[i] of row g + 8 * (i / 2)
// and column 2q + i % 2. Along K, a[i] is in half i / 2 and b[i] in half i, at kCount * q.
template <typename Element, int kCount>
struct Fragments {
  Element a[4][kCount];
  Element b[2][kCount];
};

// Calls add(i, the row of A, the column of B) for each of this lane's sums.
template <typename Element, int kCount, typename Decode, typename Add>
void ForEachSum(Words<4> a, Words<2> b, Decode decode_a, Decode decode_b, Add add) {
  Fragments<Element, kCount> own;
  for (int e = 0; e < kCount; ++e) {
    for (int i = 0; i < 4; ++i) own.a[i][e] = decode_a(a[i] >> e * 32 / kCount);
    for (int i = 0; i < 2; ++i) own.b[i][e] = decode_b(b[i] >> e * 32 / kCount);
  }
  const auto* all = FromAllLanes(own);
  const int lane = ThreadIndex() % 32;
  Element rows[2][8 * kCount];
  Element columns[2][8 * kCount];
  for (int piece = 0; piece < 8; ++piece) {
    const int half = piece / 4;
    const int q = piece % 4;
    for (int i = 0; i < 2; ++i) {
      std::copy_n(all[lane / 4 * 4 + q].a[2 * half + i], kCount, &rows[i][piece * kCount]);
      std::copy_n(all[(lane % 4 * 2 + i) * 4 + q].b[half], kCount, &columns[i][piece * kCount]);
    }
  }
  for (int i = 0; i < 4; ++i) add(i, rows[i / 2], columns[i % 2]);
}

template <int kCount, typename Decode>
void MmaFloats(Adder adder, Words<4> a, Words<2> b, Decode decode_a, Decode decode_b,
               float (&d)[4]) {
  ForEachSum<Factor, kCount>(
      a, b, decode_a, decode_b, [&](int i, const Factor* row, const Factor* column) {
        for (int k = 0; k < 8 * kCount; k += adder.products_at_once) {
          d[i] =
              AddProducts(d[i], row + k, column + k, adder.products_at_once, adder.fraction_bits);
        }
      });
}

void MmaWide(FloatType type, Words<4> a, Words<2> b, float (&d)[4]) {
  const auto decode = [type](uint32_t bits) { return FactorOf(type, bits); };
  MmaFloats<2>(CurrentArchitecture().wide, a, b, decode, decode, d);
}

void RequireFp8() {
  if (!Ptx::HasFp8()) Fault("fp8 conversions need sm_89");
}

// The instruction drops the sign of a NaN.
uint32_t ToFp8x2(Fp8Format format, float low, float high) {
  RequireFp8();
  const auto encode = [format](float value) {
    return reference::ToFp8(format, Overflow::kSaturate, std::isnan(value) ? NAN : value);
  };
  return encode(low) | encode(high) << 8;
}

template <typename Combine>
uint32_t OnPairs(FloatType type, uint32_t a, uint32_t b, Combine combine) {
  return ToBits(type, combine(FromBits(type, a), FromBits(type, b))) |
         ToBits(type, combine(FromBits(type, a >> 16), FromBits(type, b >> 16))) << 16;
}

}  // namespace

uint32_t Ptx::PackBf16(float low, float high) {
  return ToBf16(low).bits | uint32_t{ToBf16(high).bits} << 16;
}

uint32_t Ptx::AddBf16x2(uint32_t a, uint32_t b) {
  return OnPairs(FloatType::kBf16, a, b, std::plus());
}

uint32_t Ptx::MultiplyF16x2(uint32_t a, uint32_t b) {
  return OnPairs(FloatType::kF16, a, b, std::multiplies());
}

void Ptx::MmaF16(Words<4> a, Words<2> b, float (&d)[4]) { MmaWide(FloatType::kF16, a, b, d); }
void Ptx::MmaBf16(Words<4> a, Words<2> b, float (&d)[4]) { MmaWide(FloatType::kBf16, a, b, d); }

void Ptx::MmaInt8(Words<4> a, Words<2> b, int32_t (&d)[4]) {
  const auto decode = [](uint32_t bits) { return static_cast<int8_t>(bits); };
  ForEachSum<int8_t, 4>(a, b, decode, decode, [&](int i, const int8_t* row, const int8_t* column) {
    d[i] = std::inner_product(row, row + 32, column, d[i]);
  });
}

void Ptx::MmaFormats(Fp8Format of_a, Fp8Format of_b, Words<4> a, Words<2> b, float (&d)[4]) {
  const Adder adder = CurrentArchitecture().narrow;
  if (adder.products_at_once == 0) Fault("QMMA needs sm_89 or sm_120");
  MmaFloats<4>(adder, a, b, Fp8Decoder(of_a), Fp8Decoder(of_b), d);
}

uint32_t Ptx::ToE4m3x2(float low, float high) { return ToFp8x2(Fp8Format::kE4m3fn, low, high); }
uint32_t Ptx::ToE5m2x2(float low, float high) { return ToFp8x2(Fp8Format::kE5m2, low, high); }

uint32_t Ptx::FromE4m3x2(uint16_t codes) {
  RequireFp8();
  const auto factors = FactorsOf(Fp8Format::kE4m3fn);
  return PackF16(factors[codes & 0xff].value, factors[codes >> 8].value);
}

}  // namespace muster::kernels::emulated
