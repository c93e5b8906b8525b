#include "kernels/reference/block_scaled.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>

#include "kernels/reference/casts.h"

namespace muster::kernels::reference {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// The values of the codes from zero to the largest, which ascend, in a format that is not fp8.
const std::vector<float>& Ladder(ElementFormat format) {
  static const auto ladders = [] {
    std::array<std::vector<float>, kElementSpecs.size()> all;
    for (size_t i = 0; i < all.size(); ++i) {
      const ElementSpec& spec = kElementSpecs[i];
      const int steps = 1 << spec.mantissa_bits;
      for (int code = 0; code <= spec.largest; ++code) {
        const int significand = code % steps + (code < steps ? 0 : steps);
        const int exponent = std::max(code / steps, 1) - spec.bias - spec.mantissa_bits;
        all[i].push_back(std::ldexp(static_cast<float>(significand), exponent));
      }
    }
    return all;
  }();
  return ladders[static_cast<size_t>(format)];
}

float TensorScale(const BlockOperand& matrix) {
  return matrix.tensor_scale.empty() ? 1 : matrix.tensor_scale[0];
}

// `most` is finite. SetScale does the rounding to e4m3fn.
float ChooseScale(const QuantizeBlocksArgs& args, float most) {
  const BlockFormat& format = args.out.format;
  const float largest = Largest(format.element);
  if (format.scale == ScaleFormat::kF32) return std::max(most / largest, 0x1p-126F);
  if (format.scale == ScaleFormat::kE4m3fn) {
    return std::max(most / largest / TensorScale(args.out.AsConst()), 0x1p-6F);
  }
  constexpr int kLeast = -127;
  if (most == 0) return std::ldexp(1.0F, kLeast);
  int exponent = std::max(std::ilogb(most) - std::ilogb(largest), kLeast);
  while (args.rounding == ScaleRounding::kRceil && most > std::ldexp(double{largest}, exponent)) {
    ++exponent;
  }
  return std::ldexp(1.0F, exponent);
}

void QuantizeBlock(const QuantizeBlocksArgs& args, int64_t block_row, int64_t block_col) {
  const BlockFormat& format = args.out.format;
  const auto for_each_element = [&](const auto& visit) {
    const int64_t end_row = std::min(args.in.rows, (block_row + 1) * format.block_rows);
    const int64_t end_col = std::min(args.in.cols, (block_col + 1) * format.block_cols);
    for (int64_t row = block_row * format.block_rows; row < end_row; ++row) {
      for (int64_t col = block_col * format.block_cols; col < end_col; ++col) {
        visit(row, col, args.in.Get(row, col));
      }
    }
  };
  bool finite = true;
  float most = 0;
  for_each_element([&](int64_t /*row*/, int64_t /*col*/, float value) {
    finite = finite && std::isfinite(value);
    most = std::max(most, std::abs(value));
  });
  SetScale(args.out, block_row, block_col, finite ? ChooseScale(args, most) : kNan);
  const BlockOperand out = args.out.AsConst();
  const float scale = ScaleAt(out, block_row, block_col) * TensorScale(out);
  for_each_element([&](int64_t row, int64_t col, float value) {
    SetCode(args.out, row, col, ToElement(format.element, value / scale));
  });
}

// What each byte stands for as a code. Large operands would spend most of their time decoding.
using CodeTable = std::array<double, 256>;

const CodeTable& ValuesOfCodes(ElementFormat format) {
  static const auto tables = [] {
    std::array<CodeTable, kElementSpecs.size()> all = {};
    for (size_t i = 0; i < all.size(); ++i) {
      for (int code = 0; code < 256; ++code) all[i][code] = FromElement(kElementFormats[i], code);
    }
    return all;
  }();
  return tables[static_cast<size_t>(format)];
}

CodeTable CountedMagnitudes(ElementFormat format, Subnormals subnormals) {
  const double least_normal = std::ldexp(1.0, 1 - Spec(format).bias);
  CodeTable table = ValuesOfCodes(format);
  for (double& value : table) value = CountedMagnitude(subnormals, value, least_normal);
  return table;
}

void ScaleRow(const BlockOperand& matrix, const CodeTable& table, int64_t row, double* values) {
  const BlockFormat& format = matrix.format;
  for (int64_t first = 0; first < matrix.cols; first += format.block_cols) {
    const double scale = double{TensorScale(matrix)} *
                         ScaleAt(matrix, row / format.block_rows, first / format.block_cols);
    for (int64_t col = first; col < std::min(matrix.cols, first + format.block_cols); ++col) {
      values[col] = table[CodeAt(matrix, row, col)] * scale;
    }
  }
}

// The results of A's rows from `begin` up to `end`.
std::vector<Dot> Multiply(const BlockOperand& a, const CodeTable& a_table, int64_t begin,
                          int64_t end, const BlockOperand& b, const CodeTable& b_table) {
  const int64_t m = end - begin;
  const int64_t n = b.rows();
  const int64_t k = a.cols;
  std::vector<Dot> out(m * n);
  if (out.empty()) return out;
  std::vector<double> a_values(m * k);
  for (int64_t row = 0; row < m; ++row) {
    ScaleRow(a, a_table, begin + row, a_values.data() + row * k);
  }
  std::vector<double> b_row(k);
  for (int64_t col = 0; col < n; ++col) {
    ScaleRow(b, b_table, col, b_row.data());
    for (int64_t row = 0; row < m; ++row) {
      const double* a_row = a_values.data() + row * k;
      double value = 0;
      double magnitude = 0;
#pragma omp simd reduction(+ : value, magnitude)
      for (int64_t i = 0; i < k; ++i) {
        value += a_row[i] * b_row[i];
        magnitude += std::abs(a_row[i] * b_row[i]);
      }
      out[row * n + col] = {value, magnitude};
    }
  }
  return out;
}

std::vector<Dot> MultiplyRows(const BlockOperand& a, int64_t begin, int64_t end,
                              const BlockOperand& b, Subnormals subnormals) {
  const ElementFormat of_a = a.format.element;
  const ElementFormat of_b = b.format.element;
  std::vector<Dot> out = Multiply(a, ValuesOfCodes(of_a), begin, end, b, ValuesOfCodes(of_b));
  if (subnormals == Subnormals::kAsTheyAre) return out;
  const std::vector<Dot> counted = Multiply(a, CountedMagnitudes(of_a, subnormals), begin, end, b,
                                            CountedMagnitudes(of_b, subnormals));
  for (size_t i = 0; i < out.size(); ++i) out[i].magnitude = counted[i].magnitude;
  return out;
}

}  // namespace

