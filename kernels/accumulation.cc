// The matrix units' widths are those of the MMA-Sim model.

#include "kernels/accumulation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "kernels/concat.h"
#include "kernels/matrix.h"

namespace muster::kernels {
namespace {

constexpr double kBf16Rounding = 0x1p-8;
constexpr double kF16Rounding = 0x1p-11;
constexpr int kFp8FractionBits = 13;
constexpr int64_t kPromotionInterval = 128;

double Both(double first, double second) { return first + second + first * second; }

// A product meets at most k - 1 additions and the bias, two scalings of each factor, and a
// rounding of its own if it is scaled first.
double InF32(int64_t k) { return RoundingError(static_cast<double>(k + 5)); }

// Such a unit aligns a run of products and the sum so far to the greatest of them, and keeps at
// least 24 bits below it. That is under two roundings' worth for each product.
double InMatrixUnit(int64_t k) { return RoundingError(static_cast<double>(2 * k + 16)); }

}  // namespace

constexpr Accumulation kF32Accumulation = {"f32", "f32 additions, in any order", InF32};

constexpr Accumulation kInt32Accumulation = {
    "int32", "exact sums of 32 integer products or more, scaled and added in f32",
    [](int64_t k) { return RoundingError(static_cast<double>(CeilDiv(k, 32) + 16)); }};

constexpr Accumulation kTensorCoreAccumulation = {
    "tensor_core", "NVIDIA's matrix unit on 16-bit types, and on fp8 from sm_100", InMatrixUnit,
    Subnormals::kAsLeastNormal};

constexpr Accumulation kCdna3Accumulation = {"cdna3", "AMD's matrix unit on gfx942", InMatrixUnit,
                                             Subnormals::kAsLeastNormal};

constexpr Accumulation kAdaFp8Accumulation = {
    "ada_fp8", "sm_89's fp8 instruction, promoted to f32 every 128 products",
    [](int64_t k) { return TruncationError(k, 16, kFp8FractionBits, kPromotionInterval); },
    Subnormals::kAsLeastNormal};

constexpr Accumulation kHopperFp8Accumulation = {
    "hopper_fp8", "sm_90's fp8 instruction, promoted to f32 every 128 products",
    [](int64_t k) { return TruncationError(k, 32, kFp8FractionBits, kPromotionInterval); },
    Subnormals::kAsLeastNormal};

constexpr Accumulation kHopperFp8FastAccumulation = {
    "hopper_fp8_fast", "sm_90's fp8 instruction, never promoted",
    [](int64_t k) { return TruncationError(k, 32, kFp8FractionBits, std::max<int64_t>(k, 1)); },
    Subnormals::kAsLeastNormal};

constexpr Accumulation kBf16WeightsAccumulation = {
    "bf16_weights", "scaled weights rounded to bf16, then added in f32 or by a matrix unit",
    [](int64_t k) { return Both(kBf16Rounding, InMatrixUnit(k)); }};

constexpr Accumulation kF16WeightsAccumulation = {
    "f16_weights", "scaled weights rounded to f16, then added in f32 or by a matrix unit",
    [](int64_t k) { return Both(kF16Rounding, InMatrixUnit(k)); }};

constexpr Accumulation kBf16OperandsAccumulation = {
    "bf16_operands", "both scaled operands rounded to bf16, then added in f32 or by a matrix unit",
    [](int64_t k) { return Both(Both(kBf16Rounding, kBf16Rounding), InMatrixUnit(k)); }};

std::span<const Accumulation* const> Accumulations() {
  static constexpr std::array kAll = {&kF32Accumulation,           &kInt32Accumulation,
                                      &kTensorCoreAccumulation,    &kCdna3Accumulation,
                                      &kAdaFp8Accumulation,        &kHopperFp8Accumulation,
                                      &kHopperFp8FastAccumulation, &kBf16WeightsAccumulation,
                                      &kF16WeightsAccumulation,    &kBf16OperandsAccumulation};
  return kAll;
}

Status FindAccumulation(std::string_view name, Accumulation& accumulation) {
  std::string names;
  for (const Accumulation* known : Accumulations()) {
    if (known->name == name) {
      accumulation = *known;
      return {};
    }
    names += Concat(names.empty() ? "" : ", ", known->name);
  }
  return {Status::Code::kInvalidArgument,
          Concat("accumulate: \"", name, "\" is not one of ", names)};
}

Status CheckShare(double share, int64_t k) {
  if (share >= 0 && share < 1) return {};
  return {Status::Code::kInvalidArgument,
          Concat("accumulate: at K = ", k, " the error may be ", share,
                 " of sum|a*b|, which checks nothing; it must be from 0 to under 1")};
}

double RoundingError(double roundings) { return std::expm1(roundings * std::log1p(0x1p-24)); }

double TruncationError(int64_t k, int at_once, int fraction_bits, int64_t interval) {
  // Each cut loses less than one unit of the magnitudes since the last promotion. A promoted sum
  // may be scaled four times, and then meets the other sums and the bias.
  const int64_t cuts = CeilDiv(std::min(k, interval), at_once) * (at_once + 2);
  return Both(std::ldexp(static_cast<double>(cuts), -fraction_bits),
              RoundingError(static_cast<double>(CeilDiv(k, interval) + 4)));
}

}  // namespace muster::kernels
