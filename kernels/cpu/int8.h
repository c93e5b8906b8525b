#ifndef MUSTER_KERNELS_CPU_INT8_H_
#define MUSTER_KERNELS_CPU_INT8_H_

#include "kernels/cpu/backend.h"

namespace muster::kernels::cpu {

Status QuantizeInt8(const QuantizeInt8Args& args, const Threads& threads);
Status Int8Matmul(const Int8MatmulArgs& args, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_INT8_H_
