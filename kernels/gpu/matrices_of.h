// ForEachMatrix calls visit(name, view) with each matrix among an operation's arguments.

#ifndef MUSTER_KERNELS_GPU_MATRICES_OF_H_
#define MUSTER_KERNELS_GPU_MATRICES_OF_H_

#include <concepts>

#include "kernels/operations.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::gpu {

template <typename T, typename First, typename Second>
concept OneOf = std::same_as<T, First> || std::same_as<T, Second>;

template <OneOf<CastToFp8Args, CastFromFp8Args> Args, typename Visit>
void ForEachMatrix(Args& args, Visit visit) {
  visit("in", args.in);
  visit("out", args.out);
}

template <typename Visit>
void ForEachMatrix(QuantizeFp8Args& args, Visit visit) {
  visit("in", args.in);
  visit("codes", args.codes);
}

template <typename Visit>
void ForEachMatrix(QuantizeMxArgs& args, Visit visit) {
  visit("in", args.in);
  visit("codes", args.codes);
  visit("scales", args.scales);
}

template <typename Visit>
void ForEachMatrix(CastTransposeArgs& args, Visit visit) {
  visit("in", args.in);
  visit("out", args.out);
  visit("transposed", args.transposed);
}

template <typename Visit>
void ForEachMatrix(QuantizeInt4Args& args, Visit visit) {
  visit("weights", args.weights);
  visit("codes", args.codes);
  visit("scales", args.scales);
  if (args.zero_points) visit("zero_points", *args.zero_points);
}

template <OneOf<PackInt4Args, UnpackInt4Args> Args, typename Visit>
void ForEachMatrix(Args& args, Visit visit) {
  visit("codes", args.codes);
  visit("packed", args.packed);
}

template <typename Visit>
void ForEachMatrix(Fp8MatmulArgs& args, Visit visit) {
  visit("a.codes", args.a.codes);
  visit("b.codes", args.b.codes);
  visit("out", args.out);
  if (args.bias) visit("bias", *args.bias);
}

template <OneOf<W4a16MatmulArgs, W4a8MatmulArgs> Args, typename Visit>
void ForEachMatrix(Args& args, Visit visit) {
  visit("a", args.a);
  visit("b.packed", args.b.packed);
  visit("b.scales", args.b.scales);
  if (args.b.zero_points) visit("b.zero_points", *args.b.zero_points);
  visit("out", args.out);
}

template <typename Visit>
void ForEachMatrix(QuantizeBlocksArgs& args, Visit visit) {
  visit("in", args.in);
  visit("out.codes", args.out.codes);
  visit("out.scales", args.out.scales);
}

template <OneOf<BlockMatmulArgs, GroupedMatmulArgs> Args, typename Visit>
void ForEachMatrix(Args& args, Visit visit) {
  visit("a.codes", args.a.codes);
  visit("a.scales", args.a.scales);
  visit("b.codes", args.b.codes);
  visit("b.scales", args.b.scales);
  visit("out", args.out);
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_MATRICES_OF_H_
