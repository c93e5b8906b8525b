#include "kernels/cpu/int8.h"

namespace muster::kernels::cpu {

Status QuantizeInt8(const QuantizeInt8Args& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status Int8Matmul(const Int8MatmulArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

}  // namespace muster::kernels::cpu
