#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

void AddInt8Cases(std::vector<Case>& /*cases*/) {}

}  // namespace muster::kernels::validate
