// Mirrors cuda/blackwell.h. Tensor memory holds NaNs when it is taken, and a
// multiplication happens as late as it may. Fences are not modelled.

#ifndef MUSTER_KERNELS_EMULATED_BLACKWELL_H_
#define MUSTER_KERNELS_EMULATED_BLACKWELL_H_

#include "kernels/emulated/hopper.h"

namespace muster::kernels::emulated {

struct Blackwell : Hopper {
  static void TakeColumns(uint32_t& address, uint32_t columns);
  static void GiveUpColumns(uint32_t address, uint32_t columns);
  static void FenceBeforeSync() {}
  static void FenceAfterSync() {}
  static void Multiply(uint32_t sums, uint64_t a, uint64_t b, uint32_t instruction, bool add);
  static void ArriveWhenMultiplied(Barrier& barrier) {
    Defer([&barrier] { Arrive(barrier); });
  }
  static Words<8> LoadColumns(uint32_t address);
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_BLACKWELL_H_
