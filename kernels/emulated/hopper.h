// Mirrors cuda/hopper.h. A tile is NaN from when its copy starts, and arrives as late as it may; a
// wgmma, or the store of a tile, reads shared memory only when it is awaited. Fences and register
// counts are not modelled.

#ifndef MUSTER_KERNELS_EMULATED_HOPPER_H_
#define MUSTER_KERNELS_EMULATED_HOPPER_H_

#include "kernels/emulated/common.h"
#include "kernels/emulated/matrix_unit.h"

namespace muster::kernels::emulated {

inline constexpr int kWgmmaFractionBits = 13;

struct Hopper {
  struct Barrier {
    uint32_t parity;  // Of the phase that is not yet complete.
    int arrivals;
    int missing_arrivals;
    int64_t missing_bytes;
  };
  struct TensorMap {
    Matrix<const uint8_t> matrix;
    int rows = 0;
    int cols = 0;
  };

  static Status MapTiles(Matrix<const uint8_t> matrix, int rows, int cols, TensorMap& map);
  static uint32_t SharedAddress(const void* at) {
    return static_cast<const std::byte*>(at) - SharedMemory();
  }

  static void Initialize(Barrier& barrier, int arrivals) { barrier = {0, arrivals, arrivals, 0}; }
  static void PublishShared() {}
  static void Arrive(Barrier& barrier) { ArriveExpecting(barrier, 0); }
  static void ArriveExpecting(Barrier& barrier, uint32_t bytes);
  static void Await(Barrier& barrier, uint32_t parity) {
    if (barrier.parity == parity) AwaitChange(barrier.parity);
  }
  static void CopyTile(void* to, const TensorMap& map, int row, int col, Barrier& barrier);

  static void StoreTile(const TensorMap& map, int row, int col, const void* from);
  template <int kPending>
  static void AwaitStores() {
    CompleteStores(kPending);
  }
  static void SyncWarp() { FromAllLanes(0); }

  static void Fence(float (&/*d*/)[64]) {}
  template <Fp8Format kA, Fp8Format kB>
  static void Wgmma(uint64_t a, uint64_t b, bool add, float (&/*d*/)[64]) {
    Issue({kA, kB, a, b, add});
  }
  static void CommitAndAwait(float (&d)[64]);

  template <int kCount>
  static void GiveUpRegisters() {}
  template <int kCount>
  static void TakeRegisters() {}

  struct Instruction {
    Fp8Format a_format;
    Fp8Format b_format;
    uint64_t a;
    uint64_t b;
    bool add;
  };
  static void Issue(const Instruction& instruction);
  static void CompleteStores(size_t pending);

  // One instruction's part of a row of a tile in shared memory.
  static constexpr int kDepth = 32;
  static void ReadRow(uint64_t descriptor, Fp8Format format, int row, Factor (&factors)[kDepth]);
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_HOPPER_H_
