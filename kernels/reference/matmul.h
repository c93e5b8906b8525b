// Matmuls in f64 on the quantised inputs. Arguments must be valid, and `out` is not touched.

#ifndef MUSTER_KERNELS_REFERENCE_MATMUL_H_
#define MUSTER_KERNELS_REFERENCE_MATMUL_H_

#include <vector>

#include "kernels/accumulation.h"
#include "kernels/operations.h"

namespace muster::kernels::reference {

struct Dot {
  double value = 0;
  double magnitude = 0;  // The sum of the terms' magnitudes, to which errors are proportional.
};

// The M x N results, row by row.
std::vector<Dot> Matmul(const Fp8MatmulArgs& args);
std::vector<Dot> Matmul(const Fp8MatmulArgs& args, Subnormals subnormals);
std::vector<Dot> Matmul(const W4a16MatmulArgs& args);
std::vector<Dot> Matmul(const W4a8MatmulArgs& args);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_MATMUL_H_
