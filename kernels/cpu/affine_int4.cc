#include "kernels/cpu/affine_int4.h"

namespace muster::kernels::cpu {

Status QuantizeAffineInt4(const QuantizeAffineInt4Args& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status AffineInt4Matmul(const AffineInt4MatmulArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

}  // namespace muster::kernels::cpu
