#include "kernels/arguments.h"

#include <algorithm>
#include <string>

#include "kernels/concat.h"

namespace muster::kernels {
namespace {

// A product of two sizes, in bytes, then fits int64_t.
constexpr int64_t kLargestSize = int64_t{1} << 30;

// A view of any type.
struct Layout {
  template <typename T>
  Layout(Matrix<T> view)  // NOLINT(google-explicit-constructor)
      : data(view.data),
        rows(view.rows),
        cols(view.cols),
        stride(view.stride),
        size(sizeof(T)),
        column_major(view.column_major) {}
  template <typename Byte>
  Layout(FloatMatrix<Byte> view)  // NOLINT(google-explicit-constructor)
      : data(view.data),
        rows(view.rows),
        cols(view.cols),
        stride(view.stride),
        size(SizeOf(view.type)),
        column_major(view.column_major),
        typed(std::ranges::count(kFloatTypes, view.type) != 0) {}

  const void* data;
  int64_t rows;
  int64_t cols;
  int64_t stride;
  int64_t size;
  bool column_major;
  bool typed = true;
};

// Keeps the first fault of a series of checks.
class Checker {
 public:
  explicit Checker(Alignments alignments) : column_major_(alignments.column_major) {}

  Checker& View(const std::string& name, Layout view, int64_t alignment = 1) {
    if (view.column_major && !column_major_) return Fail(name, "it must be row-major");
    if (view.column_major) std::swap(view.rows, view.cols);
    if (!view.typed) return Fail(name, "the type is not f32, bf16 or f16");
    if (view.rows < 0 || view.cols < 0) {
      return Fail(name, "the shape ", view.rows, " x ", view.cols, " is negative");
    }
    if (view.stride < view.cols) {
      return Fail(name, "the stride ", view.stride, " is less than the ", view.cols, " columns");
    }
    if (std::max(view.rows, view.stride) > kLargestSize) {
      return Fail(name, "a size or a stride is above 2^30");
    }
    if (view.rows == 0 || view.cols == 0) return *this;
    if (view.data == nullptr) return Fail(name, "the data is null");
    alignment = std::max(alignment, view.size);
    if (reinterpret_cast<uintptr_t>(view.data) % alignment != 0) {
      return Fail(name, "the data is not aligned to ", alignment, " bytes");
    }
    if (view.rows > 1 && view.stride * view.size % alignment != 0) {
      return Fail(name, "the stride ", view.stride, " is not a multiple of ", alignment, " bytes");
    }
    return *this;
  }

  Checker& Shape(const std::string& name, const Layout& view, int64_t rows, int64_t cols,
                 int64_t alignment = 1) {
    if (view.rows == rows && view.cols == cols) return View(name, view, alignment);
    return Fail(name, "the shape is ", view.rows, " x ", view.cols, "; it must be ", rows, " x ",
                cols);
  }

  Checker& Scales(const std::string& name, std::span<const float> scales, int64_t rows,
                  int64_t alignment = 1) {
    const int64_t length = std::ssize(scales);
    if (length == 1 || length == rows) {
      return View(name, Matrix<const float>{scales.data(), 1, length}, alignment);
    }
    return Fail(name, "the length is ", length, "; it must be 1",
                rows == 1 ? "" : Concat(", or ", rows, " for one to a row"));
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
    status_.Update({Status::Code::kInvalidArgument, Concat(name, ": ", parts...)});
    return *this;
  }

  Status status() const { return status_; }

 private:
  bool column_major_;
  Status status_;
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
