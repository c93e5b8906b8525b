#ifndef MUSTER_KERNELS_BINDING_SCALED_TENSOR_H_
#define MUSTER_KERNELS_BINDING_SCALED_TENSOR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "kernels/accumulation.h"
#include "kernels/binding/request.h"
#include "kernels/validate/trial.h"

namespace muster::kernels::binding {

// Two scales for 192 columns may be for blocks of 96, or for one of 128 and one cut short.
enum class Reading : uint8_t { kEqualBlocks, kPowerOfTwoBlocks };

// A caller's quantised matrix. A value is (code - zero point) * scale * tensor's scale + offset.
class ScaledTensor {
 public:
  // Of the request's tensors, and of the option that may state the block's size. Only the codes
  // must be there.
  struct Names {
    const char* codes;
    const char* scale;
    const char* block;
    const char* tensor_scale = "";
    const char* zero_point = "";
    const char* offset = "";
  };
  ScaledTensor(const Request& request, const Names& names, Reading reading);

  // What all elements of one block share.
  struct Grid {
    double scale = 1;  // Times the tensor's.
    double zero_point = 0;
    double offset = 0;
  };
  Grid GridOf(int64_t block_row, int64_t block_col) const;

  // Gives a row's exact values, and what each counts for in a sum of magnitudes.
  void ReadRow(int64_t row, Subnormals subnormals, double* values, double* magnitudes) const;

  const Tensor& codes() const { return codes_; }
  const std::optional<Tensor>& scale() const { return scale_; }
  double tensor_scale() const { return tensor_scale_; }
  int64_t block_rows() const { return block_rows_; }
  int64_t block_cols() const { return block_cols_; }

  // Such as "scale_a has blocks of 1 x 128".
  std::string DescribeBlocks() const;

 private:
  void FindBlocks(std::span<const int64_t> stated, const char* option, Reading reading);

  Tensor codes_;
  std::optional<Tensor> scale_;
  std::optional<Tensor> zero_point_;
  std::optional<Tensor> offset_;
  double tensor_scale_ = 1;
  int64_t block_rows_;
  int64_t block_cols_;
};

// Checks the tensors under each Reading that gives them other blocks, until one passes. Otherwise
// gives the failure with the fewest `mismatches`.
validate::Result CheckUnderEachReading(
    const Request& request, std::span<const ScaledTensor::Names> names,
    const std::function<validate::Result(std::span<const ScaledTensor>)>& check);

// It includes zero.
struct CodeRange {
  double least = 0;
  double most = 0;
};

// Throws unless the request's codes are all integers from 0 to 15, or else from -8 to 7 with a zero
// point other than that of unsigned codes.
CodeRange RequireInt4(const Request& request);

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_SCALED_TENSOR_H_
