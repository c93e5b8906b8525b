#include "kernels/reference/matmul.h"

#include <cmath>
#include <functional>

#include "kernels/reference/casts.h"
#include "kernels/reference/int4.h"

namespace muster::kernels::reference {
namespace {

// `a_at` and `b_at` give the value at a row and a column. Each is asked once for each element.
template <typename A, typename B>
std::vector<Dot> Multiply(int64_t m, int64_t n, int64_t k, A a_at, B b_at) {
  std::vector<double> a(m * k);
  for (int64_t i = 0; i < m * k; ++i) a[i] = a_at(i / k, i % k);
  std::vector<double> b(k);
  std::vector<Dot> out(m * n);
  for (int64_t col = 0; col < n; ++col) {
    for (int64_t i = 0; i < k; ++i) b[i] = b_at(col, i);
    for (int64_t row = 0; row < m; ++row) {
      double value = 0;
      double magnitude = 0;
#pragma omp simd reduction(+ : value, magnitude)
      for (int64_t i = 0; i < k; ++i) {
        const double product = a[row * k + i] * b[i];
        value += product;
        magnitude += std::abs(product);
      }
      out[row * n + col] = {value, magnitude};
    }
  }
  return out;
}

// `change` is applied to each code's value, before its scale.
template <typename Change>
auto ScaledValues(const Fp8Operand& operand, Change change) {
  std::array<double, 256> values;
  for (int code = 0; code < 256; ++code) values[code] = change(FromFp8(operand.format, code));
  return [values, &operand](int64_t row, int64_t col) {
    return values[operand.codes(row, col)] * ScaleOfRow(operand.scales, row);
  };
}

auto CountedMagnitudes(const Fp8Operand& operand, Subnormals subnormals) {
  const double least_normal = std::ldexp(1.0, 1 - Spec(operand.format).bias);
  return ScaledValues(
      operand, [=](double value) { return CountedMagnitude(subnormals, value, least_normal); });
}

auto Weights(const Int4Weights& weights) {
  return [&weights](int64_t row, int64_t col) { return Dequantize(weights, row, col); };
}

}  // namespace

std::vector<Dot> Matmul(const Fp8MatmulArgs& args) { return Matmul(args, Subnormals::kAsTheyAre); }

std::vector<Dot> Matmul(const Fp8MatmulArgs& args, Subnormals subnormals) {
  const int64_t m = args.a.codes.rows;
  const int64_t n = args.b.codes.rows;
  const int64_t k = args.a.codes.cols;
  std::vector<Dot> out = Multiply(m, n, k, ScaledValues(args.a, std::identity()),
                                  ScaledValues(args.b, std::identity()));
  if (subnormals != Subnormals::kAsTheyAre) {
    const std::vector<Dot> counted = Multiply(m, n, k, CountedMagnitudes(args.a, subnormals),
                                              CountedMagnitudes(args.b, subnormals));
    for (size_t i = 0; i < out.size(); ++i) out[i].magnitude = counted[i].magnitude;
  }
  for (int64_t i = 0; args.bias && i < std::ssize(out); ++i) {
    const double bias = args.bias->Get(0, i % n);
    out[i].value += bias;
    out[i].magnitude += std::abs(bias);
  }
  return out;
}

std::vector<Dot> Matmul(const W4a16MatmulArgs& args) {
  const auto a_at = [&](int64_t row, int64_t col) { return ToFloat(args.a(row, col)); };
  return Multiply(args.a.rows, args.b.packed.rows, args.a.cols, a_at, Weights(args.b));
}

std::vector<Dot> Matmul(const W4a8MatmulArgs& args) {
  const auto a_at = [&](int64_t row, int64_t col) {
    return args.a(row, col) * double{ScaleOfRow(args.a_scales, row)};
  };
  return Multiply(args.a.rows, args.b.packed.rows, args.a.cols, a_at, Weights(args.b));
}

}  // namespace muster::kernels::reference
