#ifndef MUSTER_KERNELS_BINDING_FAULTS_H_
#define MUSTER_KERNELS_BINDING_FAULTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/binding/tensor.h"

namespace muster::kernels::binding {

// The wrong elements of a tensor. Where they lie often names the cause: an edge, a tile, a block.
class Faults {
 public:
  explicit Faults(const Tensor& tensor)
      : tensor_(tensor), rows_(tensor.rows()), cols_(tensor.cols()) {}

  // Returns whether it is the worst so far.
  bool Add(int64_t row, int64_t col, double severity);

  int64_t count() const { return count_; }
  int64_t worst_row() const { return worst_row_; }
  int64_t worst_col() const { return worst_col_; }

  // Says how many there are and where, and ends as "The worst is out[3, 40] = 1.5 (0x3fc0)".
  std::string Describe() const;

 private:
  Tensor tensor_;
  std::vector<bool> rows_;
  std::vector<bool> cols_;
  int64_t count_ = 0;
  double worst_ = 0;
  int64_t worst_row_ = 0;
  int64_t worst_col_ = 0;
};

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_FAULTS_H_
