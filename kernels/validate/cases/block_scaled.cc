#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

void AddBlockScaledCases(std::vector<Case>& /*cases*/) {}

}  // namespace muster::kernels::validate
