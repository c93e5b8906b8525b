#ifndef MUSTER_KERNELS_MATRIX_H_
#define MUSTER_KERNELS_MATRIX_H_

#include <cstdint>

// For what kernels call that cannot be constexpr.
#if defined(__CUDACC__) || defined(__HIP__)
#define MUSTER_HOST_DEVICE __attribute__((host)) __attribute__((device))
#else
#define MUSTER_HOST_DEVICE
#endif

namespace muster::kernels {

// A row-major view of memory that someone else owns.
template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = cols;  // Elements from the start of one row to the start of the next.
  // If so, element (row, col) is at data[col * stride + row], and only Transposed() may be indexed.
  // A backend gets such an input only if its Limits say that it may.
  bool column_major = false;

  // The same memory as a cols x rows matrix.
  constexpr Matrix Transposed() const { return {data, cols, rows, stride, !column_major}; }

  constexpr T* Row(int64_t row) const { return data + row * stride; }
  constexpr T& operator()(int64_t row, int64_t col) const { return Row(row)[col]; }
  constexpr bool empty() const { return rows == 0 || cols == 0; }
  constexpr Matrix<const T> AsConst() const { return {data, rows, cols, stride, column_major}; }
  constexpr Matrix Columns(int64_t first, int64_t count) const {
    return {data + first, rows, count, stride};
  }
};

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t RoundUp(int64_t value, int64_t step) { return CeilDiv(value, step) * step; }

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_MATRIX_H_
