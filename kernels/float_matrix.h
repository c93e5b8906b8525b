#ifndef MUSTER_KERNELS_FLOAT_MATRIX_H_
#define MUSTER_KERNELS_FLOAT_MATRIX_H_

#include <cstddef>
#include <cstdint>

#include "kernels/formats/floats.h"
#include "kernels/matrix.h"

namespace muster::kernels {

// A Matrix of float, Bf16 or F16, whose type is known at run time.
template <typename Byte>
struct FloatMatrix {
  FloatType type = FloatType::kF32;
  Byte* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = cols;  // In elements.
  bool column_major = false;

  constexpr FloatMatrix Transposed() const {
    return {type, data, cols, rows, stride, !column_major};
  }

  constexpr bool empty() const { return rows == 0 || cols == 0; }
  constexpr Byte* At(int64_t row, int64_t col) const {
    return data + (row * stride + col) * SizeOf(type);
  }

  MUSTER_HOST_DEVICE float Get(int64_t row, int64_t col) const {
    const void* at = At(row, col);
    if (type == FloatType::kF32) return *static_cast<const float*>(at);
    return FromBits(type, *static_cast<const uint16_t*>(at));
  }

  MUSTER_HOST_DEVICE void Set(int64_t row, int64_t col, float value) const {
    void* at = At(row, col);
    if (type == FloatType::kF32) {
      *static_cast<float*>(at) = value;
    } else {
      *static_cast<uint16_t*>(at) = static_cast<uint16_t>(ToBits(type, value));
    }
  }
};

using FloatsIn = FloatMatrix<const std::byte>;
using FloatsOut = FloatMatrix<std::byte>;

// Views dense arrays of float, Bf16 or F16.
template <typename T>
FloatsIn In(const T* data, int64_t rows, int64_t cols) {
  return {TypeOf(T{}), reinterpret_cast<const std::byte*>(data), rows, cols};
}
template <typename T>
FloatsOut Out(T* data, int64_t rows, int64_t cols) {
  return {TypeOf(T{}), reinterpret_cast<std::byte*>(data), rows, cols};
}

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FLOAT_MATRIX_H_
