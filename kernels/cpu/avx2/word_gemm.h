// The blocked matmul over 32-bit words, each of four bytes or, with AVX-512, of two bf16.
//
// Vectors run down the rows of A, and words of B are broadcast. So only A, the small operand in
// inference, is transposed; B needs no packing beforehand, and is decoded in its own order, a strip
// at a time, straight into L1.

#ifndef MUSTER_KERNELS_CPU_AVX2_WORD_GEMM_H_
#define MUSTER_KERNELS_CPU_AVX2_WORD_GEMM_H_

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/block_scaled_routines.h"
#include "kernels/cpu/routines.h"
#include "kernels/needs.h"

namespace muster::kernels::cpu::words {

// The greatest depth of a block. It holds whole groups.
inline constexpr int64_t kWords = 128;
inline constexpr int64_t kMostGroups = 16;
// With one to four vectors of A, as many rows of B as this is divided by fill 24 registers.
inline constexpr int64_t kStrip = 24;
// The rows of A in a panel are a multiple of this.
inline constexpr int64_t kLanes = 16;

struct alignas(kCacheLine) GroupFactors {
  float scales[kMostGroups];
  uint32_t zero_points[kMostGroups];  // Negated, in the low half.
  uint32_t steps[kMostGroups];        // Where in kSteps its zero point is, in bytes.
};

// One depth block of one row of A. A panel is the transpose of several.
struct alignas(kCacheLine) PanelRow {
  uint32_t words[kWords];
  int32_t totals[kMostGroups];  // Of each group's bytes. It fits the low half.
  float scales[kMostGroups];
};
inline constexpr int64_t kTotalsAt = kWords;
inline constexpr int64_t kScalesAt = kWords + kMostGroups;

// One depth block of one row of B.
struct alignas(kCacheLine) StripRow {
  uint32_t words[kWords];
  GroupFactors factors;
};

enum class Kind : uint8_t {
  kBf16,
  kBytes,        // Signed in A, and unsigned and under 32 in B.
  kScaledBytes,  // The same, and A's groups have scales too.
};

class Operands {
 public:
  virtual ~Operands() = default;

  // Each writes the block that starts at column `first`, in an order that both share. A's row is
  // zero beforehand; B's must be finite from the end of the row to the end of its group.
  virtual void LoadA(int64_t row, int64_t first, PanelRow& out) const = 0;
  virtual void LoadB(int64_t first_row, int64_t rows, int64_t first, StripRow* strip) const = 0;

  int64_t per_word() const { return kind == Kind::kBf16 ? 2 : 4; }
  // In columns.
  int64_t block_depth() const { return std::min(kWords, kMostGroups * group_words) * per_word(); }
  int64_t Depth(int64_t first) const { return std::min(block_depth(), shape.k - first); }

  Shape shape;
  Matrix<const uint8_t> b_bytes;  // What LoadB reads, for prefetching.
  Kind kind = Kind::kBf16;
  int64_t group_words = 0;  // How many share a scale.
};

// A panel times a strip.
struct Tile {
  Kind kind;
  const float* panel;
  int64_t rows;  // Of the panel.
  const StripRow* strip;
  // An address to prefetch with each word. All at once they would only stall, and a strip reads too
  // many rows for the hardware to follow.
  const uint8_t* const* upcoming;
  int64_t groups;
  int64_t group_words;
  float* sums;  // For each row of the strip, a sum for each row of the panel.
};

// What one instruction set supplies.
struct Kernel {
  int64_t panel_rows;
  void (*add)(const Tile& tile);
};

void Multiply(const Operands& operands, Kernel kernel, const StoreSums& store,
              const Threads& threads);

// The products that can be made in bytes.
void MultiplyW4a8(Matrix<const int8_t> a, const Int4Weights& b, Kernel kernel,
                  const StoreSums& store, const Threads& threads);
bool SuitsBytes(const BlockProduct& product);
void MultiplyInBytes(const BlockProduct& product, Kernel kernel, const StoreSums& store,
                     const Threads& threads);

// The first takes only bytes.
extern const Kernel kAvx2Kernel;
extern const Kernel kAvx512Kernel;

}  // namespace muster::kernels::cpu::words

#endif  // MUSTER_KERNELS_CPU_AVX2_WORD_GEMM_H_
