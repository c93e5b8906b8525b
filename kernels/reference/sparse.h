// 2:4 sparse fp8 by way of the dense matrix that it stands for. Arguments must be valid.

#ifndef MUSTER_KERNELS_REFERENCE_SPARSE_H_
#define MUSTER_KERNELS_REFERENCE_SPARSE_H_

#include <vector>

#include "kernels/operations/sparse.h"
#include "kernels/reference/matmul.h"

namespace muster::kernels::reference {

// The column of the dense matrix to which values(row, index) belongs.
int64_t ColumnOf(const SparseMatrix<const uint8_t>& matrix, int64_t row, int64_t index);

// Of equals, keeps the earlier.
void CompressSparse(const CompressSparseArgs& args);
// Writes +0 for each weight that was not kept.
void ExpandSparse(const SparseMatrix<const uint8_t>& matrix, Matrix<uint8_t> dense);

// The M x N results, row by row. `out` is not touched.
std::vector<Dot> Matmul(const SparseMatmulArgs& args,
                        Subnormals subnormals = Subnormals::kAsTheyAre);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_SPARSE_H_