float FromElement(ElementFormat format, uint8_t code) {
  const ElementSpec& spec = Spec(format);
  if (spec.fp8) return FromFp8(*spec.fp8, code);
  const float magnitude = Ladder(format)[code & (spec.sign_bit() - 1)];
  return (code & spec.sign_bit()) != 0 ? -magnitude : magnitude;
}

float Largest(ElementFormat format) { return FromElement(format, Spec(format).largest); }

uint8_t ToElement(ElementFormat format, float value) {
  const ElementSpec& spec = Spec(format);
  if (spec.fp8) return ToFp8(*spec.fp8, Overflow::kSaturate, value);
  const std::vector<float>& ladder = Ladder(format);
  int code = 0;
  for (; code < spec.largest; ++code) {
    const float midpoint = (ladder[code] + ladder[code + 1]) / 2;
    const bool passes = code % 2 == 0 ? std::abs(value) > midpoint : std::abs(value) >= midpoint;
    if (!passes) break;
  }
  return code + (std::signbit(value) ? spec.sign_bit() : 0);
}

uint8_t CodeAt(const BlockOperand& matrix, int64_t row, int64_t col) {
  if (Spec(matrix.format.element).bits > 4) return matrix.codes(row, col);
  const uint8_t pair = matrix.codes(row, col / 2);
  return col % 2 == 0 ? pair % 16 : pair / 16;
}

void SetCode(const BlockMatrix<uint8_t>& matrix, int64_t row, int64_t col, uint8_t code) {
  if (Spec(matrix.format.element).bits > 4) {
    matrix.codes(row, col) = code;
    return;
  }
  uint8_t& pair = matrix.codes(row, col / 2);
  pair = col % 2 == 0 ? code : pair % 16 + code * 16;
}

float ScaleAt(const BlockOperand& matrix, int64_t block_row, int64_t block_col) {
  const ScaleFormat format = matrix.format.scale;
  const uint8_t* at = &matrix.scales(block_row, block_col * SizeOf(format));
  if (format != ScaleFormat::kF32) return FromFp8(AsFp8(format), *at);
  float scale = 0;
  std::memcpy(&scale, at, sizeof(scale));
  return scale;
}

void SetScale(const BlockMatrix<uint8_t>& matrix, int64_t block_row, int64_t block_col,
              float scale) {
  const ScaleFormat format = matrix.format.scale;
  uint8_t* at = &matrix.scales(block_row, block_col * SizeOf(format));
  if (format == ScaleFormat::kF32) {
    std::memcpy(at, &scale, sizeof(scale));
  } else {
    *at = ToFp8(AsFp8(format), Overflow::kSaturate, scale);
  }
}

double Dequantize(const BlockOperand& matrix, int64_t row, int64_t col) {
  const BlockFormat& format = matrix.format;
  return double{TensorScale(matrix)} *
         ScaleAt(matrix, row / format.block_rows, col / format.block_cols) *
         FromElement(format.element, CodeAt(matrix, row, col));
}

void DequantizeRow(const BlockOperand& matrix, int64_t row, double* values) {
  ScaleRow(matrix, ValuesOfCodes(matrix.format.element), row, values);
}

void QuantizeBlocks(const QuantizeBlocksArgs& args) {
  const BlockFormat& format = args.out.format;
  for (int64_t row = 0; row < format.ScaleRows(args.in.rows); ++row) {
    for (int64_t col = 0; col < format.ScaleCols(args.in.cols); ++col) {
      QuantizeBlock(args, row, col);
    }
  }
}

std::vector<Dot> Matmul(const BlockMatmulArgs& args, Subnormals subnormals) {
  return MultiplyRows(args.a, 0, args.a.rows(), args.b, subnormals);
}

std::vector<Dot> Matmul(const GroupedMatmulArgs& args, Subnormals subnormals) {
  std::vector<Dot> out;
  const int64_t n = args.out.cols;
  const int64_t scale_rows = args.b.format.ScaleRows(n);
  int64_t begin = 0;
  for (int64_t group = 0; group < args.groups(); ++group) {
    // Kernels use End and BOf, so this does not.
    const int64_t end = std::clamp<int64_t>(args.ends[group], begin, args.a.rows());
    BlockOperand b = args.b;
    b.codes.data += group * n * b.codes.stride;
    b.codes.rows = n;
    b.scales.data += group * scale_rows * b.scales.stride;
    if (b.tensor_scale.size() > 1) b.tensor_scale = b.tensor_scale.subspan(group);
    std::ranges::copy(MultiplyRows(args.a, begin, end, b, subnormals), std::back_inserter(out));
    begin = end;
  }
  return out;
}

}  // namespace muster::kernels::reference
