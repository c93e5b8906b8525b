#include "kernels/operations/sparse.h"

#include <algorithm>

#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

void CheckFormat(ArgumentChecker& checker, const std::string& name, Fp8Format format) {
  if (std::ranges::count(kSignedFp8Formats, format) != 0) return;
  checker.Fail(name, "it is not e4m3fn, e5m2, e4m3fnuz or e5m2fnuz");
}

// A dense matrix, which gives K.
void CheckDense(ArgumentChecker& checker, const char* name, Matrix<const uint8_t> codes,
                int64_t alignment) {
  checker.View(name, codes, alignment);
  if (codes.cols % kSparseColumnsPerByte == 0) return;
  checker.Fail(name, "K = ", codes.cols, " is not a multiple of ", kSparseColumnsPerByte);
}

template <typename Byte>
void CheckSparse(ArgumentChecker& checker, const std::string& name,
                 const SparseMatrix<Byte>& matrix, int64_t n, int64_t k, int64_t alignment) {
  CheckFormat(checker, name + ".format", matrix.format);
  checker.Shape(name + ".values", matrix.values, n, k / 2, alignment)
      .Shape(name + ".positions", matrix.positions, n, k / kSparseColumnsPerByte);
}

}  // namespace

Status CheckArguments(const CompressSparseArgs& args, Alignments alignments) {
  ArgumentChecker checker(alignments);
  CheckDense(checker, "dense", args.dense, 1);
  CheckSparse(checker, "out", args.out, args.dense.rows, args.dense.cols, 1);
  return checker.status();
}

Status CheckArguments(const SparseMatmulArgs& args, Alignments alignments) {
  const int64_t m = args.a.codes.rows;
  const int64_t n = args.b.values.rows;
  ArgumentChecker checker(alignments);
  CheckFormat(checker, "a.format", args.a.format);
  CheckDense(checker, "a.codes", args.a.codes, alignments.operands);
  CheckSparse(checker, "b", args.b, n, args.a.codes.cols, alignments.operands);
  checker.ByRow("a.scales", args.a.scales, m, alignments.epilogue)
      .ByRow("b_scales", args.b_scales, n, alignments.epilogue)
      .Shape("out", args.out, m, n, alignments.epilogue);
  if (args.bias) checker.Shape("bias", *args.bias, 1, n, alignments.epilogue);
  return checker.status();
}

Needs NeedsOf(const CompressSparseArgs& args) {
  return {Operation::kCompressSparse, {args.out.format}};
}

Needs NeedsOf(const SparseMatmulArgs& args) {
  Needs needs = NeedsOf(
      Fp8MatmulArgs{args.a, {args.b.format, args.b.values, args.b_scales}, args.out, args.bias});
  needs.operation = Operation::kSparseMatmul;
  return needs;
}

}  // namespace muster::kernels
