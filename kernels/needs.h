#ifndef MUSTER_KERNELS_NEEDS_H_
#define MUSTER_KERNELS_NEEDS_H_

#include <optional>
#include <vector>

#include "kernels/formats/blocks.h"
#include "kernels/operations.h"

namespace muster::kernels {

struct Shape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;

  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

// What a call, or a case of the validation, wants of a backend.
struct Needs {
  Operation operation;
  std::vector<Fp8Format> formats = {};

  // These are for matmuls.
  Shape shape = {};
  FloatType out = FloatType::kF32;
  bool a_by_row = false;
  bool b_by_row = false;
  std::optional<FloatType> bias = {};

  // These are stated by the cases that they apply to, for Limits.
  std::optional<FloatType> type = {};  // Of the input, or of the output of a cast from fp8.
  std::optional<int64_t> group_size = {};
  std::optional<bool> zero_points = {};
  std::optional<Overflow> overflow = {};
  bool empty = false;       // A matmul's shape says so by itself.
  bool non_finite = false;  // An input holds a NaN or an infinity.

  // Of a block-scaled quantiser's output, with its rounding; or of a matmul's A and B.
  std::vector<BlockFormat> blocks = {};
  std::optional<ScaleRounding> rounding = {};
};

Needs NeedsOf(const CastToFp8Args& args);
Needs NeedsOf(const CastFromFp8Args& args);
Needs NeedsOf(const QuantizeFp8Args& args);
Needs NeedsOf(const QuantizeMxArgs& args);
Needs NeedsOf(const CastTransposeArgs& args);
Needs NeedsOf(const QuantizeInt4Args& args);
Needs NeedsOf(const PackInt4Args& args);
Needs NeedsOf(const UnpackInt4Args& args);
Needs NeedsOf(const Fp8MatmulArgs& args);
Needs NeedsOf(const W4a16MatmulArgs& args);
Needs NeedsOf(const W4a8MatmulArgs& args);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_NEEDS_H_
