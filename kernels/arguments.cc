#include "kernels/arguments.h"

#include <algorithm>
#include <string>

#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

// ArgumentChecker, with the checks of the fp8 and int4 formats.
class Checker {
 public:
  using Layout = ArgumentChecker::Layout;

  explicit Checker(Alignments alignments) : checker_(alignments) {}

  Checker& View(const std::string& name, const Layout& view, int64_t alignment = 1) {
    checker_.View(name, view, alignment);
    return *this;
  }

  Checker& Shape(const std::string& name, const Layout& view, int64_t rows, int64_t cols,
                 int64_t alignment = 1) {
    checker_.Shape(name, view, rows, cols, alignment);
    return *this;
  }

  Checker& Scales(const std::string& name, std::span<const float> scales, int64_t rows,
                  int64_t alignment = 1) {
    checker_.ByRow(name, scales, rows, alignment);
    return *this;
  }

  Checker& Format(const std::string& name, Fp8Format format) {
    if (std::ranges::count(kFp8Formats, format) != 0) return *this;
    return Fail(name, static_cast<int>(format), " is no fp8 format");
  }

  Checker& SignedFormat(const std::string& name, Fp8Format format) {
    if (format != Fp8Format::kE8m0fnu) return Format(name, format);
    return Fail(name, "e8m0fnu only holds scales; use a signed format");
  }

  Checker& Operand(const std::string& name, const Fp8Operand& operand, int64_t k,
                   Alignments alignments) {
    return SignedFormat(name + ".format", operand.format)
        .Shape(name + ".codes", operand.codes, operand.codes.rows, k, alignments.operands)
        .Scales(name + ".scales", operand.scales, operand.codes.rows, alignments.epilogue);
  }

  // Checks the group size, scales and zero points of an n x k matrix of int4 weights.
  template <typename Quantized>
  Checker& Groups(const std::string& prefix, const Quantized& weights, int64_t n, int64_t k) {
    const int64_t size = weights.group_size;
    if (std::ranges::count(kInt4GroupSizes, size) == 0) {
      return Fail(prefix + "group_size", size, " is not one of 32, 64, 128, 256");
    }
    if (k % size != 0) return Fail(prefix + "group_size", size, " does not divide K = ", k);
    Shape(prefix + "scales", weights.scales, n, k / size);
    if (weights.zero_points) Shape(prefix + "zero_points", *weights.zero_points, n, k / size);
    return *this;
  }

  template <typename Args>
  Checker& Int4Matmul(const Args& args, Alignments alignments) {
    const int64_t n = args.b.packed.rows;
    return View("a", args.a, alignments.operands)
        .Shape("b.packed", args.b.packed, n, args.a.cols / 2, alignments.operands)
        .Groups("b.", args.b, n, args.a.cols)
        .Shape("out", args.out, args.a.rows, n, alignments.epilogue);
  }

  template <typename Args>
  Checker& Packing(const Args& args) {
    return View("codes", args.codes)
        .Shape("packed", args.packed, args.codes.rows, args.codes.cols - args.codes.cols / 2);
  }

  template <typename... Parts>
  Checker& Fail(const std::string& name, const Parts&... parts) {
    checker_.Fail(name, parts...);
    return *this;
  }

  Status status() const { return checker_.status(); }

 private:
  ArgumentChecker checker_;
};

}  // namespace

Status CheckArguments(const CastToFp8Args& args, Alignments alignments) {
  Checker checker(alignments);
  if (args.overflow != Overflow::kSaturate && args.overflow != Overflow::kNonFinite) {
    checker.Fail("overflow", "it is neither kSaturate nor kNonFinite");
  }
  return checker.Format("format", args.format)
      .View("in", args.in)
      .Shape("out", args.out, args.in.rows, args.in.cols)
      .status();
}

Status CheckArguments(const CastFromFp8Args& args, Alignments alignments) {
  return Checker(alignments)
      .Format("format", args.format)
      .View("in", args.in)
      .Shape("out", args.out, args.in.rows, args.in.cols)
      .status();
}

Status CheckArguments(const QuantizeFp8Args& args, Alignments alignments) {
  return Checker(alignments)
      .SignedFormat("format", args.format)
      .View("in", args.in)
      .Shape("codes", args.codes, args.in.rows, args.in.cols)
      .Scales("scales", args.scales, args.in.rows)
      .status();
}

Status CheckArguments(const QuantizeMxArgs& args, Alignments alignments) {
  Checker checker(alignments);
  checker.SignedFormat("format", args.format).View("in", args.in);
  if (args.in.cols % kMxBlock != 0) {
    checker.Fail("in", "blocks of ", kMxBlock, " do not divide its ", args.in.cols, " columns");
  }
  return checker.Shape("codes", args.codes, args.in.rows, args.in.cols)
      .Shape("scales", args.scales, args.in.rows, args.in.cols / kMxBlock)
      .status();
}

Status CheckArguments(const CastTransposeArgs& args, Alignments alignments) {
  return Checker(alignments)
      .SignedFormat("format", args.format)
      .View("in", args.in)
      .Scales("scale", args.scale, 1)
      .Shape("out", args.out, args.in.rows, args.in.cols)
      .Shape("transposed", args.transposed, args.in.cols, args.in.rows)
      .status();
}

Status CheckArguments(const QuantizeInt4Args& args, Alignments alignments) {
  return Checker(alignments)
      .View("weights", args.weights)
      .Groups("", args, args.weights.rows, args.weights.cols)
      .Shape("codes", args.codes, args.weights.rows, args.weights.cols)
      .status();
}

Status CheckArguments(const PackInt4Args& args, Alignments alignments) {
  return Checker(alignments).Packing(args).status();
}

Status CheckArguments(const UnpackInt4Args& args, Alignments alignments) {
  return Checker(alignments).Packing(args).status();
}

Status CheckArguments(const Fp8MatmulArgs& args, Alignments alignments) {
  const int64_t n = args.b.codes.rows;
  Checker checker(alignments);
  checker.Operand("a", args.a, args.a.codes.cols, alignments)
      .Operand("b", args.b, args.a.codes.cols, alignments)
      .Shape("out", args.out, args.a.codes.rows, n, alignments.epilogue);
  if (args.bias) checker.Shape("bias", *args.bias, 1, n, alignments.epilogue);
  return checker.status();
}

Status CheckArguments(const W4a16MatmulArgs& args, Alignments alignments) {
  return Checker(alignments).Int4Matmul(args, alignments).status();
}

Status CheckArguments(const W4a8MatmulArgs& args, Alignments alignments) {
  return Checker(alignments)
      .Int4Matmul(args, alignments)
      .Scales("a_scales", args.a_scales, args.a.rows, alignments.epilogue)
      .status();
}

}  // namespace muster::kernels
