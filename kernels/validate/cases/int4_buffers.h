#ifndef MUSTER_KERNELS_VALIDATE_CASES_INT4_BUFFERS_H_
#define MUSTER_KERNELS_VALIDATE_CASES_INT4_BUFFERS_H_

#include <string>

#include "kernels/concat.h"
#include "kernels/operations.h"
#include "kernels/validate/trial.h"

namespace muster::kernels::validate {

struct Grouping {
  int64_t size;
  bool with_zero_points;

  std::string Name() const {
    return Concat("g", size, with_zero_points ? "_zero_points" : "_symmetric");
  }
};

// All that an n x k matrix of weights is quantised and packed into.
struct Int4Buffers {
  Int4Buffers(int64_t n, int64_t k, Grouping grouping, int64_t alignment)
      : grouping(grouping),
        codes("codes", n, k, alignment),
        packed("packed", n, k / 2, alignment),
        scales("scales", n, k / grouping.size),
        zero_points("zero_points", n, k / grouping.size) {}

  QuantizeInt4Args Quantizing(Stage& on, const FloatBuffer& weights) {
    QuantizeInt4Args args = {on.In(weights), grouping.size, on.Out(codes), on.Out(scales), {}};
    if (grouping.with_zero_points) args.zero_points = on.Out(zero_points);
    return args;
  }

  PackInt4Args Packing() { return {codes.Read(), packed.Write()}; }

  Int4Weights Weights(Stage& on) const {
    Int4Weights weights = {on.In(packed), on.In(scales), {}, grouping.size};
    if (grouping.with_zero_points) weights.zero_points = on.In(zero_points);
    return weights;
  }

  Grouping grouping;
  Buffer<uint8_t> codes;
  Buffer<uint8_t> packed;
  Buffer<Bf16> scales;
  Buffer<uint8_t> zero_points;
};

// The reference and the backends share ChooseGrid, so this checks its promise: a grid that covers
// the group, and therefore no weight further than half a step from its code. Exactly the groups
// that hold a NaN or an infinity come back as NaN.
void ExpectHalfAStep(Trial& trial, const FloatBuffer& weights, Int4Buffers& quantized);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_INT4_BUFFERS_H_
