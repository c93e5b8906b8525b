// What a kernel accepts. The validation fits its cases to this, and skips only what it cannot fit.

#ifndef MUSTER_KERNELS_LIMITS_H_
#define MUSTER_KERNELS_LIMITS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/needs.h"
#include "kernels/status.h"

namespace muster::kernels {

// Which of a matmul's operands have a scale for each row, rather than one for the tensor.
enum class RowScales : uint8_t { kAny, kNeither, kBoth, kBothOrNeither };

enum class BiasTypes : uint8_t { kAny, kNone, kOutputType };

// An empty list or optional accepts everything. For any other limit, override Backend::Lacks.
struct Limits {
  // A case that is outside these is changed to fit, and says so in its result.

  // Sizes are rounded up. An operation other than a matmul has M rows and K columns.
  Shape multiples = {1, 1, 1};
  // Of f32, bf16 and f16, where an operation has the choice. The first stands in for any other,
  // except in a cast, whose case is then skipped.
  std::vector<FloatType> inputs = {};
  std::vector<FloatType> outputs = {};
  RowScales row_scales = RowScales::kAny;
  BiasTypes bias = BiasTypes::kAny;
  std::optional<bool> zero_points = {};  // Whether int4 weights always have them, or never.

  // A case that is outside these is skipped.

  std::vector<Fp8Format> formats = {};
  std::vector<BlockRecipe> recipes = {};  // A matmul's operands may each be in any of them.
  std::vector<int64_t> group_sizes = {};
  std::optional<Overflow> overflow = {};
  bool empty = true;       // Whether a size may be zero.
  bool non_finite = true;  // Whether a matmul or a quantiser may be given NaN and infinity.

  // These change how every case is run.

  // If so, rows have no gaps between them, and each operand starts at a multiple of 16 bytes.
  bool contiguous = false;
  // Whether an input may be transposed in memory. See Matrix::column_major.
  bool column_major = false;
  // If not, as with atomic additions, two runs may give different bits.
  bool deterministic = true;
  // If so, a quantiser chooses scales in its own way. It is held to what every recipe must keep,
  // and not to the reference's bits.
  bool own_recipe = false;

  // Names the first member that makes no sense.
  Status Check() const;

  // Why no case with these needs can be fitted, or nothing if it can.
  std::optional<std::string> Excludes(const Needs& needs) const;
  // The nearest needs that are within the limits.
  Needs Fit(Needs needs) const;
  // The same for the sizes of an operation other than a matmul. `step` divides the columns too.
  int64_t FitRows(int64_t rows) const;
  int64_t FitCols(int64_t cols, int64_t step = 1) const;
};

// What Fit changed, such as "3x32x384, bf16 output"; empty if nothing.
std::string DescribeFit(const Needs& before, const Needs& after);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_LIMITS_H_
