#ifndef MUSTER_KERNELS_CPU_AFFINE_INT4_H_
#define MUSTER_KERNELS_CPU_AFFINE_INT4_H_

#include "kernels/cpu/backend.h"

namespace muster::kernels::cpu {

Status QuantizeAffineInt4(const QuantizeAffineInt4Args& args, const Threads& threads);
Status AffineInt4Matmul(const AffineInt4MatmulArgs& args, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_AFFINE_INT4_H_
