#include "kernels/validate/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/concat.h"

namespace muster::kernels::validate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The most that rounding to `type` can change a value no greater than this.
double HalfUlp(FloatType type, double magnitude) {
  const int significand_bits = type == FloatType::kF32 ? 24 : type == FloatType::kF16 ? 11 : 8;
  const double least_normal = type == FloatType::kF16 ? 0x1p-14 : 0x1p-126;
  return std::ldexp(1.0, std::ilogb(std::max(magnitude, least_normal)) - significand_bits);
}

// Whether an error of `accumulation` can take a finite result to this infinity, as it is rounded.
bool MayOverflow(FloatType type, double expected, double accumulation, double actual) {
  const auto furthest = static_cast<float>(expected + std::copysign(accumulation, actual));
  return std::isinf(actual) && FromBits(type, ToBits(type, furthest)) == actual;
}

// Zero between two NaNs or equal infinities; infinite between one of those and anything else.
double Distance(double expected, double actual) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  const double distance = std::abs(expected - actual);
  return std::isnan(distance) ? kInfinity : distance;
}

// Counts the elements that fail, and remembers the worst.
struct Faults {
  void Add(int64_t at_row, int64_t at_col, double severity) {
    if (count++ != 0 && severity <= worst) return;
    worst = severity;
    row = at_row;
    col = at_col;
  }

  int64_t count = 0;
  double worst = 0;
  int64_t row = 0;
  int64_t col = 0;
};

void Report(Trial& trial, const Faults& faults, uint32_t expected, const GuardedBytes& actual,
            const std::string& bound) {
  trial.Fail(Concat(faults.count, " of ", actual.rows() * actual.cols(),
                    " elements are wrong; the worst is ", actual.name(), "(", faults.row, ", ",
                    faults.col, "): expected ", actual.Show(expected), ", actual ",
                    actual.Show(faults.row, faults.col), ", ", bound));
}

}  // namespace

void ExpectSameBits(Trial& trial, const GuardedBytes& expected, const GuardedBytes& actual,
                    const InputAt& input_at) {
  Faults faults;
  for (int64_t row = 0; row < actual.rows(); ++row) {
    const std::span<const std::byte> bytes = actual.RowBytes(row);
    if (std::memcmp(expected.RowBytes(row).data(), bytes.data(), bytes.size()) == 0) continue;
    for (int64_t col = 0; col < actual.cols(); ++col) {
      const uint32_t want = expected.Bits(row, col);
      const uint32_t got = actual.Bits(row, col);
      if (want == got) continue;
      const double distance = Distance(actual.ValueOf(want), actual.ValueOf(got));
      if (distance != 0 || !std::isnan(actual.ValueOf(want))) faults.Add(row, col, distance);
    }
  }
  trial.Metric("elements") += static_cast<double>(actual.rows() * actual.cols());
  trial.Metric("mismatches") += static_cast<double>(faults.count);
  if (faults.count == 0) return;
  Report(trial, faults, expected.Bits(faults.row, faults.col), actual,
         "bound 0 (bit-exact), from " + input_at(faults.row, faults.col));
}

void ExpectExact(Trial& trial, std::span<const reference::Dot> expected,
                 const FloatBuffer& actual) {
  const FloatsIn out = actual.Read();
  FloatBuffer rounded("expected", out.type, out.rows, out.cols);
  rounded.Fill([&](int64_t row, int64_t col) {
    const auto value = static_cast<float>(expected[row * out.cols + col].value);
    return value == 0 ? std::copysign(value, out.Get(row, col)) : value;
  });
  ExpectSameBits(trial, rounded, actual, [&](int64_t row, int64_t col) {
    return Concat("sum|a*b| = ", expected[row * out.cols + col].magnitude);
  });
}

void ExpectWithinBound(Trial& trial, Operation operation, int64_t k,
                       std::span<const reference::Dot> expected, const FloatBuffer& actual) {
  const FloatsIn out = actual.Read();
  const double claimed = trial.backend().AccumulationError(operation, k);
  if (const Status status = CheckShare(claimed, k); !status.ok()) {
    // It is no fault of a kernel that its hardware has no useful bound for so long a sum.
    const bool named = std::ranges::any_of(
        Accumulations(), [&](const Accumulation* known) { return known->share(k) == claimed; });
    return named ? trial.Skip(status.message()) : trial.Fail(status.message());
  }
  // The second term is the reference's own error, in f64.
  const double share = claimed + static_cast<double>(k + 3) * 0x1p-52;
  const auto bound_of = [&](const reference::Dot& dot) {
    if (!std::isfinite(dot.value)) return 0.0;
    const double accumulation = share * dot.magnitude;
    return accumulation + HalfUlp(out.type, std::abs(dot.value) + accumulation);
  };

  Faults faults;
  Sqnr sqnr;
  double max_error = 0;
  double max_ratio = 0;
  for (int64_t row = 0; row < out.rows; ++row) {
    for (int64_t col = 0; col < out.cols; ++col) {
      const reference::Dot& dot = expected[row * out.cols + col];
      const double value = out.Get(row, col);
      if (MayOverflow(out.type, dot.value, share * dot.magnitude, value)) continue;
      const double error = Distance(dot.value, value);
      const double ratio = error == 0 ? 0 : error / bound_of(dot);
      if (!(ratio <= 1)) faults.Add(row, col, ratio);
      max_error = std::max(max_error, error);
      max_ratio = std::max(max_ratio, ratio);
      sqnr.Add(dot.value, value);
    }
  }
  trial.Metric("elements") = static_cast<double>(expected.size());
  trial.Metric("max_error") = max_error;
  trial.Metric("max_error_over_bound") = max_ratio;
  trial.Metric("sqnr_db") = sqnr.Decibels();
  if (faults.count == 0) return;
  const reference::Dot& dot = expected[faults.row * out.cols + faults.col];
  Report(trial, faults, ToBits(out.type, static_cast<float>(dot.value)), actual,
         Concat("bound ", bound_of(dot), ", from sum|a*b| = ", dot.magnitude, "; the error is ",
                faults.worst, " times the bound"));
}

void Sqnr::Add(double expected, double actual) {
  if (!std::isfinite(expected) || !std::isfinite(actual)) return;
  signal_ += expected * expected;
  noise_ += (expected - actual) * (expected - actual);
}

double Sqnr::Decibels() const {
  return noise_ == 0 ? kInfinity : 10 * std::log10(signal_ / noise_);
}

}  // namespace muster::kernels::validate
