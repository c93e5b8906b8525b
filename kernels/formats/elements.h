// The formats of a block-scaled matrix's elements, as data.

#ifndef MUSTER_KERNELS_FORMATS_ELEMENTS_H_
#define MUSTER_KERNELS_FORMATS_ELEMENTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/formats/fp8.h"

namespace muster::kernels {

// An index into kElementSpecs.
enum class ElementFormat : uint8_t { kE4m3fn, kE5m2, kE4m3fnuz, kE5m2fnuz, kE2m3, kE3m2, kE2m1 };

// A code is a sign bit, an exponent and a mantissa, with subnormals.
struct ElementSpec {
  std::string_view name;
  int bits;
  int mantissa_bits;
  int bias;
  uint8_t largest;  // The code of the largest finite value.
  // The same format as an fp8 one, which has the NaNs and infinities. In any other, every code is
  // a finite value.
  std::optional<Fp8Format> fp8 = {};

  constexpr uint8_t sign_bit() const { return 1 << (bits - 1); }
  // Two 4-bit codes share a byte, the even column in the low nibble. A 6-bit code is the low bits
  // of a byte. Spare bits are written as zeros, and ignored when they are read.
  constexpr int codes_per_byte() const { return 8 / bits; }
};

constexpr ElementSpec ElementSpecOf(Fp8Format format) {
  const Fp8Spec& spec = Spec(format);
  return {spec.name, 8, spec.mantissa_bits, spec.bias, spec.largest, format};
}

inline constexpr std::array kElementSpecs = {
    ElementSpecOf(Fp8Format::kE4m3fn),   ElementSpecOf(Fp8Format::kE5m2),
    ElementSpecOf(Fp8Format::kE4m3fnuz), ElementSpecOf(Fp8Format::kE5m2fnuz),
    ElementSpec{"e2m3", 6, 3, 1, 0x1f},  ElementSpec{"e3m2", 6, 2, 3, 0x1f},
    ElementSpec{"e2m1", 4, 1, 1, 0x07},
};

inline constexpr auto kElementFormats = [] {
  std::array<ElementFormat, kElementSpecs.size()> formats = {};
  for (size_t i = 0; i < formats.size(); ++i) formats[i] = static_cast<ElementFormat>(i);
  return formats;
}();

constexpr const ElementSpec& Spec(ElementFormat format) {
  return kElementSpecs[static_cast<size_t>(format)];
}

constexpr std::optional<ElementFormat> ParseElementFormat(std::string_view name) {
  for (const ElementFormat format : kElementFormats) {
    if (Spec(format).name == name) return format;
  }
  return std::nullopt;
}

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FORMATS_ELEMENTS_H_
