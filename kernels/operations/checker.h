#ifndef MUSTER_KERNELS_OPERATIONS_CHECKER_H_
#define MUSTER_KERNELS_OPERATIONS_CHECKER_H_

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include "kernels/arguments.h"
#include "kernels/concat.h"
#include "kernels/float_matrix.h"
#include "kernels/status.h"

namespace muster::kernels {

// Keeps the first fault of a series of checks on an operation's arguments.
class ArgumentChecker {
 public:
  // A view of any type. Only one of constant elements is an input.
  struct Layout {
    template <typename T>
    Layout(Matrix<T> view)  // NOLINT(google-explicit-constructor)
        : data(view.data),
          rows(view.rows),
          cols(view.cols),
          stride(view.stride),
          size(sizeof(T)),
          column_major(view.column_major),
          input(std::is_const_v<T>) {}
    template <typename Byte>
    Layout(FloatMatrix<Byte> view)  // NOLINT(google-explicit-constructor)
        : Layout(Matrix<Byte>{view.data, view.rows, view.cols, view.stride, view.column_major}) {
      size = SizeOf(view.type);
      typed = view.type <= FloatType::kF16;
    }

    const void* data;
    int64_t rows;
    int64_t cols;
    int64_t stride;
    int64_t size;  // Of an element.
    bool column_major;
    bool input;
    bool typed = true;
  };

  explicit ArgumentChecker(Alignments alignments) : column_major_(alignments.column_major) {}

  // Each row must start at a multiple of `alignment` bytes, and of the element's size.
  ArgumentChecker& View(const std::string& name, const Layout& view, int64_t alignment = 1);
  ArgumentChecker& Shape(const std::string& name, const Layout& view, int64_t rows, int64_t cols,
                         int64_t alignment = 1);

  // There must be one value for the tensor, or one for each row.
  template <typename T>
  ArgumentChecker& ByRow(const std::string& name, std::span<T> values, int64_t rows,
                         int64_t alignment = 1) {
    const Matrix<T> row = {values.data(), 1, std::ssize(values)};
    if (row.cols == 1 || row.cols == rows) return View(name, row, alignment);
    return Fail(name, "the length is ", row.cols, "; it must be 1",
                rows == 1 ? "" : Concat(", or ", rows, " for one to a row"));
  }

  template <typename... Parts>
  ArgumentChecker& Fail(const std::string& name, const Parts&... parts) {
    status_.Update({Status::Code::kInvalidArgument, Concat(name, ": ", parts...)});
    return *this;
  }

  Status status() const { return status_; }

 private:
  bool column_major_;  // Whether a view may be.
  Status status_;
};

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_CHECKER_H_
