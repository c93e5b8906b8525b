#include "kernels/operations/int8.h"

#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

void CheckZeroPoints(ArgumentChecker& checker, const char* name,
                     std::span<const int8_t> zero_points, std::span<const float> scales) {
  if (zero_points.size() != scales.size()) {
    checker.Fail(name, "the length is ", zero_points.size(), "; it must be ", scales.size(),
                 ", as that of the scales");
  }
  checker.ByRow(name, zero_points, std::ssize(scales));
}

}  // namespace

Status CheckArguments(const QuantizeInt8Args& args, Alignments alignments) {
  ArgumentChecker checker(alignments);
  checker.View("in", args.in)
      .Shape("codes", args.codes, args.in.rows, args.in.cols)
      .ByRow("scales", args.scales, args.in.rows);
  if (args.zero_points) CheckZeroPoints(checker, "zero_points", *args.zero_points, args.scales);
  return checker.status();
}

Status CheckArguments(const Int8MatmulArgs& args, Alignments alignments) {
  const int64_t m = args.a.codes.rows;
  const int64_t n = args.b.codes.rows;
  const int64_t k = args.a.codes.cols;
  ArgumentChecker checker(alignments);
  if (k > kInt8LargestDepth) {
    checker.Fail("a.codes", "K = ", k, " is above ", kInt8LargestDepth,
                 ", so a sum could overflow 32 bits");
  }
  checker.View("a.codes", args.a.codes, alignments.operands)
      .ByRow("a.scales", args.a.scales, m, alignments.epilogue)
      .Shape("b.codes", args.b.codes, n, k, alignments.operands)
      .ByRow("b.scales", args.b.scales, n, alignments.epilogue)
      .Shape("out", args.out, m, n, alignments.epilogue);
  if (args.bias) checker.Shape("bias", *args.bias, 1, n, alignments.epilogue);
  if (args.a_zero_points) {
    CheckZeroPoints(checker, "a_zero_points", *args.a_zero_points, args.a.scales);
  }
  return checker.status();
}

Needs NeedsOf(const QuantizeInt8Args& args) {
  return {.operation = Operation::kQuantizeInt8,
          .a_by_row = args.scales.size() != 1,
          .type = args.in.type,
          .zero_points = args.zero_points.has_value()};
}

Needs NeedsOf(const Int8MatmulArgs& args) {
  Needs needs = {Operation::kInt8Matmul};
  needs.shape = {args.out.rows, args.out.cols, args.a.codes.cols};
  needs.out = args.out.type;
  needs.a_by_row = args.a.scales.size() != 1;
  needs.b_by_row = args.b.scales.size() != 1;
  if (args.bias) needs.bias = args.bias->type;
  needs.zero_points = args.a_zero_points.has_value();
  return needs;
}

}  // namespace muster::kernels
