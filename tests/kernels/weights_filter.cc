// Applies one reference of docs/weight-formats.md to dense arrays on standard input, and writes
// arrays to standard output. Types and formats are given by their numbers.
//
//   quantize_affine_int4 N K GROUP_SIZE TYPE     f32 -> packed codes, scales, zero points
//   affine_int4_matmul M N K GROUP_SIZE TYPE     a, packed codes, scales, zero points -> Dots
//   quantize_int8 M K SCALES WITH_ZERO_POINTS    f32 -> codes, scales, any zero points
//   int8_matmul M N K                            a, its row scales, b, its row scales, bias,
//                                                the zero points of a -> Dots
//   compress_sparse N K FORMAT                   codes -> values, positions
//   sparse_matmul M N K FORMAT                   a, its row scales, values, positions, their row
//                                                scales, bias -> Dots
//   codebook K BLOCK_SIZE ENTRIES                f32, entries -> codes, scales, f32 again

#include <cstdlib>
#include <deque>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "kernels/reference/affine_int4.h"
#include "kernels/reference/codebook.h"
#include "kernels/reference/int8.h"
#include "kernels/reference/sparse.h"

namespace muster::kernels {
namespace {

// Owns the arrays of one call. Inputs are read, and outputs written, in the order they are made in.
class Arrays {
 public:
  template <typename T>
  Matrix<const T> Input(int64_t rows, int64_t cols) {
    std::vector<char>& bytes = inputs_.emplace_back(rows * cols * sizeof(T));
    std::cin.read(bytes.data(), std::ssize(bytes));
    return {reinterpret_cast<const T*>(bytes.data()), rows, cols};
  }
  template <typename T>
  Matrix<T> Output(int64_t rows, int64_t cols) {
    return {reinterpret_cast<T*>(outputs_.emplace_back(rows * cols * sizeof(T)).data()), rows,
            cols};
  }

  template <typename T>
  std::span<const T> InputRow(int64_t count) {
    return std::span(Input<T>(1, count).data, count);
  }
  template <typename T>
  std::span<T> OutputRow(int64_t count) {
    return std::span(Output<T>(1, count).data, count);
  }

  FloatsIn InputFloats(int64_t rows, int64_t cols, FloatType type = FloatType::kF32) {
    return {type, Input<std::byte>(rows, cols * SizeOf(type)).data, rows, cols};
  }
  FloatsOut OutputFloats(int64_t rows, int64_t cols, FloatType type = FloatType::kF32) {
    return {type, Output<std::byte>(rows, cols * SizeOf(type)).data, rows, cols};
  }

  void OutputDots(const std::vector<reference::Dot>& dots) {
    const auto* bytes = reinterpret_cast<const char*>(dots.data());
    outputs_.emplace_back(bytes, bytes + dots.size() * sizeof(reference::Dot));
  }

  void Write() const {
    for (const std::vector<char>& bytes : outputs_) {
      std::cout.write(bytes.data(), std::ssize(bytes));
    }
  }

