#include "kernels/reference/sparse.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/reference/casts.h"

namespace muster::kernels::reference {

int64_t ColumnOf(const SparseMatrix<const uint8_t>& matrix, int64_t row, int64_t index) {
  const int place = (matrix.positions(row, index / 4) >> 2 * (index % 4)) % 4;
  return index / 2 * 4 + place;
}

void CompressSparse(const CompressSparseArgs& args) {
  for (int64_t row = 0; row < args.dense.rows; ++row) {
    std::fill_n(args.out.positions.Row(row), args.out.positions.cols, 0);
    for (int64_t quad = 0; quad < args.dense.cols / 4; ++quad) {
      const uint8_t* codes = &args.dense(row, 4 * quad);
      std::array places = {0, 1, 2, 3};
      std::ranges::stable_sort(places, [&](int left, int right) {
        const float a = FromFp8(args.out.format, codes[left]);
        const float b = FromFp8(args.out.format, codes[right]);
        return std::isnan(a) ? !std::isnan(b) : std::abs(a) > std::abs(b);
      });
      const auto [first, second] = std::minmax(places[0], places[1]);
      args.out.values(row, 2 * quad) = codes[first];
      args.out.values(row, 2 * quad + 1) = codes[second];
      args.out.positions(row, quad / 2) += (first + 4 * second) * (quad % 2 == 0 ? 1 : 16);
    }
  }
}

void ExpandSparse(const SparseMatrix<const uint8_t>& matrix, Matrix<uint8_t> dense) {
  for (int64_t row = 0; row < dense.rows; ++row) {
    std::fill_n(dense.Row(row), dense.cols, 0);
    for (int64_t i = 0; i < matrix.values.cols; ++i) {
      dense(row, ColumnOf(matrix, row, i)) = matrix.values(row, i);
    }
  }
}

std::vector<Dot> Matmul(const SparseMatmulArgs& args, Subnormals subnormals) {
  std::vector<uint8_t> codes(args.b.values.rows * args.a.codes.cols);
  const Matrix<uint8_t> dense = {codes.data(), args.b.values.rows, args.a.codes.cols};
  ExpandSparse(args.b, dense);
  return Matmul(
      Fp8MatmulArgs{args.a, {args.b.format, dense.AsConst(), args.b_scales}, args.out, args.bias},
      subnormals);
}

}  // namespace muster::kernels::reference
