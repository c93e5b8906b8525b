#include "kernels/binding/tensor.h"

#include <cstring>
#include <iomanip>

#include "kernels/binding/errors.h"

namespace muster::kernels::binding {
namespace {

template <typename Stored>
uint64_t Load(const void* data, int64_t index) {
  Stored bits = 0;
  std::memcpy(&bits, static_cast<const char*>(data) + index * sizeof(bits), sizeof(bits));
  return bits;
}

}  // namespace

Tensor::Tensor(const MusterTensor& view) : view_(view), type_(FindValueType(view.type)) {
  if (type_ == nullptr) throw TypeError(view.name, ": there is no type ", view.type);
}

uint64_t Tensor::Bits(int64_t row, int64_t col) const {
  const int64_t index = row * view_.row_stride + (type_->packed ? col / 2 : col) * view_.col_stride;
  if (type_->packed) return Load<uint8_t>(view_.data, index) >> (col % 2 * 4) & 0xf;
  if (type_->bytes == 1) return Load<uint8_t>(view_.data, index);
  if (type_->bytes == 2) return Load<uint16_t>(view_.data, index);
  return type_->bytes == 4 ? Load<uint32_t>(view_.data, index) : Load<uint64_t>(view_.data, index);
}

void Tensor::ReadRow(int64_t row, double* values) const {
  const int64_t count = cols();
  if (type_->bytes != 1) {
    for (int64_t col = 0; col < count; ++col) values[col] = At(row, col);
    return;
  }
  for (int64_t col = 0; col < count; ++col) values[col] = type_->values[Bits(row, col)];
}

std::string Tensor::Show(uint64_t bits) const {
  if (type_->integer) return Concat(type_->ValueOf(bits));
  return Concat(std::setprecision(9), type_->ValueOf(bits), " (0x", std::hex, std::setfill('0'),
                std::setw(static_cast<int>(2 * type_->bytes)), bits, ")");
}

std::string Tensor::Shape() const { return Concat(rows(), " x ", cols()); }

void Tensor::RequireShape(int64_t rows, int64_t cols, const std::string& what) const {
  if (rows == this->rows() && cols == this->cols()) return;
  throw ValueError(name(), ": it is ", Shape(), ", and must be ", rows, " x ", cols, ", ", what);
}

void Tensor::RequireType(bool suits, const std::string& what) const {
  if (!suits) throw TypeError(name(), ": it is ", type_->name, ", and must be ", what);
}

}  // namespace muster::kernels::binding
