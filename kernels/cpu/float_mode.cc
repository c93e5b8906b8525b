#include "kernels/cpu/float_mode.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace muster::kernels::cpu {

#ifdef __x86_64__

// fesetenv would also reload the x87 unit, which costs as much as a small call.
DefaultFloatMode::DefaultFloatMode() : earlier_(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }
DefaultFloatMode::~DefaultFloatMode() { _mm_setcsr(earlier_); }

#else

DefaultFloatMode::DefaultFloatMode() {
  std::fegetenv(&earlier_);
  std::fesetenv(FE_DFL_ENV);
}
DefaultFloatMode::~DefaultFloatMode() { std::fesetenv(&earlier_); }

#endif

}  // namespace muster::kernels::cpu
