// ForEachInput calls visit(view) with each matrix that an operation reads, in the type of its
// elements. It may change the view.

#ifndef MUSTER_KERNELS_GPU_INPUTS_OF_H_
#define MUSTER_KERNELS_GPU_INPUTS_OF_H_

#include <concepts>

#include "kernels/operations.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::gpu {

template <typename T, typename... Types>
concept OneOf = (std::same_as<T, Types> || ...);

template <OneOf<CastToFp8Args, CastFromFp8Args, QuantizeFp8Args, QuantizeMxArgs, CastTransposeArgs,
                QuantizeBlocksArgs>
              Args,
          typename Visit>
void ForEachInput(Args& args, Visit visit) {
  visit(args.in);
}

template <typename Visit>
void ForEachInput(QuantizeInt4Args& args, Visit visit) {
  visit(args.weights);
}

template <typename Visit>
void ForEachInput(PackInt4Args& args, Visit visit) {
  visit(args.codes);
}

template <typename Visit>
void ForEachInput(UnpackInt4Args& args, Visit visit) {
  visit(args.packed);
}

template <typename Visit>
void ForEachInput(Fp8MatmulArgs& args, Visit visit) {
  visit(args.a.codes);
  visit(args.b.codes);
  if (args.bias) visit(*args.bias);
}

template <OneOf<W4a16MatmulArgs, W4a8MatmulArgs> Args, typename Visit>
void ForEachInput(Args& args, Visit visit) {
  visit(args.a);
  visit(args.b.packed);
  visit(args.b.scales);
  if (args.b.zero_points) visit(*args.b.zero_points);
}

template <OneOf<BlockMatmulArgs, GroupedMatmulArgs> Args, typename Visit>
void ForEachInput(Args& args, Visit visit) {
  for (BlockOperand* operand : {&args.a, &args.b}) {
    visit(operand->codes);
    Matrix<const uint8_t>& bytes = operand->scales;
    if (operand->format.scale != ScaleFormat::kF32) {
      visit(bytes);
      continue;
    }
    constexpr int64_t kSize = sizeof(float);
    Matrix<const float> scales = {reinterpret_cast<const float*>(bytes.data), bytes.rows,
                                  bytes.cols / kSize, bytes.stride / kSize, bytes.column_major};
    visit(scales);
    bytes = {reinterpret_cast<const uint8_t*>(scales.data), bytes.rows, bytes.cols,
             scales.stride * kSize, scales.column_major};
  }
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_INPUTS_OF_H_
