#ifndef MUSTER_KERNELS_CPU_CODEBOOK_H_
#define MUSTER_KERNELS_CPU_CODEBOOK_H_

#include "kernels/cpu/backend.h"

namespace muster::kernels::cpu {

Status QuantizeCodebook(const QuantizeCodebookArgs& args, const Threads& threads);
Status DequantizeCodebook(const DequantizeCodebookArgs& args, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_CODEBOOK_H_
