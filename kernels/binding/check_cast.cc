#include <cmath>
#include <limits>

#include "kernels/binding/checks.h"
#include "kernels/binding/errors.h"
#include "kernels/binding/faults.h"
#include "kernels/reference/block_scaled.h"
#include "kernels/reference/casts.h"

namespace muster::kernels::binding {
namespace {

uint32_t Cast(const ValueType& to, Overflow overflow, float value) {
  if (to.fp8) return reference::ToFp8(*to.fp8, overflow, value);
  if (to.element) return reference::ToElement(*to.element, value);
  return ToBits(to.wide.value(), value);
}

}  // namespace

validate::Result CheckCast(const Request& request) {
  const Tensor x = request.Get("x");
  const Tensor out = request.Get("out");
  for (const Tensor& tensor : {x, out}) {
    const ValueType& type = tensor.type();
    tensor.RequireType(type.wide || type.fp8 || type.element,
                       "f32, bf16, f16, or of an fp8, fp6 or fp4 type");
  }
  out.RequireShape(x.rows(), x.cols(), "as x is");
  const ValueType& type = out.type();
  const bool stated = !request.List("saturate").empty();
  const bool saturate = stated && request.Flag("saturate");
  if (stated && !type.fp8 && saturate == type.wide.has_value()) {
    throw ValueError("saturate: a cast to ", type.name, saturate ? " never" : " always",
                     " saturates");
  }
  // Unless it is stated, either way will do, but it must be the same for every element.
  validate::Result best;
  for (const Overflow overflow : {Overflow::kSaturate, Overflow::kNonFinite}) {
    if (stated && saturate != (overflow == Overflow::kSaturate)) continue;
    const auto expected_at = [&](int64_t row, int64_t col) {
      return Cast(type, overflow, static_cast<float>(x.At(row, col)));
    };
    Faults faults(out);
    for (int64_t row = 0; row < x.rows(); ++row) {
      for (int64_t col = 0; col < x.cols(); ++col) {
        const uint32_t expected = expected_at(row, col);
        if (expected == out.Bits(row, col)) continue;
        if (std::isnan(type.ValueOf(expected)) && std::isnan(out.At(row, col))) continue;
        // A format without NaN has no right code for one.
        if (!type.fp8 && type.element && std::isnan(x.At(row, col))) continue;
        const double distance = std::abs(type.ValueOf(expected) - out.At(row, col));
        faults.Add(row, col,
                   std::isnan(distance) ? std::numeric_limits<double>::infinity() : distance);
      }
    }
    validate::Result result;
    result.metrics = {{"elements", x.rows() * x.cols()}, {"mismatches", faults.count()}};
    if (faults.count() == 0) return result;
    if (!best.metrics.empty() && best.metrics["mismatches"] <= result.metrics["mismatches"]) break;
    const int64_t row = faults.worst_row();
    const int64_t col = faults.worst_col();
    const char* mode = overflow == Overflow::kSaturate ? "a saturating" : "a non-saturating";
    result.outcome = validate::Outcome::kFailed;
    result.message =
        Concat(faults.Describe(), ", where ", type.fp8 ? mode : "a", " cast of ",
               x.Show(x.Bits(row, col)), " gives ", out.Show(expected_at(row, col)), ".");
    best = result;
  }
  return best;
}

}  // namespace muster::kernels::binding
