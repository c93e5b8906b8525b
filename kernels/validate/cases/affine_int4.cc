#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

void AddAffineInt4Cases(std::vector<Case>& /*cases*/) {}

}  // namespace muster::kernels::validate
