#include "kernels/validate/buffer.h"

#include <algorithm>
#include <cstring>
#include <iomanip>

#include "kernels/concat.h"
#include "kernels/reference/casts.h"

namespace muster::kernels::validate {

GuardedBytes::GuardedBytes(std::string name, int64_t rows, int64_t cols, int64_t element_size,
                           int64_t alignment)
    : name_(std::move(name)),
      rows_(rows),
      cols_(cols),
      element_size_(element_size),
      alignment_(std::max(alignment, element_size)),
      stride_(RoundUp(cols * element_size, alignment_) / element_size),
      blocks_(RowStart(rows) / sizeof(Block) + 1) {}

std::span<std::byte> GuardedBytes::storage() { return std::as_writable_bytes(std::span(blocks_)); }

std::span<const std::byte> GuardedBytes::storage() const {
  return std::as_bytes(std::span(blocks_));
}

std::span<std::byte> GuardedBytes::RowBytes(int64_t row) {
  return storage().subspan(RowStart(row), cols_ * element_size_);
}

std::span<const std::byte> GuardedBytes::RowBytes(int64_t row) const {
  return storage().subspan(RowStart(row), cols_ * element_size_);
}

uint32_t GuardedBytes::Bits(int64_t row, int64_t col) const {
  static_assert(std::endian::native == std::endian::little);
  const std::byte* element = &storage()[RowStart(row) + col * element_size_];
  uint32_t bits = 0;
  // A memcpy of a size that is not constant would cost more than most comparisons do.
  for (int64_t i = 0; i < element_size_; ++i) {
    bits |= std::to_integer<uint32_t>(element[i]) << 8 * i;
  }
  return bits;
}

void GuardedBytes::SetBits(int64_t row, int64_t col, uint32_t bits) {
  std::memcpy(&storage()[RowStart(row) + col * element_size_], &bits, element_size_);
}

std::string GuardedBytes::Show(uint32_t bits) const {
  return Concat(std::setprecision(9), ValueOf(bits), " (0x", std::hex, std::setfill('0'),
                std::setw(static_cast<int>(2 * element_size_)), bits, ")");
}

double Fp8Buffer::ValueOf(uint32_t bits) const { return reference::FromFp8(format_, bits); }

}  // namespace muster::kernels::validate
