#include "kernels/operations/block_scaled.h"

#include <algorithm>
#include <bit>
#include <string>

#include "kernels/concat.h"

namespace muster::kernels {
namespace {

template <typename... Parts>
Status Invalid(const std::string& name, const Parts&... parts) {
  return {Status::Code::kInvalidArgument, Concat(name, ": ", parts...)};
}

// `size` is that of an element.
template <typename View>
Status CheckView(const std::string& name, const View& view, int64_t rows, int64_t cols,
                 int64_t size, int64_t alignment) {
  if (view.rows != rows || view.cols != cols) {
    return Invalid(name, "the shape is ", view.rows, " x ", view.cols, "; it must be ", rows, " x ",
                   cols);
  }
  if (rows < 0 || cols < 0) return Invalid(name, "the shape ", rows, " x ", cols, " is negative");
  if (view.stride < cols) {
    return Invalid(name, "the stride ", view.stride, " is less than the ", cols, " columns");
  }
  if (std::max(rows, view.stride) > int64_t{1} << 30) {
    return Invalid(name, "a size or a stride is above 2^30");
  }
  if (view.empty()) return {};
  if (view.data == nullptr) return Invalid(name, "the data is null");
  alignment = std::max(alignment, size);
  if (reinterpret_cast<uintptr_t>(view.data) % alignment != 0) {
    return Invalid(name, "the data is not aligned to ", alignment, " bytes");
  }
  if (rows > 1 && view.stride * size % alignment != 0) {
    return Invalid(name, "the stride ", view.stride, " is not a multiple of ", alignment, " bytes");
  }
  return {};
}

template <typename Byte>
Status CheckFloats(const std::string& name, FloatMatrix<Byte> view, int64_t rows, int64_t cols,
                   int64_t alignment) {
  if (view.type > FloatType::kF16) return Invalid(name, "the type is not f32, bf16 or f16");
  return CheckView(name, view, rows, cols, SizeOf(view.type), alignment);
}

template <typename T>
Status CheckSpan(const std::string& name, std::span<const T> values) {
  const int64_t count = std::ssize(values);
  return CheckView(name, Matrix<const T>{values.data(), 1, count}, 1, count, sizeof(T), 1);
}

Status CheckFormat(const std::string& name, const BlockFormat& format) {
  if (std::ranges::count(kElementFormats, format.element) == 0) {
    return Invalid(name + ".element", static_cast<int>(format.element), " is no element format");
  }
  if (format.scale > ScaleFormat::kE4m3fn) {
    return Invalid(name + ".scale", static_cast<int>(format.scale), " is no scale format");
  }
  const auto side = [&](const char* field, int64_t size, int64_t least) -> Status {
    const bool within = size >= least && size <= kLargestBlock;
    if (within && std::has_single_bit(static_cast<uint64_t>(size))) return {};
    return Invalid(name + field, size, " is not a power of two from ", least, " to ",
                   kLargestBlock);
  };
  Status status = side(".block_rows", format.block_rows, 1);
  status.Update(side(".block_cols", format.block_cols, kNarrowestBlock));
  return status;
}

// `groups` matrices of rows x cols, one below the other.
Status CheckBlocks(const std::string& name, const BlockOperand& matrix, int64_t groups,
                   int64_t rows, int64_t cols, int64_t alignment) {
  const BlockFormat& format = matrix.format;
  if (Status status = CheckFormat(name + ".format", format); !status.ok()) return status;
  if (matrix.cols != cols) return Invalid(name + ".cols", matrix.cols, " is not K = ", cols);
  if (cols < 0 || cols > int64_t{1} << 30) {
    return Invalid(name + ".cols", cols, " is not from 0 to 2^30");
  }
  Status status =
      CheckView(name + ".codes", matrix.codes, groups * rows, format.CodeBytes(cols), 1, alignment);
  if (!status.ok()) return status;
  status = CheckView(name + ".scales", matrix.scales, groups * format.ScaleRows(rows),
                     format.ScaleBytes(cols), 1, SizeOf(format.scale));
  const int64_t count = std::ssize(matrix.tensor_scale);
  if (count != 0 && !TakesTensorScale(format.scale)) {
    status.Update(Invalid(name + ".tensor_scale", NameOf(format.scale), " scales take none"));
  }
  if (count > 1 && count != groups) {
    status.Update(Invalid(name + ".tensor_scale", "the length is ", count, "; it must be 0 or 1",
                          groups > 1 ? Concat(", or ", groups, " for one to a group") : ""));
  }
  status.Update(CheckSpan(name + ".tensor_scale", matrix.tensor_scale));
  return status;
}

Status CheckOperands(const BlockOperand& a, const BlockOperand& b, int64_t groups, int64_t n,
                     int64_t alignment) {
  Status status = CheckBlocks("a", a, 1, a.rows(), a.cols, alignment);
  if (a.format.block_cols != b.format.block_cols) {
    status.Update(Invalid("b.format.block_cols", b.format.block_cols, " is not the ",
                          a.format.block_cols, " of A's blocks"));
  }
  status.Update(CheckBlocks("b", b, groups, n, a.cols, alignment));
  return status;
}

template <typename Args>
Needs MatmulNeeds(Operation operation, const Args& args) {
  return BlockNeeds(operation, std::array{args.a.format, args.b.format},
                    {args.out.rows, args.out.cols, args.a.cols}, args.out.type);
}

}  // namespace

Status CheckArguments(const QuantizeBlocksArgs& args, Alignments /*alignments*/) {
  Status status = CheckFloats("in", args.in, args.in.rows, args.in.cols, 1);
  status.Update(CheckBlocks("out", args.out.AsConst(), 1, args.in.rows, args.in.cols, 1));
  const ScaleFormat scale = args.out.format.scale;
  if (scale == ScaleFormat::kE8m0fnu) {
    if (args.rounding != ScaleRounding::kFloor && args.rounding != ScaleRounding::kRceil) {
      status.Update(Invalid("rounding", "e8m0fnu scales need kFloor or kRceil"));
    }
  } else if (args.rounding != ScaleRounding::kNearest) {
    status.Update(Invalid("rounding", NameOf(scale), " scales need kNearest"));
  }
  return status;
}

Status CheckArguments(const BlockMatmulArgs& args, Alignments alignments) {
  Status status = CheckOperands(args.a, args.b, 1, args.b.rows(), alignments.operands);
  status.Update(CheckFloats("out", args.out, args.a.rows(), args.b.rows(), alignments.epilogue));
  return status;
}

Status CheckArguments(const GroupedMatmulArgs& args, Alignments alignments) {
  // First the two whose sizes are multiplied to give B's.
  Status status = CheckSpan("ends", args.ends);
  status.Update(CheckFloats("out", args.out, args.a.rows(), args.out.cols, alignments.epilogue));
  if (!status.ok()) return status;
  return CheckOperands(args.a, args.b, args.groups(), args.out.cols, alignments.operands);
}

Needs BlockNeeds(Operation operation, std::span<const BlockFormat> formats, Shape shape,
                 FloatType out) {
  Needs needs = {.operation = operation, .shape = shape, .out = out};
  for (const BlockFormat& format : formats) {
    if (const auto fp8 = Spec(format.element).fp8) needs.formats.push_back(*fp8);
  }
  return needs;
}

Needs NeedsOf(const QuantizeBlocksArgs& args) {
  return BlockNeeds(Operation::kQuantizeBlocks, std::array{args.out.format},
                    {args.in.rows, 0, args.in.cols});
}

Needs NeedsOf(const BlockMatmulArgs& args) { return MatmulNeeds(Operation::kBlockMatmul, args); }

Needs NeedsOf(const GroupedMatmulArgs& args) {
  return MatmulNeeds(Operation::kGroupedMatmul, args);
}

}  // namespace muster::kernels
