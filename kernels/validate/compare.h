// Holds outputs to the references. A failure gives the worst element, its expected and actual value
// and bits, and the bound. Where a NaN is expected, any NaN will do.

#ifndef MUSTER_KERNELS_VALIDATE_COMPARE_H_
#define MUSTER_KERNELS_VALIDATE_COMPARE_H_

#include <functional>
#include <span>
#include <string>

#include "kernels/reference/matmul.h"
#include "kernels/validate/buffer.h"
#include "kernels/validate/trial.h"

namespace muster::kernels::validate {

// Describes the input of an element, for the failure's message.
using InputAt = std::function<std::string(int64_t row, int64_t col)>;

// Adds to the metrics `elements` and `mismatches`.
void ExpectSameBits(Trial& trial, const GuardedBytes& expected, const GuardedBytes& actual,
                    const InputAt& input_at);

// Each element must be the exact result, rounded once. Zero may have either sign.
void ExpectExact(Trial& trial, std::span<const reference::Dot> expected, const FloatBuffer& actual);

// Each element may be off by the backend's AccumulationError, and then by one rounding to its type.
// A share that checks nothing fails the trial, or skips it if it is a named accumulation's.
// Sets the metrics `max_error`, `max_error_over_bound` and `sqnr_db`.
void ExpectWithinBound(Trial& trial, Operation operation, int64_t k,
                       std::span<const reference::Dot> expected, const FloatBuffer& actual);

// The ratio of signal to error, over the finite values.
class Sqnr {
 public:
  void Add(double expected, double actual);
  double Decibels() const;

 private:
  double signal_ = 0;
  double noise_ = 0;
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_COMPARE_H_
