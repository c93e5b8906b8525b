#ifndef MUSTER_KERNELS_CPU_FLOAT_MODE_H_
#define MUSTER_KERNELS_CPU_FLOAT_MODE_H_

#include <cfenv>

namespace muster::kernels::cpu {

// While it lives, this thread rounds to nearest and keeps subnormals, whatever its owner chose: as
// with torch.set_flush_denormal, or by loading a library that was built with -ffast-math.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#ifdef __x86_64__
  unsigned earlier_;
#else
  std::fenv_t earlier_;
#endif
};

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_FLOAT_MODE_H_
