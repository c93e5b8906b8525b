#ifndef MUSTER_KERNELS_BINDING_KERNEL_CALL_H_
#define MUSTER_KERNELS_BINDING_KERNEL_CALL_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/binding/request.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::binding {

// The arguments of one call of the caller's kernel, by the names of its parameters.
class KernelCall {
 public:
  template <typename T>
  KernelCall& Add(const char* name, std::string_view type, Matrix<T> matrix) {
    tensors_.push_back({name, Keep(std::string(type)),
                        const_cast<std::remove_const_t<T>*>(matrix.data), matrix.rows, matrix.cols,
                        matrix.column_major ? 1 : matrix.stride,
                        matrix.column_major ? matrix.stride : 1});
    return *this;
  }
  template <typename Byte>
  KernelCall& Add(const char* name, FloatMatrix<Byte> view) {
    return Add(name, NameOf(view.type),
               Matrix<Byte>{view.data, view.rows, view.cols, view.stride, view.column_major});
  }
  // As a column.
  template <typename T>
  KernelCall& Add(const char* name, std::string_view type, std::span<T> values) {
    return Add(name, type, Matrix<T>{values.data(), std::ssize(values), 1});
  }
  template <typename Values>
  KernelCall& Add(const char* name, std::string_view type, const std::optional<Values>& values) {
    return values ? Add(name, type, *values) : *this;
  }
  KernelCall& Add(const char* name, const std::optional<FloatsIn>& view) {
    return view ? Add(name, *view) : *this;
  }

  // What is not a tensor is given as JSON.
  KernelCall& Json(const char* name, std::string json);
  KernelCall& Flag(const char* name, bool value) { return Json(name, value ? "true" : "false"); }
  KernelCall& Integer(const char* name, int64_t value) { return Json(name, std::to_string(value)); }

  // The suffix follows "scale", "tensor_scale", "block" and "format".
  KernelCall& AddBlocks(const char* codes, const std::string& suffix, const BlockOperand& matrix);

  // Calls back for "run".
  Status Run(const Request& request);

 private:
  const char* Keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }

  std::deque<std::string> texts_;
  std::vector<MusterTensor> tensors_;
  std::vector<MusterOption> options_;
};

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_KERNEL_CALL_H_
