#ifndef MUSTER_KERNELS_BINDING_CALLER_BACKEND_H_
#define MUSTER_KERNELS_BINDING_CALLER_BACKEND_H_

#include <memory>

#include "kernels/backend.h"
#include "kernels/binding/request.h"

namespace muster::kernels::binding {

// A backend with the limits that the request states, which calls back for each operation. The
// table in muster/kernels/_operations.py has the names of their arguments.
std::unique_ptr<Backend> MakeCallerBackend(const Request& request);

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_CALLER_BACKEND_H_
