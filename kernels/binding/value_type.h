// The types of a caller's tensors.

#ifndef MUSTER_KERNELS_BINDING_VALUE_TYPE_H_
#define MUSTER_KERNELS_BINDING_VALUE_TYPE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/formats/elements.h"
#include "kernels/formats/floats.h"

namespace muster::kernels::binding {

struct ValueType {
  std::string name;
  int64_t bytes = 1;    // Of a stored element.
  bool packed = false;  // A byte holds two values, the even column in the low nibble.
  bool integer = false;
  std::optional<FloatType> wide = {};
  std::optional<Fp8Format> fp8 = {};
  std::optional<ElementFormat> element = {};
  std::array<double, 256> values = {};  // Of the codes of a type of one byte.
  // Of a type that is `wide` or an `element`.
  int mantissa_bits = 0;
  double least_normal = 0;
  double largest = 0;

  double ValueOf(uint64_t bits) const;
  // The most that rounding to the type can change a value no greater than this.
  double HalfUlp(double magnitude) const;
};

// Null if there is none of that name.
const ValueType* FindValueType(std::string_view name);

// The name of the type that holds a BlockMatrix's codes.
std::string StoredName(ElementFormat format);

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_VALUE_TYPE_H_
