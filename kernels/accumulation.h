// The ways in which kernels add up products, each with the bound that follows from it.

#ifndef MUSTER_KERNELS_ACCUMULATION_H_
#define MUSTER_KERNELS_ACCUMULATION_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/status.h"

namespace muster::kernels {

// How a subnormal factor counts in the sum of the products' magnitudes.
enum class Subnormals : uint8_t {
  kAsTheyAre,
  // A matrix unit aligns products by their factors' exponent fields, in which a subnormal is as
  // large as the least normal. What it cuts from the other products is in proportion to that.
  kAsLeastNormal,
};

// The magnitude that an element counts for, before it is scaled.
constexpr double CountedMagnitude(Subnormals subnormals, double element, double least_normal) {
  const double magnitude = element < 0 ? -element : element;
  const bool raised = subnormals == Subnormals::kAsLeastNormal && magnitude > 0;
  return raised && magnitude < least_normal ? least_normal : magnitude;
}

struct Accumulation {
  std::string_view name;
  std::string_view summary;
  // A bound on the error of a scaled sum of k products and a bias, as a share of the sum of their
  // magnitudes. It holds while nothing overflows or underflows.
  double (*share)(int64_t k);
  Subnormals subnormals = Subnormals::kAsTheyAre;
};

extern const Accumulation kF32Accumulation;            // "f32"
extern const Accumulation kInt32Accumulation;          // "int32"
extern const Accumulation kTensorCoreAccumulation;     // "tensor_core"
extern const Accumulation kCdna3Accumulation;          // "cdna3"
extern const Accumulation kAdaFp8Accumulation;         // "ada_fp8"
extern const Accumulation kHopperFp8Accumulation;      // "hopper_fp8"
extern const Accumulation kHopperFp8FastAccumulation;  // "hopper_fp8_fast"
extern const Accumulation kBf16WeightsAccumulation;    // "bf16_weights"
extern const Accumulation kF16WeightsAccumulation;     // "f16_weights"
extern const Accumulation kBf16OperandsAccumulation;   // "bf16_operands"

// All of the above.
std::span<const Accumulation* const> Accumulations();
// The error lists the names.
Status FindAccumulation(std::string_view name, Accumulation& accumulation);

// Fails unless the share is from 0 to under 1. From 1 on, a result of zero is within the bound.
Status CheckShare(double share, int64_t k);

// The relative error of so many roundings to f32, one after the other.
double RoundingError(double roundings);

// The share of a matrix unit that aligns `at_once` products and the sum so far, and cuts each and
// then the result to so many fraction bits, if its sum is moved into f32 every `interval` products.
double TruncationError(int64_t k, int at_once, int fraction_bits, int64_t interval);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_ACCUMULATION_H_
