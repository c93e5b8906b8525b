#include "kernels/operations/checker.h"

#include <algorithm>

namespace muster::kernels {

ArgumentChecker& ArgumentChecker::View(const std::string& name, const Layout& view,
                                       int64_t alignment) {
  // A product of two sizes, in bytes, then fits int64_t.
  constexpr int64_t kLargestSize = int64_t{1} << 30;
  auto [data, rows, cols, stride, size, column_major, input, typed] = view;
  if (column_major && !(column_major_ && input)) return Fail(name, "it must be row-major");
  if (column_major) std::swap(rows, cols);
  if (!typed) return Fail(name, "the type is not f32, bf16 or f16");
  if (rows < 0 || cols < 0) return Fail(name, "the shape ", rows, " x ", cols, " is negative");
  if (stride < cols) {
    return Fail(name, "the stride ", stride, " is less than the ", cols, " columns");
  }
  if (std::max(rows, stride) > kLargestSize) return Fail(name, "a size or a stride is above 2^30");
  if (rows == 0 || cols == 0) return *this;
  if (data == nullptr) return Fail(name, "the data is null");
  const int64_t unit = std::max(alignment, size);
  if (reinterpret_cast<uintptr_t>(data) % unit != 0) {
    return Fail(name, "the data is not aligned to ", unit, " bytes");
  }
  if (rows == 1 || stride * size % unit == 0) return *this;
  return Fail(name, "the stride ", stride, " is not a multiple of ", unit, " bytes");
}

ArgumentChecker& ArgumentChecker::Shape(const std::string& name, const Layout& view, int64_t rows,
                                        int64_t cols, int64_t alignment) {
  if (view.rows == rows && view.cols == cols) return View(name, view, alignment);
  return Fail(name, "the shape is ", view.rows, " x ", view.cols, "; it must be ", rows, " x ",
              cols);
}

}  // namespace muster::kernels
