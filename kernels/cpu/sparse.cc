#include "kernels/cpu/sparse.h"

namespace muster::kernels::cpu {

Status CompressSparse(const CompressSparseArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status SparseMatmul(const SparseMatmulArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

}  // namespace muster::kernels::cpu
