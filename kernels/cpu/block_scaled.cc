// What every path's block-scaled operations share: threads, groups, empty shapes, and all that
// follows the sums.

#include "kernels/cpu/block_scaled.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/block_scaled_routines.h"
#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu {
namespace {

BlockRoutines BlockRoutinesOf([[maybe_unused]] Path path) {
#ifdef __x86_64__
  if (path == Path::kAvx512) return {avx2::QuantizeBlocks, avx512::BlockMatmul};
  if (path == Path::kAvx2) return {avx2::QuantizeBlocks, avx2::BlockMatmul};
#endif
  return {PortableQuantizeBlocks, PortableBlockMatmul};
}

void Multiply(const BlockProduct& product, FloatsOut out, Path path, const Threads& threads) {
  if (product.rows == 0 || out.cols == 0) return;
  const Routines& routines = path == Path::kPortable ? PortableRoutines() : *Avx2Routines();
  const double scale = double{TensorScaleOf(product.a)} * TensorScaleOf(product.b);
  const StoreSums store = [&](int64_t row, int64_t first, int64_t count, const float* sums) {
    constexpr int64_t kRun = 256;
    for (int64_t done = 0; done < count; done += kRun) {
      const int64_t length = std::min(kRun, count - done);
      alignas(kCacheLine) float values[kRun];
      routines.finish({sums + done, length, scale, nullptr, nullptr}, values);
      routines.narrow(out.type, values, length, out.At(product.first_row + row, first + done));
    }
  };
  if (product.a.cols != 0) return BlockRoutinesOf(path).multiply(product, store, threads);
  const std::vector<float> zeros(out.cols);
  for (int64_t row = 0; row < product.rows; ++row) {
    routines.narrow(out.type, zeros.data(), out.cols, out.At(product.first_row + row, 0));
  }
}

}  // namespace

Gemm BlockGemm(const BlockProduct& product, DecodeBlocks decode_a, DecodeBlocks decode_b,
               const StoreSums& store) {
  static_assert(kDepthBlock % kLargestBlock == 0);
  const auto load_a = [&product, decode_a](int64_t row, int64_t first, int64_t count, float* out) {
    decode_a(product.a, product.first_row + row, first, count, out);
  };
  const auto load_b = [&product, decode_b](int64_t row, int64_t first, int64_t count, float* out) {
    decode_b(product.b, row, first, count, out);
  };
  return {product.rows, product.b.rows(), product.b.cols, load_a, load_b, store, product.b.codes};
}

void MultiplyAsBlocks(const Fp8Operand& a, const Fp8Operand& b,
                      decltype(BlockRoutines::multiply) multiply, const StoreSums& store,
                      const Threads& threads) {
  const int64_t k = a.codes.cols;
  const std::vector<float> ones(CeilDiv(k, kLargestBlock), 1);
  const auto as_blocks = [&](const Fp8Operand& operand) -> BlockOperand {
    const ElementFormat element = *ParseElementFormat(Spec(operand.format).name);
    const BlockFormat format = {element, kLargestBlock, kLargestBlock, ScaleFormat::kF32};
    return {format,
            k,
            operand.codes,
            {reinterpret_cast<const uint8_t*>(ones.data()), format.ScaleRows(operand.codes.rows),
             format.ScaleBytes(k), /*stride=*/0}};
  };
  multiply({as_blocks(a), 0, a.codes.rows, as_blocks(b)}, store, threads);
}

Status QuantizeBlocks(const QuantizeBlocksArgs& args, Path path, const Threads& threads) {
  const BlockFormat& format = args.out.format;
  const auto quantize = BlockRoutinesOf(path).quantize;
  // A run holds about this many elements, or else one block.
  constexpr int64_t kRun = 1 << 16;
  const int64_t width = std::max(kRun / format.block_rows, format.block_cols);
  const int64_t per_row = CeilDiv(args.in.cols, width);
  const int64_t work = std::min(width, args.in.cols) * format.block_rows;
  threads.For({format.ScaleRows(args.in.rows) * per_row, work}, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % per_row * width;
      quantize(args, {i / per_row, first, std::min(first + width, args.in.cols)});
    }
  });
  return {};
}

Status BlockMatmul(const BlockMatmulArgs& args, Path path, const Threads& threads) {
  Multiply({args.a, 0, args.a.rows(), args.b}, args.out, path, threads);
  return {};
}

Status GroupedMatmul(const GroupedMatmulArgs& args, Path path, const Threads& threads) {
  int64_t begin = 0;
  for (int64_t group = 0; group < args.groups(); ++group) {
    const int64_t end = args.End(group, begin);
    Multiply({args.a, begin, end - begin, args.BOf(group)}, args.out, path, threads);
    begin = end;
  }
  return {};
}

}  // namespace muster::kernels::cpu
