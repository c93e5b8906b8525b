#ifndef MUSTER_KERNELS_BINDING_STATED_LIMITS_H_
#define MUSTER_KERNELS_BINDING_STATED_LIMITS_H_

#include "kernels/arguments.h"
#include "kernels/binding/request.h"
#include "kernels/limits.h"

namespace muster::kernels::binding {

// From options that are named as the arguments of muster.kernels.cases.
Limits StatedLimits(const Request& request);
Alignments StatedAlignments(const Request& request);

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_STATED_LIMITS_H_
