#ifndef MUSTER_KERNELS_CPU_BLOCK_SCALED_H_
#define MUSTER_KERNELS_CPU_BLOCK_SCALED_H_

#include "kernels/cpu/backend.h"

namespace muster::kernels::cpu {

Status QuantizeBlocks(const QuantizeBlocksArgs& args, Path path, const Threads& threads);
Status BlockMatmul(const BlockMatmulArgs& args, Path path, const Threads& threads);
Status GroupedMatmul(const GroupedMatmulArgs& args, Path path, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_BLOCK_SCALED_H_
