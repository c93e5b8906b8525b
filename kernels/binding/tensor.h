#ifndef MUSTER_KERNELS_BINDING_TENSOR_H_
#define MUSTER_KERNELS_BINDING_TENSOR_H_

#include <cstdint>
#include <string>

#include "kernels/binding/interface.h"
#include "kernels/binding/value_type.h"

namespace muster::kernels::binding {

// Reads a caller's matrix, of any type and strides. Columns count values, packed or not.
class Tensor {
 public:
  explicit Tensor(const MusterTensor& view);

  std::string name() const { return view_.name; }
  const ValueType& type() const { return *type_; }
  int64_t rows() const { return view_.rows; }
  int64_t cols() const { return view_.cols * (type_->packed ? 2 : 1); }

  uint64_t Bits(int64_t row, int64_t col) const;
  double At(int64_t row, int64_t col) const { return type_->ValueOf(Bits(row, col)); }
  void ReadRow(int64_t row, double* values) const;

  // Such as "1.5 (0x3fc0)".
  std::string Show(uint64_t bits) const;
  // Such as "3 x 128".
  std::string Shape() const;

  // These throw unless it is so. `what` describes what it should be.
  void RequireShape(int64_t rows, int64_t cols, const std::string& what) const;
  void RequireType(bool suits, const std::string& what) const;

 private:
  MusterTensor view_;
  const ValueType* type_;
};

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_TENSOR_H_
