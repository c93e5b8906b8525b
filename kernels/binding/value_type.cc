#include "kernels/binding/value_type.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/reference/block_scaled.h"
#include "kernels/reference/casts.h"

namespace muster::kernels::binding {
namespace {

template <typename Value>
ValueType Tabled(ValueType type, Value value) {
  for (int code = 0; code < 256; ++code) type.values[code] = value(code);
  return type;
}

std::vector<ValueType> AllTypes() {
  std::vector<ValueType> types = {
      {.name = "f64", .bytes = 8},
      {.name = "int64", .bytes = 8, .integer = true},
      {.name = "int32", .bytes = 4, .integer = true},
      Tabled({.name = "uint8", .integer = true}, [](int code) { return code; }),
      Tabled({.name = "int8", .integer = true}, [](int code) { return static_cast<int8_t>(code); }),
      Tabled({.name = "e8m0fnu", .fp8 = Fp8Format::kE8m0fnu},
             [](int code) { return reference::FromFp8(Fp8Format::kE8m0fnu, code); })};
  for (const FloatType type : kFloatTypes) {
    const int mantissa_bits = type == FloatType::kF32 ? 23 : type == FloatType::kF16 ? 10 : 7;
    const uint32_t infinity = ToBits(type, std::numeric_limits<float>::infinity());
    types.push_back({.name = std::string(NameOf(type)),
                     .bytes = SizeOf(type),
                     .wide = type,
                     .mantissa_bits = mantissa_bits,
                     .least_normal = FromBits(type, 1U << mantissa_bits),
                     .largest = FromBits(type, infinity - 1)});
  }
  for (const ElementFormat format : kElementFormats) {
    const auto value = [=](int code) { return reference::FromElement(format, code); };
    const ElementSpec& spec = Spec(format);
    ValueType type = {.name = std::string(spec.name),
                      .fp8 = spec.fp8,
                      .element = format,
                      .mantissa_bits = spec.mantissa_bits,
                      .least_normal = value(1 << spec.mantissa_bits),
                      .largest = value(spec.largest)};
    types.push_back(Tabled(type, value));
    if (spec.codes_per_byte() == 1) continue;
    type.name = StoredName(format);
    type.packed = true;
    types.push_back(Tabled(type, value));
  }
  return types;
}

}  // namespace

double ValueType::ValueOf(uint64_t bits) const {
  if (bytes == 1) return values[bits];
  if (wide) return FromBits(*wide, static_cast<uint32_t>(bits));
  if (!integer) return std::bit_cast<double>(bits);
  return static_cast<double>(bytes == 4 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits));
}

double ValueType::HalfUlp(double magnitude) const {
  return std::ldexp(1.0, std::ilogb(std::max(magnitude, least_normal)) - mantissa_bits - 1);
}

const ValueType* FindValueType(std::string_view name) {
  static const std::vector<ValueType> types = AllTypes();
  const auto found = std::ranges::find(types, name, &ValueType::name);
  return found == types.end() ? nullptr : &*found;
}

std::string StoredName(ElementFormat format) {
  return std::string(Spec(format).name) + (Spec(format).codes_per_byte() == 1 ? "" : "x2");
}

}  // namespace muster::kernels::binding
