// A case's operands on the host. A Stage gives a backend copies of them, with guards all round.

#ifndef MUSTER_KERNELS_VALIDATE_BUFFER_H_
#define MUSTER_KERNELS_VALIDATE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/float_matrix.h"
#include "kernels/formats/fp8.h"
#include "kernels/matrix.h"

namespace muster::kernels::validate {

// The alignment at which kernels tend to switch to wide loads and stores.
inline constexpr int64_t kVectorAlignment = 16;

// The part of a buffer that does not depend on its element type.
class GuardedBytes {
 public:
  virtual ~GuardedBytes() = default;

  const std::string& name() const { return name_; }
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  int64_t element_size() const { return element_size_; }

  // Of an output. A call need not write the rows after these, nor write them alike each time.
  int64_t specified_rows() const { return specified_rows_; }
  void set_specified_rows(int64_t rows) { specified_rows_ = rows; }

  // In bytes: what each row must start at a multiple of, wherever it is placed.
  int64_t alignment() const { return alignment_; }

  // It starts at a multiple of 256.
  std::span<std::byte> storage();
  std::span<const std::byte> storage() const;
  std::span<std::byte> RowBytes(int64_t row);
  std::span<const std::byte> RowBytes(int64_t row) const;

  uint32_t Bits(int64_t row, int64_t col) const;
  void SetBits(int64_t row, int64_t col, uint32_t bits);
  // What an element with these bits stands for.
  virtual double ValueOf(uint32_t bits) const = 0;
  // Such as "1.5 (0x3fc00000)".
  std::string Show(uint32_t bits) const;
  std::string Show(int64_t row, int64_t col) const { return Show(Bits(row, col)); }

  // What the guards of an input hold. It makes a NaN if the type has one, so a stray read shows.
  virtual uint8_t NanByte() const { return 0xff; }

 protected:
  GuardedBytes(std::string name, int64_t rows, int64_t cols, int64_t element_size,
               int64_t alignment);

  int64_t RowStart(int64_t row) const { return row * stride_ * element_size_; }
  int64_t stride() const { return stride_; }

 private:
  struct alignas(256) Block {
    std::byte bytes[256];
  };

  std::string name_;
  int64_t rows_;
  int64_t cols_;
  int64_t specified_rows_ = rows_;
  int64_t element_size_;
  int64_t alignment_;
  int64_t stride_;
  std::vector<Block> blocks_;
};

template <typename T>
class Buffer : public GuardedBytes {
 public:
  Buffer(std::string name, int64_t rows, int64_t cols, int64_t alignment = 1)
      : GuardedBytes(std::move(name), rows, cols, sizeof(T), alignment) {}

  Matrix<T> View(std::byte* base) const {
    return {reinterpret_cast<T*>(base), rows(), cols(), stride()};
  }
  Matrix<const T> View(const std::byte* base) const {
    return {reinterpret_cast<const T*>(base), rows(), cols(), stride()};
  }
  Matrix<T> Write() { return View(storage().data()); }
  Matrix<const T> Read() const { return View(storage().data()); }

  double ValueOf(uint32_t bits) const override {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(bits);
    } else {
      return FromBits(TypeOf(T{}), bits);
    }
  }

  // Sets each element, row by row, to element(row, col).
  template <typename Element>
  void Fill(Element element) {
    const Matrix<T> view = Write();
    for (int64_t row = 0; row < view.rows; ++row) {
      for (int64_t col = 0; col < view.cols; ++col) view(row, col) = element(row, col);
    }
  }
};

class Fp8Buffer : public Buffer<uint8_t> {
 public:
  Fp8Buffer(std::string name, Fp8Format format, int64_t rows, int64_t cols, int64_t alignment = 1)
      : Buffer(std::move(name), rows, cols, alignment), format_(format) {}

  Fp8Format format() const { return format_; }
  double ValueOf(uint32_t bits) const override;
  uint8_t NanByte() const override { return Spec(format_).nan; }

 private:
  Fp8Format format_;
};

class FloatBuffer : public GuardedBytes {
 public:
  FloatBuffer(std::string name, FloatType type, int64_t rows, int64_t cols, int64_t alignment = 1)
      : GuardedBytes(std::move(name), rows, cols, SizeOf(type), alignment), type_(type) {}

  FloatType type() const { return type_; }

  template <typename Byte>
  FloatMatrix<Byte> View(Byte* base) const {
    return {type_, base, rows(), cols(), stride()};
  }
  FloatsOut Write() { return View(storage().data()); }
  FloatsIn Read() const { return View(storage().data()); }

  double ValueOf(uint32_t bits) const override { return FromBits(type_, bits); }

  // Sets each element, row by row, to the nearest to value(row, col).
  template <typename Value>
  void Fill(Value value) {
    const FloatsOut view = Write();
    for (int64_t row = 0; row < view.rows; ++row) {
      for (int64_t col = 0; col < view.cols; ++col) view.Set(row, col, value(row, col));
    }
  }

 private:
  FloatType type_;
};

template <typename T>
std::span<T> FirstRow(Matrix<T> matrix) {
  return std::span(matrix.data, matrix.cols);
}

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_BUFFER_H_
