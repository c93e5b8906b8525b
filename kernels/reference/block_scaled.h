// Block-scaled formats from their definitions, an element at a time. Arguments must be valid.

#ifndef MUSTER_KERNELS_REFERENCE_BLOCK_SCALED_H_
#define MUSTER_KERNELS_REFERENCE_BLOCK_SCALED_H_

#include <vector>

#include "kernels/operations/block_scaled.h"
#include "kernels/reference/matmul.h"

namespace muster::kernels::reference {

// Ignores the bits above the code's.
float FromElement(ElementFormat format, uint8_t code);
float Largest(ElementFormat format);
// Saturates. A format without NaN gives it a zero.
uint8_t ToElement(ElementFormat format, float value);

// By an element's row and column. Setting an even column of 4-bit codes clears the odd one.
uint8_t CodeAt(const BlockOperand& matrix, int64_t row, int64_t col);
void SetCode(const BlockMatrix<uint8_t>& matrix, int64_t row, int64_t col, uint8_t code);

// By a block's row and column, without the tensor's scale. Setting rounds to the nearest scale.
float ScaleAt(const BlockOperand& matrix, int64_t block_row, int64_t block_col);
void SetScale(const BlockMatrix<uint8_t>& matrix, int64_t block_row, int64_t block_col,
              float scale);

// The exact value of one element, with both of its scales.
double Dequantize(const BlockOperand& matrix, int64_t row, int64_t col);
// The same for each of a row's elements.
void DequantizeRow(const BlockOperand& matrix, int64_t row, double* values);

void QuantizeBlocks(const QuantizeBlocksArgs& args);

// The M x N results, row by row. `out` is not touched.
std::vector<Dot> Matmul(const BlockMatmulArgs& args,
                        Subnormals subnormals = Subnormals::kAsTheyAre);
// The same, but only of the rows before the last group's end.
std::vector<Dot> Matmul(const GroupedMatmulArgs& args,
                        Subnormals subnormals = Subnormals::kAsTheyAre);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_BLOCK_SCALED_H_
