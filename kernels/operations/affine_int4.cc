#include "kernels/operations/affine_int4.h"

#include <algorithm>

#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

// The number of groups in a row, or 0 after a fault.
int64_t CheckGroups(ArgumentChecker& checker, const char* name, int64_t size, int64_t k) {
  if (std::ranges::count(kInt4GroupSizes, size) == 0) {
    checker.Fail(name, size, " is not one of 32, 64, 128, 256");
    return 0;
  }
  if (k % size != 0) checker.Fail(name, size, " does not divide K = ", k);
  return k / size;
}

}  // namespace

Status CheckArguments(const QuantizeAffineInt4Args& args, Alignments alignments) {
  const int64_t n = args.weights.rows;
  const int64_t k = args.weights.cols;
  ArgumentChecker checker(alignments);
  checker.View("weights", args.weights);
  const int64_t groups = CheckGroups(checker, "group_size", args.group_size, k);
  return checker.Shape("packed", args.packed, n, k / 2)
      .Shape("scales", args.scales, n, groups)
      .Shape("zero_points", args.zero_points, n, groups)
      .status();
}

Status CheckArguments(const AffineInt4MatmulArgs& args, Alignments alignments) {
  const AffineInt4Weights& b = args.b;
  const int64_t n = b.packed.rows;
  ArgumentChecker checker(alignments);
  checker.View("a", args.a, alignments.operands);
  const int64_t groups = CheckGroups(checker, "b.group_size", b.group_size, args.a.cols);
  checker.Shape("b.packed", b.packed, n, args.a.cols / 2, alignments.operands)
      .Shape("b.scales", b.scales, n, groups);
  if (b.zero_points) checker.Shape("b.zero_points", *b.zero_points, n, groups);
  return checker.Shape("out", args.out, args.a.rows, n, alignments.epilogue).status();
}

Needs NeedsOf(const QuantizeAffineInt4Args& args) {
  return {.operation = Operation::kQuantizeAffineInt4,
          .type = args.weights.type,
          .group_size = args.group_size};
}

Needs NeedsOf(const AffineInt4MatmulArgs& args) {
  return {.operation = Operation::kAffineInt4Matmul,
          .shape = {args.out.rows, args.out.cols, args.a.cols},
          .out = args.out.type,
          .type = args.a.type,
          .group_size = args.b.group_size,
          .zero_points = args.b.zero_points.has_value()};
}

}  // namespace muster::kernels
