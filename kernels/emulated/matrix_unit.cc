#include "kernels/emulated/matrix_unit.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/casts.h"

namespace muster::kernels::emulated {
namespace {

Factor WithPower(float value, float least_normal) {
  const auto power = std::bit_cast<float>(MagnitudeBits(value) & kF32Infinity);
  return {value, value == 0 ? 0 : std::max(power, least_normal)};
}

constexpr int kCdnaBits = 24;

// A sum, and the power of two to which it is aligned. That is zero if all its terms are.
struct Part {
  // Rounded down to so many fraction bits below a power that is no less than its own.
  double Below(double greater, int bits) const {
    const double per_unit = static_cast<double>(int64_t{1} << bits) / greater;
    const double units = value * per_unit;
    const auto whole = static_cast<double>(static_cast<int64_t>(units));
    return (whole > units ? whole - 1 : whole) / per_unit;
  }

  double value = 0;
  double power = 0;
};

// Of every `step`th product, each of which is finite.
Part SumOfCutProducts(const Factor* a, const Factor* b, int count, int step) {
  double power = 0;
  for (int i = 0; i < count; i += step) power = std::max(power, double{a[i].power} * b[i].power);
  if (power == 0) return {};
  const double per_unit = (1 << kCdnaBits) / power;
  int64_t units = 0;
  for (int i = 0; i < count; i += step) {
    units += static_cast<int32_t>(double{a[i].value} * b[i].value * per_unit);
  }
  return {static_cast<double>(units) / per_unit, power};
}

}  // namespace

Factor FactorOf(FloatType type, uint16_t bits) {
  return WithPower(FromBits(type, bits), type == FloatType::kF16 ? 0x1p-14F : 0x1p-126F);
}

std::span<const Factor, 256> FactorsOf(Fp8Format format) {
  static const auto tables = [] {
    std::array<std::array<Factor, 256>, kSignedFp8Formats.size()> all = {};
    for (const Fp8Format each : kSignedFp8Formats) {
      for (int code = 0; code < 256; ++code) {
        all[static_cast<size_t>(each)][code] =
            WithPower(reference::FromFp8(each, code), std::ldexp(1.0F, 1 - Spec(each).bias));
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(format)];
}

float AddProducts(float sum, const Factor* a, const Factor* b, int count, int fraction_bits) {
  double plain = sum;
  double power = 0;
#pragma omp simd reduction(+ : plain) reduction(max : power)
  for (int i = 0; i < count; ++i) {
    plain += double{a[i].value} * b[i].value;
    power = std::max(power, double{a[i].power} * b[i].power);
  }
  if (power == 0 || !std::isfinite(plain)) return static_cast<float>(plain);

  power = std::max<double>(power, WithPower(sum, 0x1p-126F).power);
  // A term is under four times the power, so it fits.
  const double per_unit = (1 << fraction_bits) / power;
  int64_t units = static_cast<int32_t>(sum * per_unit);
  for (int i = 0; i < count; ++i) {
    units += static_cast<int32_t>(double{a[i].value} * b[i].value * per_unit);
  }
  const int dropped = 52 - std::min(fraction_bits, kF32MantissaBits);
  const auto bits = std::bit_cast<uint64_t>(static_cast<double>(units) / per_unit);
  return static_cast<float>(std::bit_cast<double>(bits >> dropped << dropped));
}

float AddProductsOnCdna(float sum, const Factor* a, const Factor* b, int count, bool fp8) {
  // A product that f32 cannot hold is infinite, whatever the others are.
  float non_finite = std::isfinite(sum) ? 0 : sum;
  for (int i = 0; i < count; ++i) {
    const float product = a[i].value * b[i].value;
    if (!std::isfinite(product)) non_finite += product;
  }
  if (non_finite != 0) return non_finite;

  Part products = SumOfCutProducts(a, b, count, fp8 ? 2 : 1);
  const Part odd = fp8 ? SumOfCutProducts(a + 1, b + 1, count - 1, 2) : Part();
  const double of_products = std::max(products.power, odd.power);
  if (of_products == 0) return sum;
  products = {products.Below(of_products, kCdnaBits) + odd.Below(of_products, kCdnaBits),
              of_products};

  Part before = {sum, WithPower(sum, 0x1p-126F).power};
  const double power = std::max(products.power, before.power);
  if (fp8 && before.power < power * 0x1p-25) before = {};
  return static_cast<float>(products.Below(power, 31) + before.Below(power, kCdnaBits));
}

}  // namespace muster::kernels::emulated