 private:
  std::deque<std::vector<char>> inputs_;
  std::deque<std::vector<char>> outputs_;
};

using Numbers = std::array<int64_t, 5>;

void QuantizeAffineInt4(Arrays& io, const Numbers& numbers) {
  const auto [n, k, size, type, unused] = numbers;
  reference::QuantizeAffineInt4({io.InputFloats(n, k), size, io.Output<uint8_t>(n, k / 2),
                                 io.OutputFloats(n, k / size, static_cast<FloatType>(type)),
                                 io.OutputFloats(n, k / size, static_cast<FloatType>(type))});
}

void AffineInt4Matmul(Arrays& io, const Numbers& numbers) {
  const auto [m, n, k, size, number] = numbers;
  const auto type = static_cast<FloatType>(number);
  io.OutputDots(reference::Matmul(
      AffineInt4MatmulArgs{io.InputFloats(m, k, type),
                           {io.Input<uint8_t>(n, k / 2), io.InputFloats(n, k / size, type),
                            io.InputFloats(n, k / size, type), size},
                           {}}));
}

void QuantizeInt8(Arrays& io, const Numbers& numbers) {
  const auto [m, k, scales, with_zero_points, unused] = numbers;
  QuantizeInt8Args args = {io.InputFloats(m, k), io.Output<int8_t>(m, k),
                           io.OutputRow<float>(scales)};
  if (with_zero_points != 0) args.zero_points = io.OutputRow<int8_t>(scales);
  reference::QuantizeInt8(args);
}

void Int8Matmul(Arrays& io, const Numbers& numbers) {
  const Shape shape = {numbers[0], numbers[1], numbers[2]};
  const auto operand = [&](int64_t rows) {
    return Int8Operand{io.Input<int8_t>(rows, shape.k), io.InputRow<float>(rows)};
  };
  io.OutputDots(reference::Matmul(Int8MatmulArgs{operand(shape.m),
                                                 operand(shape.n),
                                                 {},
                                                 io.InputFloats(1, shape.n),
                                                 io.InputRow<int8_t>(shape.m)}));
}

void CompressSparse(Arrays& io, const Numbers& numbers) {
  const int64_t n = numbers[0];
  const int64_t k = numbers[1];
  reference::CompressSparse({io.Input<uint8_t>(n, k),
                             {static_cast<Fp8Format>(numbers[2]), io.Output<uint8_t>(n, k / 2),
                              io.Output<uint8_t>(n, k / 8)}});
}

void SparseMatmul(Arrays& io, const Numbers& numbers) {
  const auto [m, n, k, number, unused] = numbers;
  const auto format = static_cast<Fp8Format>(number);
  io.OutputDots(reference::Matmul(
      SparseMatmulArgs{{format, io.Input<uint8_t>(m, k), io.InputRow<float>(m)},
                       {format, io.Input<uint8_t>(n, k / 2), io.Input<uint8_t>(n, k / 8)},
                       io.InputRow<float>(n),
                       {},
                       io.InputFloats(1, n)}));
}

void Codebook(Arrays& io, const Numbers& numbers) {
  const int64_t k = numbers[0];
  const FloatsIn in = io.InputFloats(1, k);
  CodebookOut state = {io.InputRow<float>(numbers[2]), numbers[1], {}, {}};
  state.codes = io.Output<uint8_t>(1, state.CodeBytes(k));
  state.scales = io.Output<float>(1, CeilDiv(k, state.block_size));
  reference::QuantizeCodebook({in, state});
  reference::DequantizeCodebook({state.AsConst(), io.OutputFloats(1, k)});
}

int Filter(const std::vector<std::string>& words) {
  const std::map<std::string, void (*)(Arrays&, const Numbers&)> operations = {
      {"quantize_affine_int4", QuantizeAffineInt4},
      {"affine_int4_matmul", AffineInt4Matmul},
      {"quantize_int8", QuantizeInt8},
      {"int8_matmul", Int8Matmul},
      {"compress_sparse", CompressSparse},
      {"sparse_matmul", SparseMatmul},
      {"codebook", Codebook}};
  Numbers numbers = {};
  if (words.empty() || words.size() > numbers.size() + 1 || !operations.contains(words[0])) {
    std::cerr << "unknown operation, or too many arguments\n";
    return 2;
  }
  for (size_t i = 1; i < words.size(); ++i) numbers[i - 1] = std::atoll(words[i].c_str());
  Arrays io;
  operations.at(words[0])(io, numbers);
  if (!std::cin || std::cin.peek() != EOF) {
    std::cerr << "too little input, or too much\n";
    return 2;
  }
  io.Write();
  return 0;
}

}  // namespace
}  // namespace muster::kernels

int main(int argc, char** argv) { return muster::kernels::Filter({argv + 1, argv + argc}); }
