// Matmuls of any size, a tile at a time. The caller's BLAS multiplies the exact operands in f64,
// many times as fast as the plain loops of reference/.

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <vector>

#include "kernels/binding/checks.h"
#include "kernels/binding/errors.h"
#include "kernels/binding/faults.h"
#include "kernels/binding/scaled_tensor.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::binding {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Six tiles of f64 are held at once.
constexpr int64_t kTileElements = 1 << 22;
constexpr int64_t kMostTileRows = 1024;

// Exact values, and beside each the magnitude to which errors are proportional.
struct Tile {
  void Resize(int64_t new_rows, int64_t new_cols) {
    rows = new_rows;
    cols = new_cols;
    values.resize(rows * cols);
    magnitudes.resize(rows * cols);
  }

  void Read(const ScaledTensor& from, int64_t first, int64_t most, Subnormals subnormals) {
    Resize(std::min(most, from.codes().rows() - first), from.codes().cols());
    for (int64_t row = 0; row < rows; ++row) {
      from.ReadRow(first + row, subnormals, values.data() + row * cols,
                   magnitudes.data() + row * cols);
    }
  }

  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<double> values;
  std::vector<double> magnitudes;
};

void Multiply(const Request& request, Tile& a, Tile& b, Tile& out) {
  out.Resize(a.rows, b.rows);
  for (const auto part : {&Tile::values, &Tile::magnitudes}) {
    const auto view = [part](const char* name, Tile& tile) {
      return MusterTensor{name, "f64", (tile.*part).data(), tile.rows, tile.cols, tile.cols, 1};
    };
    MusterTensor tensors[] = {view("a", a), view("b", b), view("out", out)};
    if (!request.CallBack("multiply", tensors)) throw std::runtime_error("cannot multiply in f64");
  }
}

// Holds the elements of an output to the bound.
class Comparison {
 public:
  Comparison(const Tensor& out, const Accumulation& accumulation, int64_t k)
      : out_(out), accumulation_(accumulation), k_(k), share_(accumulation.share(k)), faults_(out) {
    ThrowUnlessOk(CheckShare(share_, k));
    share_ += static_cast<double>(k + 8) * 0x1p-52;  // The reference's own error.
  }

  void Add(int64_t row, int64_t col, reference::Dot expected) {
    const double actual = out_.At(row, col);
    const double error = Error(expected, actual);
    const double ratio = error == 0 ? 0 : error / Bound(expected);
    if (ratio > 1 && faults_.Add(row, col, ratio)) worst_ = expected;
    max_error_ = std::max(max_error_, error);
    max_ratio_ = std::max(max_ratio_, ratio);
    sqnr_.Add(expected.value, actual);
  }

  validate::Result Finish() const {
    validate::Result result;
    result.metrics = {{"elements", out_.rows() * out_.cols()},
                      {"mismatches", faults_.count()},
                      {"max_error", max_error_},
                      {"max_error_over_bound", max_ratio_},
                      {"sqnr_db", sqnr_.Decibels()}};
    if (faults_.count() == 0) return result;
    result.outcome = validate::Outcome::kFailed;
    result.message = Concat(faults_.Describe(), ", where ", std::setprecision(9), worst_.value,
                            " is expected", HowFar());
    if (std::isfinite(sqnr_.Decibels())) {
      result.message += Concat("\nThe SQNR of the finite elements is ", std::fixed,
                               std::setprecision(1), sqnr_.Decibels(), " dB.");
    }
    return result;
  }

 private:
  // Before the rounding to the output's type. Each step may also round to a subnormal f32.
  double SumError(reference::Dot expected) const {
    if (expected.magnitude == 0) return 0;
    return share_ * expected.magnitude + static_cast<double>(k_ + 1) * 0x1p-150;
  }

  double Bound(reference::Dot expected) const {
    if (!std::isfinite(expected.value)) return 0;
    const double error = SumError(expected);
    return error + out_.type().HalfUlp(std::abs(expected.value) + error);
  }

  // Whether a sum within the bound is too great for the type, and `actual` is what it then becomes.
  bool Overflowed(reference::Dot expected, double actual) const {
    const ValueType& type = out_.type();
    const double most = std::abs(expected.value) + SumError(expected);
    if (most < type.largest + type.HalfUlp(type.largest) || std::isnan(most)) return false;
    if (actual == std::copysign(kInfinity, expected.value)) return true;
    if (!type.fp8) return false;
    return actual == std::copysign(type.largest, expected.value) ||
           (std::isnan(actual) && !Spec(*type.fp8).has_infinity);
  }

