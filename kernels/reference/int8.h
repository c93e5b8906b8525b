// int8 from its definition, an element at a time. Arguments must be valid.

#ifndef MUSTER_KERNELS_REFERENCE_INT8_H_
#define MUSTER_KERNELS_REFERENCE_INT8_H_

#include <vector>

#include "kernels/operations/int8.h"
#include "kernels/reference/matmul.h"

namespace muster::kernels::reference {

void QuantizeInt8(const QuantizeInt8Args& args);

// The M x N results, row by row. `out` is not touched. An integer sum is exact, so each magnitude
// has only two terms: the scaled sum and the bias.
std::vector<Dot> Matmul(const Int8MatmulArgs& args);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_INT8_H_
