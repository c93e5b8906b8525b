// The blocked matmul behind fp8, W4A16 and W4A8.
//
// It multiplies 32-bit words, each of two bf16 or four bytes. Vectors run down the rows of A, and
// words of B are broadcast. So only A, the small operand in inference, is transposed; B needs no
// packing beforehand, and is decoded in its own order, a strip at a time, straight into L1.

#ifndef MUSTER_KERNELS_CPU_AVX512_TILES_H_
#define MUSTER_KERNELS_CPU_AVX512_TILES_H_

#include <cstdint>

#include "kernels/cpu/gemm.h"
#include "kernels/needs.h"

namespace muster::kernels::cpu::avx512 {

// The depth of a block. It holds whole groups.
inline constexpr int64_t kWords = 128;
inline constexpr int64_t kMostGroups = 16;
// With one to four vectors of A, as many rows of B as this is divided by fill 24 registers.
inline constexpr int64_t kStrip = 24;

struct alignas(kCacheLine) GroupFactors {
  float scales[kMostGroups];
  uint32_t zero_points[kMostGroups];  // Negated, in the low half.
  uint32_t steps[kMostGroups];        // Where in kSteps its zero point is, in bytes.
};

// One depth block of one row of B.
struct alignas(kCacheLine) StripRow {
  uint32_t words[kWords];
  GroupFactors factors;
};

class Operands {
 public:
  virtual ~Operands() = default;

  // Each writes the block that starts at column `first`, in an order that both share, with zeros
  // from the end of the row to the end of its group.
  virtual void LoadA(int64_t row, int64_t first, uint32_t* words) const = 0;
  virtual void LoadB(int64_t first_row, int64_t rows, int64_t first, StripRow* strip) const = 0;

  Shape shape;
  Matrix<const uint8_t> b_bytes;  // What LoadB reads, for prefetching.
  bool bytes = false;             // Signed in A and unsigned in B; otherwise bf16.
  int64_t group_words = 0;        // How many share a scale.
};

void MultiplyTiles(const Operands& operands, const StoreSums& store, const Threads& threads);

}  // namespace muster::kernels::cpu::avx512

#endif  // MUSTER_KERNELS_CPU_AVX512_TILES_H_
