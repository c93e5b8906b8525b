#include "kernels/operations/codebook.h"

#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

template <typename Quantized>
Status CheckBoth(const char* floats_name, const ArgumentChecker::Layout& floats,
                 const std::string& name, const Quantized& matrix, Alignments alignments) {
  ArgumentChecker checker(alignments);
  checker.View(floats_name, floats);
  const int64_t entries = std::ssize(matrix.codebook);
  if (entries != 16 && entries != 256) {
    checker.Fail(name + ".codebook", "it has ", entries, " entries; it must have 16 or 256");
  }
  const int64_t size = matrix.block_size;
  if (size < 2 || size > int64_t{1} << 30 || size % 2 != 0) {
    checker.Fail(name + ".block_size", size, " is not an even number from 2 to 2^30");
  }
  if (!checker.status().ok()) return checker.status();
  return checker.ByRow(name + ".codebook", matrix.codebook, entries)
      .Shape(name + ".codes", matrix.codes, floats.rows, matrix.CodeBytes(floats.cols))
      .Shape(name + ".scales", matrix.scales, floats.rows, CeilDiv(floats.cols, size))
      .status();
}

}  // namespace

Status CheckArguments(const QuantizeCodebookArgs& args, Alignments alignments) {
  return CheckBoth("in", args.in, "out", args.out, alignments);
}

Status CheckArguments(const DequantizeCodebookArgs& args, Alignments alignments) {
  return CheckBoth("out", args.out, "in", args.in, alignments);
}

Needs NeedsOf(const QuantizeCodebookArgs& args) {
  return {.operation = Operation::kQuantizeCodebook,
          .type = args.in.type,
          .group_size = args.out.block_size};
}

Needs NeedsOf(const DequantizeCodebookArgs& args) {
  return {.operation = Operation::kDequantizeCodebook,
          .out = args.out.type,
          .group_size = args.in.block_size};
}

}  // namespace muster::kernels
