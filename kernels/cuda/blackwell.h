// The own instructions of sm_100a and sm_103a. emulated/blackwell.h mirrors them.

#ifndef MUSTER_KERNELS_CUDA_BLACKWELL_H_
#define MUSTER_KERNELS_CUDA_BLACKWELL_H_

#include "kernels/cuda/hopper.h"

namespace muster::kernels::cuda {

// Barriers and TMA are Hopper's. Sums live in tensor memory: 128 rows of 32-bit columns, with the
// row in the upper half of an address.
struct Blackwell : Hopper {
  // By a whole warp, once in a block. `address` is in shared memory.
  MUSTER_DEVICE static void TakeColumns(uint32_t& address, uint32_t columns) {
    asm volatile(
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;"
        "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
        :
        : "r"(SharedAddress(&address)), "r"(columns)
        : "memory");
  }

  MUSTER_DEVICE static void GiveUpColumns(uint32_t address, uint32_t columns) {
    asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;"
                 :
                 : "r"(address), "r"(columns)
                 : "memory");
  }

  // Barriers do not order the instructions of this file, unless these stand on either side.
  MUSTER_DEVICE static void FenceBeforeSync() {
    asm volatile("tcgen05.fence::before_thread_sync;" : : : "memory");
  }
  MUSTER_DEVICE static void FenceAfterSync() {
    asm volatile("tcgen05.fence::after_thread_sync;" : : : "memory");
  }

  // By one thread, which does not wait for it.
  MUSTER_DEVICE static void Multiply(uint32_t sums, uint64_t a, uint64_t b, uint32_t instruction,
                                     bool add) {
    asm volatile(
        "{ .reg .pred add; setp.ne.b32 add, %4, 0;"
        "tcgen05.mma.cta_group::1.kind::f8f6f4 [%0], %1, %2, %3, add; }"
        :
        : "r"(sums), "l"(a), "l"(b), "r"(instruction), "r"(static_cast<int>(add))
        : "memory");
  }

  // When all that this thread has asked to be multiplied so far is done.
  MUSTER_DEVICE static void ArriveWhenMultiplied(Barrier& barrier) {
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
                 :
                 : "r"(SharedAddress(&barrier))
                 : "memory");
  }

  // By a whole warp, whose lanes get a row each. Warp w reaches only the 32 from 32 * (w % 4).
  MUSTER_DEVICE static gpu::Words<8> LoadColumns(uint32_t address) {
    gpu::Words<8> d;
    asm volatile(
        "tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
        "tcgen05.wait::ld.sync.aligned;"
        : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3]), "=r"(d[4]), "=r"(d[5]), "=r"(d[6]),
          "=r"(d[7])
        : "r"(address)
        : "memory");
    return d;
  }
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_BLACKWELL_H_
