// What one instruction set supplies to the block-scaled operations.

#ifndef MUSTER_KERNELS_CPU_BLOCK_SCALED_ROUTINES_H_
#define MUSTER_KERNELS_CPU_BLOCK_SCALED_ROUTINES_H_

#include <bit>
#include <cstdint>

#include "kernels/cpu/fp8_tables.h"
#include "kernels/cpu/gemm.h"
#include "kernels/formats/block_codec.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::cpu {

// Neighbouring blocks in one row of blocks. The columns count elements.
struct BlockRun {
  int64_t block_row;
  int64_t first_col;
  int64_t end_col;
};

// Some rows of A times the transpose of B. No size is zero.
struct BlockProduct {
  BlockOperand a;
  int64_t first_row;
  int64_t rows;
  BlockOperand b;
};

struct BlockRoutines {
  void (*quantize)(const QuantizeBlocksArgs& args, BlockRun run);
  // Rows are counted from product.first_row, and sums lack the tensors' scales.
  void (*multiply)(const BlockProduct& product, const StoreSums& store, const Threads& threads);
};

void PortableQuantizeBlocks(const QuantizeBlocksArgs& args, BlockRun run);
void PortableBlockMatmul(const BlockProduct& product, const StoreSums& store,
                         const Threads& threads);

namespace avx2 {
void QuantizeBlocks(const QuantizeBlocksArgs& args, BlockRun run);
void BlockMatmul(const BlockProduct& product, const StoreSums& store, const Threads& threads);
}  // namespace avx2
namespace avx512 {
void BlockMatmul(const BlockProduct& product, const StoreSums& store, const Threads& threads);
}  // namespace avx512

// Makes a product of plain fp8 operands one of blocks whose scales are 1.
void MultiplyAsBlocks(const Fp8Operand& a, const Fp8Operand& b,
                      decltype(BlockRoutines::multiply) multiply, const StoreSums& store,
                      const Threads& threads);

// The Gemm of a product, given a decoder. That multiplies elements by their blocks' scales, from a
// `first` column at which a block starts.
using DecodeBlocks = void (*)(const BlockOperand& matrix, int64_t row, int64_t first, int64_t count,
                              float* values);
Gemm BlockGemm(const BlockProduct& product, DecodeBlocks decode_a, DecodeBlocks decode_b,
               const StoreSums& store);

namespace avx2 {
DecodeBlocks DecoderOf(const BlockOperand& matrix);
}  // namespace avx2

// Sides of blocks are powers of two, and a shift is far quicker than a division.
constexpr int Log2(int64_t side) { return std::countr_zero(static_cast<uint64_t>(side)); }

template <typename Byte>
float TensorScaleOf(const BlockMatrix<Byte>& matrix) {
  return matrix.tensor_scale.empty() ? 1 : matrix.tensor_scale[0];
}

// The scales of the blocks in which one row of elements lies.
class ScalesOfRow {
 public:
  ScalesOfRow(const BlockOperand& matrix, int64_t row)
      : bytes_(matrix.scales.Row(row >> Log2(matrix.format.block_rows))),
        values_(matrix.format.scale == ScaleFormat::kF32
                    ? nullptr
                    : kFp8Values[static_cast<size_t>(AsFp8(matrix.format.scale))].data()),
        shift_(Log2(matrix.format.block_cols)) {}

  // By an element's column.
  float At(int64_t col) const {
    const int64_t block = col >> shift_;
    if (values_ != nullptr) return values_[bytes_[block]];
    return reinterpret_cast<const float*>(bytes_)[block];
  }

 private:
  const uint8_t* bytes_;
  const float* values_;  // Of the codes. Null for f32 scales.
  int shift_;
};

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_BLOCK_SCALED_ROUTINES_H_
