// The quantiser of block-scaled formats.

#ifndef MUSTER_KERNELS_GPU_BLOCK_QUANTIZE_H_
#define MUSTER_KERNELS_GPU_BLOCK_QUANTIZE_H_

#include <algorithm>
#include <bit>

#include "kernels/formats/block_codec.h"
#include "kernels/gpu/casts.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::gpu {

// The threads stand in `lines` of `across` chunks, and cover whole blocks of the format. Only if
// those are taller than the lines does a thread have several rows, and read its input twice.
template <typename P>
struct QuantizeBlocks {
  static constexpr int kThreads = 256;
  static constexpr int kWidest = kLargestBlock / kChunk;
  static_assert(kWidest <= P::kLanes, "one warp must hold a row of a block");

  struct Shared {
    int32_t most[kThreads];
  };

  explicit QuantizeBlocks(const QuantizeBlocksArgs& of)
      : args(of),
        codec(of.out.format.element),
        across(static_cast<int>(
            std::clamp<uint64_t>(std::bit_ceil<uint64_t>(CeilDiv(of.in.cols, kChunk)),
                                 of.out.format.block_cols / kChunk, kWidest))),
        lines(kThreads / across),
        height(std::max(lines, static_cast<int>(of.out.format.block_rows))),
        tiles_across(static_cast<uint32_t>(CeilDiv(of.in.cols, int64_t{across} * kChunk))) {}

  int64_t Blocks() const { return CeilDiv(args.in.rows, height) * tiles_across; }

  // From the greatest of this thread's values to the greatest of its block's.
  MUSTER_DEVICE int32_t GreatestOfBlock(int32_t most, Shared& shared) const {
    const BlockFormat& format = args.out.format;
    most = GreatestOfLanes<P>(most, static_cast<int>(format.block_cols / kChunk));
    if (format.block_rows == 1) return most;
    shared.most[P::Thread()] = most;
    P::SyncBlock();
    const int count = std::min(lines, static_cast<int>(format.block_rows));
    const int first = P::Thread() / across / count * count;
    for (int line = first; line < first + count; ++line) {
      most = std::max(most, shared.most[line * across + P::Thread() % across]);
    }
    return most;
  }

  MUSTER_DEVICE void Store(const Chunk<P>& chunk, float (&values)[kChunk], float scale) const {
    if (codec.bits == 8) {
      return chunk.Store(args.out.codes, EncodeScaled<P>(codec.wide, values, scale));
    }
    const int width = codec.packed() ? 4 : 8;
    uint64_t codes = 0;
    MUSTER_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if (i < chunk.count) codes |= uint64_t{codec.Encode(values[i] / scale)} << i * width;
    }
    const Words<2> bytes = {{static_cast<uint32_t>(codes), static_cast<uint32_t>(codes >> 32)}};
    if (!codec.packed()) return chunk.Store(args.out.codes, bytes);
    uint8_t* at = &args.out.codes(chunk.row, chunk.col / 2);
    if (chunk.IsVector(at, kChunk / 2)) return P::Store(at, Words<1>{{bytes[0]}});
    for (int i = 0; 2 * i < chunk.count; ++i) at[i] = static_cast<uint8_t>(codes >> 8 * i);
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    const BlockFormat& format = args.out.format;
    const int64_t first = int64_t{P::Block() / tiles_across} * height + P::Thread() / across;
    const int64_t last = first + height - lines;
    const int64_t col =
        (int64_t{P::Block() % tiles_across} * across + P::Thread() % across) * kChunk;

    float values[kChunk] = {};
    int32_t most = 0;
    for (int64_t row = first; row <= last; row += lines) {
      Chunk<P>::At(args.in, row, col).Load(args.in, values);
      most = std::max(most, GreatestMagnitudeBits(values));
    }
    most = GreatestOfBlock(most, shared);
    if (first >= args.in.rows || col >= args.in.cols) return;

    const float tensor_scale = args.out.tensor_scale.empty() ? 1 : args.out.tensor_scale[0];
    const uint32_t bits = BlockScaleFor(codec, format.scale, args.rounding, most, tensor_scale);
    const auto block_rows = static_cast<int>(format.block_rows);
    const auto block_cols = static_cast<int>(format.block_cols);
    if (static_cast<int>(first) % block_rows == 0 && static_cast<int>(col) % block_cols == 0) {
      StoreScale(format.scale, bits, args.out.scales.Row(static_cast<int>(first) / block_rows),
                 static_cast<int>(col) / block_cols);
    }
    // Backwards, since the last row is still in registers.
    const float scale = DecodeScale(format.scale, bits) * tensor_scale;
    for (int64_t row = last; row >= first; row -= lines) {
      const auto chunk = Chunk<P>::At(args.in, row, col);
      if (chunk.count == 0) continue;
      if (row != last) chunk.Load(args.in, values);
      Store(chunk, values, scale);
    }
  }

  QuantizeBlocksArgs args;
  ElementCodec codec;
  int across;
  int lines;
  int height;
  uint32_t tiles_across;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_BLOCK_QUANTIZE_H_
