// The kernels of this folder are written once, over a platform `P`: one of those in cuda/ and hip/,
// each of which is built on real instructions or on emulated ones. It supplies, as static members:
//
//   kLanes                      of a warp
//   Thread(), Block()           indices, in one dimension
//   SyncBlock(), ShuffleXor(), AtomicMax(), Fma()
//   Load<kWords>(), Store()     which need their whole size as alignment
//   Permute<kSelector>(a, b)    each nibble picks a byte: 0 to 3 from a, 4 to 7 from b
//   FromF16(), PackF16(), PackBf16()
//   HasCasts(format)            if so, it has Encode4(), which saturates, and Decode4()
//   kE4m3, kE5m2                the formats that its matrix unit takes
//   Accumulates()               how that adds floats, for the host
//
// Both vendors' matrix instructions are presented as one: a 16 x 16 tile, whose two operands are
// stored along K. A lane holds kRows rows of each, Row(lane, r), and one quarter of the depth,
// Quarter(lane). Both operands are cut alike, so which columns make a quarter is the kernel's
// choice. The lane's sums[r][i] is its own row r of the first operand times row Column(lane, i) of
// the second, where each even i and the next are neighbours.
//
//   MmaFp8<kFirst, kSecond>(), MmaBf16(), MmaInt8()   on eight bytes of each row
//   StepsAsBf16(codes, zero_point)                    four bytes, less the zero point
//
// A kernel is a struct of its arguments, with kThreads, a struct Shared, and Run(Shared&).

#ifndef MUSTER_KERNELS_GPU_PLATFORM_H_
#define MUSTER_KERNELS_GPU_PLATFORM_H_

#include <cstdint>

#if defined(__CUDACC__) || defined(__HIP__)
#define MUSTER_DEVICE __attribute__((device)) __attribute__((always_inline)) inline
// An array stays in registers only if every index is known at compile time.
#define MUSTER_UNROLL _Pragma("unroll")
#define MUSTER_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define MUSTER_DEVICE inline
#define MUSTER_UNROLL
#define MUSTER_DO_NOT_UNROLL
#endif

namespace muster::kernels::gpu {

template <int kCount>
struct alignas(4 * kCount) Words {
  constexpr uint32_t& operator[](int i) { return words[i]; }
  constexpr uint32_t operator[](int i) const { return words[i]; }

  uint32_t words[kCount];
};

inline constexpr int kTile = 16;

// What the matmuls demand of each row of their operands.
inline constexpr int64_t kOperandAlignment = sizeof(Words<4>);

struct NoSharedMemory {};

// AMD counts the threads along each side of a grid in 32 bits, so blocks are launched in rows of
// this many. Block() counts through the rows.
inline constexpr uint32_t kGridWidth = 1 << 21;

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_PLATFORM_H_
