#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

void AddCodebookCases(std::vector<Case>& /*cases*/) {}

}  // namespace muster::kernels::validate
