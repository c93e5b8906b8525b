#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

void AddSparseCases(std::vector<Case>& /*cases*/) {}

}  // namespace muster::kernels::validate
