#ifndef MUSTER_KERNELS_CPU_SPARSE_H_
#define MUSTER_KERNELS_CPU_SPARSE_H_

#include "kernels/cpu/backend.h"

namespace muster::kernels::cpu {

Status CompressSparse(const CompressSparseArgs& args, const Threads& threads);
Status SparseMatmul(const SparseMatmulArgs& args, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_SPARSE_H_
