#include "kernels/cpu/codebook.h"

namespace muster::kernels::cpu {

Status QuantizeCodebook(const QuantizeCodebookArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status DequantizeCodebook(const DequantizeCodebookArgs& /*args*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

}  // namespace muster::kernels::cpu
