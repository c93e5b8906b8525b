// Mirrors gpu/runtime.h, with queue.h.

#ifndef MUSTER_KERNELS_EMULATED_COMMON_H_
#define MUSTER_KERNELS_EMULATED_COMMON_H_

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/emulated/machine.h"
#include "kernels/emulated/queue.h"
#include "kernels/formats/floats.h"
#include "kernels/gpu/platform.h"
#include "kernels/matrix.h"

namespace muster::kernels::emulated {

using gpu::Words;

struct CommonInstructions {
  static int Thread() { return ThreadIndex(); }
  static uint32_t Block() { return BlockIndex(); }
  static void SyncBlock() { AwaitBlock(); }
  static void AtomicMax(int32_t* at, int32_t value) { *at = std::max(*at, value); }
  static float Fma(float a, float b, float c) { return std::fma(a, b, c); }

  static int32_t ShuffleXor(int32_t value, int mask) {
    return FromAllLanes(value)[(Thread() ^ mask) % CurrentArchitecture().lanes];
  }

  template <int kCount>
  static Words<kCount> Load(const void* from) {
    Words<kCount> words;
    RequireAlignment(from, sizeof words);
    std::memcpy(&words, from, sizeof words);
    return words;
  }

  template <int kCount>
  static void Store(void* to, Words<kCount> words) {
    RequireAlignment(to, sizeof words);
    std::memcpy(to, &words, sizeof words);
  }

  static float FromF16(uint16_t bits) { return ToFloat(F16{bits}); }
  static uint32_t PackF16(float low, float high) {
    return ToF16(low).bits | uint32_t{ToF16(high).bits} << 16;
  }

 protected:
  static void RequireAlignment(const void* at, size_t bytes) {
    if (reinterpret_cast<uintptr_t>(at) % bytes != 0) Fault("an access is not aligned");
  }

  // Byte `index` of two words, the lower first.
  static uint32_t PickByte(uint32_t lower, uint32_t upper, uint32_t index) {
    return (uint64_t{upper} << 32 | lower) >> 8 * index & 0xff;
  }
};

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_COMMON_H_
