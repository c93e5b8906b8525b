#include <cmath>

#include "kernels/binding/checks.h"
#include "kernels/binding/errors.h"
#include "kernels/binding/scaled_tensor.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::binding {
namespace {

FloatType ArithmeticOf(const Request& request, const Tensor& x) {
  if (request.List("arithmetic").empty()) return x.type().wide.value();
  const std::string name = request.Text("arithmetic");
  const ValueType* type = FindValueType(name);
  if (type == nullptr || !type->wide) {
    throw ValueError("arithmetic: \"", name, "\" is not one of f32, bf16, f16");
  }
  return *type->wide;
}

// Whether the zero points are all `middle`, as some libraries give them for a symmetric grid.
bool IsCentredOn(const Request& request, double middle) {
  const std::optional<Tensor> zero_point = request.Find("zero_point");
  if (!zero_point || request.Find("offset")) return false;
  for (int64_t row = 0; row < zero_point->rows(); ++row) {
    for (int64_t col = 0; col < zero_point->cols(); ++col) {
      if (zero_point->At(row, col) != middle) return false;
    }
  }
  return zero_point->rows() * zero_point->cols() != 0;
}

// `levels` are the values that the codes can take.
validate::Result Check(const Request& request, const std::vector<double>& levels) {
  const Tensor x = request.Get("x");
  x.RequireType(x.type().wide.has_value(), "f32, bf16 or f16");
  request.Get("codes").RequireShape(x.rows(), x.cols(), "as x is");
  const Tensor scale = request.Get("scale");
  // A zero point that is the same number for every block only shifts a symmetric grid.
  const bool symmetric =
      request.Flag("symmetric") || IsCentredOn(request, levels[levels.size() / 2]);
  const std::optional<Tensor> zero_point = request.Find("zero_point");
  const double shift = symmetric && zero_point ? zero_point->At(0, 0) : 0;
  if (std::isnan(shift) || shift < levels.front() || shift >= levels.back()) {
    throw ValueError("zero_point: it is ", shift, ", and must be at least ", levels.front(),
                     " and less than ", levels.back(), " for a symmetric grid of these codes");
  }

  const ScaledTensor::Names names[] = {
      {"codes", "scale", "block", "tensor_scale", "zero_point", "offset"}};
  return CheckUnderEachReading(request, names, [&](std::span<const ScaledTensor> tensors) {
    const ScaledTensor& tensor = tensors[0];
    validate::Quantized quantized = {
        .rows = x.rows(),
        .cols = x.cols(),
        .block_rows = tensor.block_rows(),
        .block_cols = tensor.block_cols(),
        .levels = levels,
        .input = [&](int64_t row, int64_t col) { return x.At(row, col); },
        .code = [&](int64_t row, int64_t col) { return tensor.codes().At(row, col) - shift; },
        .scale = [&](int64_t row, int64_t col) { return tensor.GridOf(row, col).scale; },
        .arithmetic = ArithmeticOf(request, x)};
    for (double& level : quantized.levels) level -= shift;
    if (!symmetric) {
      quantized.zero_point = [&](int64_t row, int64_t col) {
        const ScaledTensor::Grid grid = tensor.GridOf(row, col);
        return grid.zero_point - grid.offset / grid.scale;
      };
    }
    if (!request.List("least_magnitude").empty()) {
      quantized.least_magnitude = request.Number("least_magnitude");
      if (!std::isfinite(quantized.least_magnitude) || quantized.least_magnitude < 0) {
        throw ValueError("least_magnitude: it must be finite, and not negative");
      }
    }
    if (scale.type().element) {
      quantized.scale_rounding = scale.type().HalfUlp(1);
      quantized.least_scale = scale.type().least_normal * tensor.tensor_scale();
    }
    validate::Result result = validate::CheckQuantized(quantized);
    result.message += result.message.empty() ? "" : ".";
    return result;
  });
}

}  // namespace

validate::Result CheckQuantized(const Request& request) {
  const Tensor codes = request.Get("codes");
  const ValueType& type = codes.type();
  if (type.name == "uint8" && request.Find("zero_point")) {
    return Check(request, validate::IntegerLevels(0, 255));
  }
  codes.RequireType(type.element || type.name == "int8",
                    "of a signed fp8, fp6 or fp4 type, int8, or uint8 with a zero_point");
  return Check(request, type.element ? validate::LevelsOf(*type.element)
                                     : validate::IntegerLevels(-128, 127));
}

validate::Result CheckInt4Quantized(const Request& request) {
  const CodeRange range = RequireInt4(request);
  // Signed codes need not include a negative one. A tensor of zeros may also be the zero points of
  // unsigned codes, which then pass 7.
  const bool about_zero = request.Get("codes").type().name != "uint8" && IsCentredOn(request, 0) &&
                          (request.Flag("symmetric") || range.most <= 7);
  const int least = range.least < 0 || about_zero ? -8 : 0;
  return Check(request, validate::IntegerLevels(least, least + 15));
}

}  // namespace muster::kernels::binding
