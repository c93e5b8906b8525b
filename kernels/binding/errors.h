// What the binding throws at a faulty request. None gets past interface.cc.

#ifndef MUSTER_KERNELS_BINDING_ERRORS_H_
#define MUSTER_KERNELS_BINDING_ERRORS_H_

#include <stdexcept>

#include "kernels/concat.h"
#include "kernels/status.h"

namespace muster::kernels::binding {

// The message starts with the name of the argument at fault.
class ValueError : public std::invalid_argument {
 public:
  template <typename... Parts>
  explicit ValueError(const Parts&... parts) : invalid_argument(Concat(parts...)) {}
};

class TypeError : public ValueError {
 public:
  using ValueError::ValueError;
};

inline void ThrowUnlessOk(const Status& status) {
  if (!status.ok()) throw ValueError(status.message());
}

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_ERRORS_H_