  double Error(reference::Dot expected, double actual) const {
    if (expected.value == actual || (std::isnan(expected.value) && std::isnan(actual))) return 0;
    if (!(std::abs(actual) < out_.type().largest) && Overflowed(expected, actual)) return 0;
    const double error = std::abs(expected.value - actual);
    return std::isnan(error) ? kInfinity : error;
  }

  std::string HowFar() const {
    const double error = Error(worst_, out_.At(faults_.worst_row(), faults_.worst_col()));
    if (std::isinf(error)) return ".";
    return Concat(std::setprecision(3), ": it is off by ", error, ", which is ", max_ratio_,
                  " times the bound of ", Bound(worst_), ".\nWith accumulate=\"",
                  accumulation_.name, "\" and K = ", k_, ", the bound is ", share_,
                  " of sum|a*b| = ", worst_.magnitude, ", and half an ulp of ", out_.type().name,
                  ".");
  }

  Tensor out_;
  Accumulation accumulation_;
  int64_t k_;
  double share_;
  Faults faults_;
  reference::Dot worst_;
  validate::Sqnr sqnr_;
  double max_error_ = 0;
  double max_ratio_ = 0;
};

validate::Result CheckProduct(const Request& request, const ScaledTensor& a,
                              const ScaledTensor& b) {
  const int64_t m = a.codes().rows();
  const int64_t n = b.codes().rows();
  const int64_t k = a.codes().cols();
  const Tensor out = request.Get("out");
  out.RequireType(out.type().wide || (out.type().fp8 && out.type().element),
                  "f32, bf16, f16 or a signed fp8 type");
  out.RequireShape(m, n, "which is M x N");
  const std::optional<Tensor> bias = request.Find("bias");
  if (bias) bias->RequireShape(1, n, "with a value for each column of out");
  Accumulation accumulation = kF32Accumulation;
  ThrowUnlessOk(FindAccumulation(request.Text("accumulate"), accumulation));

  Comparison comparison(out, accumulation, k);
  const int64_t step = std::clamp<int64_t>(kTileElements / (k + 1), 1, kMostTileRows);
  Tile a_tile;
  Tile b_tile;
  Tile product;
  for (int64_t top = 0; top < m; top += step) {
    a_tile.Read(a, top, step, accumulation.subnormals);
    for (int64_t left = 0; left < n; left += step) {
      b_tile.Read(b, left, step, accumulation.subnormals);
      Multiply(request, a_tile, b_tile, product);
      for (int64_t row = 0, at = 0; row < product.rows; ++row) {
        for (int64_t col = 0; col < product.cols; ++col, ++at) {
          const double added = bias ? bias->At(0, left + col) : 0;
          comparison.Add(top + row, left + col,
                         {product.values[at] + added, product.magnitudes[at] + std::abs(added)});
        }
      }
    }
  }
  return comparison.Finish();
}

validate::Result CheckMatmul(const Request& request, const ScaledTensor::Names& b_names) {
  const Tensor a = request.Get("a");
  const Tensor b = request.Get(b_names.codes);
  if (a.cols() != b.cols()) {
    throw ValueError(b.name(), ": it is ", b.Shape(),
                     ", and must be N x K, where a gives K = ", a.cols(),
                     b.rows() == a.cols() ? "; transpose it" : "");
  }
  const ScaledTensor::Names names[] = {{"a", "scale_a", "block_a", "tensor_scale_a"}, b_names};
  return CheckUnderEachReading(request, names, [&](std::span<const ScaledTensor> operands) {
    return CheckProduct(request, operands[0], operands[1]);
  });
}

}  // namespace

validate::Result CheckScaledMatmul(const Request& request) {
  for (const Tensor& operand : {request.Get("a"), request.Get("b")}) {
    const ValueType& type = operand.type();
    operand.RequireType(type.element || type.wide || type.name == "int8",
                        "of a signed fp8, fp6 or fp4 type, int8, bf16, f16 or f32");
  }
  return CheckMatmul(request, {"b", "scale_b", "block_b", "tensor_scale_b"});
}

validate::Result CheckInt4Matmul(const Request& request) {
  RequireInt4(request);
  return CheckMatmul(request, {"codes", "scale", "block", "", "zero_point", "offset"});
}

}  // namespace muster::kernels::binding
