#include "kernels/operations/block_scaled.h"

#include <algorithm>
#include <bit>
#include <string>
#include <type_traits>

#include "kernels/concat.h"
#include "kernels/operations/checker.h"

namespace muster::kernels {
namespace {

// What the codecs assume of a row in the table. An 8-bit element is one of the fp8 formats.
static_assert(std::ranges::all_of(kElementSpecs, [](const ElementSpec& spec) {
  const bool narrow = (spec.bits == 4 || spec.bits == 6) && spec.largest == spec.sign_bit() - 1;
  return (spec.fp8 || narrow) && spec.mantissa_bits > 0;
}));

class BlockChecker : public ArgumentChecker {
 public:
  explicit BlockChecker(Alignments alignments)
      : ArgumentChecker(alignments), alignments_(alignments) {}

  template <typename T>
  void Span(const std::string& name, std::span<const T> values) {
    View(name, Matrix<const T>{values.data(), 1, std::ssize(values)});
  }

  // `groups` matrices of rows x cols, one below the other.
  template <typename Byte>
  void Blocks(const std::string& name, const BlockMatrix<Byte>& matrix, int64_t groups,
              int64_t rows, int64_t cols, int64_t alignment) {
    const BlockFormat& format = matrix.format;
    Format(name + ".format", format);
    if (matrix.cols != cols) Fail(name + ".cols", matrix.cols, " is not K = ", cols);
    if (cols < 0 || cols > int64_t{1} << 30) Fail(name + ".cols", cols, " is not from 0 to 2^30");
    // Sizes are worked out from all of those, and so are those of the scales from the rows.
    if (!status().ok()) return;
    Shape(name + ".codes", matrix.codes, groups * rows, format.CodeBytes(cols), alignment);
    if (!status().ok()) return;
    Scales(name + ".scales", matrix, groups * format.ScaleRows(rows));
    const int64_t count = std::ssize(matrix.tensor_scale);
    if (count != 0 && !TakesTensorScale(format.scale)) {
      Fail(name + ".tensor_scale", NameOf(format.scale), " scales take none");
    }
    if (count > 1 && count != groups) {
      Fail(name + ".tensor_scale", "the length is ", count, "; it must be 0 or 1",
           groups > 1 ? Concat(", or ", groups, " for one to a group") : "");
    }
    Span(name + ".tensor_scale", matrix.tensor_scale);
  }

  void Operands(const BlockOperand& a, const BlockOperand& b, int64_t groups, int64_t n) {
    Blocks("a", a, 1, a.rows(), a.cols, alignments_.operands);
    if (a.format.block_cols != b.format.block_cols) {
      Fail("b.format.block_cols", b.format.block_cols, " is not the ", a.format.block_cols,
           " of A's blocks");
    }
    Blocks("b", b, groups, n, a.cols, alignments_.operands);
  }

 private:
  void Format(const std::string& name, const BlockFormat& format) {
    if (std::ranges::count(kElementFormats, format.element) == 0) {
      Fail(name + ".element", static_cast<int>(format.element), " is no element format");
    }
    if (format.scale > ScaleFormat::kE4m3fn) {
      Fail(name + ".scale", static_cast<int>(format.scale), " is no scale format");
    }
    const auto side = [&](const char* field, int64_t size, int64_t least) {
      const bool within = size >= least && size <= kLargestBlock;
      if (within && std::has_single_bit(static_cast<uint64_t>(size))) return;
      Fail(name + field, size, " is not a power of two from ", least, " to ", kLargestBlock);
    };
    side(".block_rows", format.block_rows, 1);
    side(".block_cols", format.block_cols, kNarrowestBlock);
  }

  template <typename Byte>
  void Scales(const std::string& name, const BlockMatrix<Byte>& matrix, int64_t rows) {
    const Matrix<Byte>& bytes = matrix.scales;
    const int64_t cols = matrix.format.ScaleBytes(matrix.cols);
    if (matrix.format.scale != ScaleFormat::kF32 || bytes.rows != rows || bytes.cols != cols) {
      Shape(name, bytes, rows, cols);
      return;
    }
    // The limit on a stride counts scales, and only whole ones can be transposed.
    constexpr int64_t kSize = sizeof(float);
    if (bytes.stride % kSize != 0) {
      Fail(name, "the stride ", bytes.stride, " is not a multiple of ", kSize, " bytes");
    }
    using Float = std::conditional_t<std::is_const_v<Byte>, const float, float>;
    const Matrix<Float> floats = {reinterpret_cast<Float*>(bytes.data), rows, cols / kSize,
                                  bytes.stride / kSize, bytes.column_major};
    View(name, floats);
  }

  Alignments alignments_;
};

template <typename Args>
Needs MatmulNeeds(Operation operation, const Args& args) {
  return BlockNeeds(operation, std::array{args.a.format, args.b.format},
                    {args.out.rows, args.out.cols, args.a.cols}, args.out.type);
}

}  // namespace

Status CheckArguments(const QuantizeBlocksArgs& args, Alignments alignments) {
  BlockChecker checker(alignments);
  checker.View("in", args.in);
  checker.Blocks("out", args.out, 1, args.in.rows, args.in.cols, 1);
  const ScaleFormat scale = args.out.format.scale;
  if (scale == ScaleFormat::kE8m0fnu) {
    if (args.rounding != ScaleRounding::kFloor && args.rounding != ScaleRounding::kRceil) {
      checker.Fail("rounding", "e8m0fnu scales need kFloor or kRceil");
    }
  } else if (args.rounding != ScaleRounding::kNearest) {
    checker.Fail("rounding", NameOf(scale), " scales need kNearest");
  }
  return checker.status();
}

Status CheckArguments(const BlockMatmulArgs& args, Alignments alignments) {
  BlockChecker checker(alignments);
  checker.Operands(args.a, args.b, 1, args.b.rows());
  checker.Shape("out", args.out, args.a.rows(), args.b.rows(), alignments.epilogue);
  return checker.status();
}

Status CheckArguments(const GroupedMatmulArgs& args, Alignments alignments) {
  BlockChecker checker(alignments);
  // First the two whose sizes are multiplied to give B's.
  checker.Span("ends", args.ends);
  checker.Shape("out", args.out, args.a.rows(), args.out.cols, alignments.epilogue);
  checker.Operands(args.a, args.b, args.groups(), args.out.cols);
  return checker.status();
}

Needs BlockNeeds(Operation operation, std::span<const BlockFormat> formats, Shape shape,
                 FloatType out) {
  Needs needs = {.operation = operation, .shape = shape, .out = out};
  for (const BlockFormat& format : formats) {
    needs.blocks.push_back(format);
    if (const auto fp8 = Spec(format.element).fp8) needs.formats.push_back(*fp8);
  }
  return needs;
}

Needs NeedsOf(const QuantizeBlocksArgs& args) {
  Needs needs = BlockNeeds(Operation::kQuantizeBlocks, std::array{args.out.format});
  needs.type = args.in.type;
  needs.rounding = args.rounding;
  return needs;
}

Needs NeedsOf(const BlockMatmulArgs& args) { return MatmulNeeds(Operation::kBlockMatmul, args); }

Needs NeedsOf(const GroupedMatmulArgs& args) {
  return MatmulNeeds(Operation::kGroupedMatmul, args);
}

}  // namespace muster::kernels
