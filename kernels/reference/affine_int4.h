// int4 with float zero points from its definition, a weight at a time. Arguments must be valid.

#ifndef MUSTER_KERNELS_REFERENCE_AFFINE_INT4_H_
#define MUSTER_KERNELS_REFERENCE_AFFINE_INT4_H_

#include <vector>

#include "kernels/operations/affine_int4.h"
#include "kernels/reference/matmul.h"

namespace muster::kernels::reference {

void QuantizeAffineInt4(const QuantizeAffineInt4Args& args);

// The value of one weight, with |(code - 8) * scale| + |zero point| as its magnitude.
Dot Dequantize(const AffineInt4Weights& weights, int64_t row, int64_t col);

// The M x N results, row by row. `out` is not touched.
std::vector<Dot> Matmul(const AffineInt4MatmulArgs& args);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_AFFINE_INT4_H_
