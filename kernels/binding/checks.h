// Checks on tensors that a caller's kernel has read and written. The Python functions that have the
// same names describe their arguments.

#ifndef MUSTER_KERNELS_BINDING_CHECKS_H_
#define MUSTER_KERNELS_BINDING_CHECKS_H_

#include "kernels/binding/request.h"
#include "kernels/validate/trial.h"

namespace muster::kernels::binding {

validate::Result CheckCast(const Request& request);
validate::Result CheckScaledMatmul(const Request& request);
validate::Result CheckInt4Matmul(const Request& request);
validate::Result CheckQuantized(const Request& request);
validate::Result CheckInt4Quantized(const Request& request);

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_CHECKS_H_
