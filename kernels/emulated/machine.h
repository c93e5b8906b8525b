// Runs a kernel on the CPU, a block at a time, with a fibre for each lane.
//
// Its order is chosen to expose missing synchronisation, and is the same on every run. One warp
// runs as far as it can before the next starts, forwards in one launch and backwards in the next.
// Shared memory starts as NaNs, and what is asynchronous happens only when no lane can go on
// without it.

#ifndef MUSTER_KERNELS_EMULATED_MACHINE_H_
#define MUSTER_KERNELS_EMULATED_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "kernels/status.h"

namespace muster::kernels::emulated {

// How a matrix unit adds: so many products at once, keeping so many fraction bits.
struct Adder {
  int products_at_once = 0;
  int fraction_bits = 0;
};

struct Architecture {
  int lanes;
  // The formats of its fp8 instructions, if it has any.
  enum class Fp8 : uint8_t { kNone, kOcp, kFnuz } fp8;
  // For mma.sync on 16-bit floats, and on fp8 where the matrix unit takes that as it is.
  Adder wide = {};
  Adder narrow = {};
};

struct Grid {
  Architecture architecture;
  int64_t blocks;
  int threads;
  size_t shared_bytes;
  bool backwards;
};

// Fails on a deadlock or a Fault.
Status RunGrid(const Grid& grid, const std::function<void(std::byte* shared)>& lane);

// The rest is for a running lane. It must hold nothing that needs a destructor while it waits.

const Architecture& CurrentArchitecture();
int ThreadIndex();
uint32_t BlockIndex();
std::byte* SharedMemory();

void AwaitBlock();
// Returns when the word no longer holds what it holds now.
void AwaitChange(const uint32_t& word);
void Defer(std::function<void()> action);
[[noreturn]] void Fault(const char* message);

// Waits for the warp, and gives each of its lanes' offers, valid until this lane's next.
inline constexpr size_t kOfferBytes = 256;
const std::byte* Exchange(const void* offer, size_t bytes);

template <typename T>
const T* FromAllLanes(const T& offer) {
  static_assert(sizeof(T) <= kOfferBytes);
  return reinterpret_cast<const T*>(Exchange(&offer, sizeof offer));
}

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_MACHINE_H_
