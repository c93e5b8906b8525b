// The block-wise quantiser of low-bit optimisers. A code stands for its entry in a codebook, times
// its block's scale. What operations.h says of all arguments holds for these.

#ifndef MUSTER_KERNELS_OPERATIONS_CODEBOOK_H_
#define MUSTER_KERNELS_OPERATIONS_CODEBOOK_H_

#include <cstdint>
#include <span>

#include "kernels/arguments.h"
#include "kernels/needs.h"

namespace muster::kernels {

inline constexpr float kLeastCodebookScale = 1e-12F;

// An M x K matrix in blocks along its rows, of which the last may be short. An optimiser's state,
// which is flattened, is one row.
template <typename Byte, typename Float>
struct CodebookMatrix {
  std::span<const float> codebook;  // 16 or 256 entries from -1 to 1, each above the one before.
  int64_t block_size;               // Even, and at most 2^30.
  // M x CodeBytes(K). With 16 entries the even column is in the high nibble, as torchao has it, and
  // when K is odd the last low nibble of a row is zero.
  Matrix<Byte> codes;
  Matrix<Float> scales;  // M x ceil(K / block_size)

  constexpr bool packed() const { return codebook.size() == 16; }
  constexpr int64_t CodeBytes(int64_t cols) const { return packed() ? cols - cols / 2 : cols; }
  constexpr CodebookMatrix<const Byte, const Float> AsConst() const {
    return {codebook, block_size, codes.AsConst(), scales.AsConst()};
  }
};

using CodebookIn = CodebookMatrix<const uint8_t, const float>;
using CodebookOut = CodebookMatrix<uint8_t, float>;

// A block's scale is its greatest magnitude, but at least kLeastCodebookScale. A code is that of
// the entry nearest to value / scale; within f32's rounding of a tie it may be either neighbour's.
// A block that holds a NaN or an infinity has a NaN scale and unspecified codes.
struct QuantizeCodebookArgs {
  FloatsIn in;  // M x K
  CodebookOut out;
};

// Rounds each product of an entry and a scale to f32, and then to the type of `out`.
struct DequantizeCodebookArgs {
  CodebookIn in;
  FloatsOut out;  // M x K
};

// The entries are in the backend's memory, so these check only their number.
Status CheckArguments(const QuantizeCodebookArgs& args, Alignments alignments);
Status CheckArguments(const DequantizeCodebookArgs& args, Alignments alignments);

Needs NeedsOf(const QuantizeCodebookArgs& args);
Needs NeedsOf(const DequantizeCodebookArgs& args);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_OPERATIONS_CODEBOOK_H_
