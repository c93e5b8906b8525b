#include "kernels/cpu/block_scaled.h"

namespace muster::kernels::cpu {

Status QuantizeBlocks(const QuantizeBlocksArgs& /*args*/, Path /*path*/,
                      const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status BlockMatmul(const BlockMatmulArgs& /*args*/, Path /*path*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

Status GroupedMatmul(const GroupedMatmulArgs& /*args*/, Path /*path*/, const Threads& /*threads*/) {
  return {Status::Code::kUnimplemented, "there is no CPU kernel for this operation"};
}

}  // namespace muster::kernels::cpu
