// The matmul of block-scaled formats, plain and grouped.

#ifndef MUSTER_KERNELS_GPU_BLOCK_MATMUL_H_
#define MUSTER_KERNELS_GPU_BLOCK_MATMUL_H_

#include <algorithm>
#include <bit>

#include "kernels/formats/block_codec.h"
#include "kernels/gpu/platform.h"
#include "kernels/operations/block_scaled.h"

namespace muster::kernels::gpu {

// bf16 holds every element of every format exactly, so one kernel serves all formats on all GPUs.
// Codes become bf16 through a table as they are staged in shared memory, a slab of K at a time. The
// matrix unit sums the elements of one block of the format, and the two scales multiply that sum.
template <typename P>
struct BlockMatmul {
  static constexpr int kThreads = 256;  // One for each code of the tables.
  static constexpr int kSide = 64;      // Of the square of results that these threads make.
  // A thread stages one segment of a row, which has one scale and is one instruction deep.
  static constexpr int kSegment = kNarrowestBlock;
  static constexpr int kSegments = kThreads / kSide;
  static constexpr int kSlab = kSegments * kSegment;
  // A warp's tiles lie side by side, and share their rows of A.
  static constexpr int kTilesAcross = kSide / kTile;
  static constexpr int kTiles = kTilesAcross * kTilesAcross / (kThreads / P::kLanes);

  struct Staged {
    // The padding puts the four rows that are read together in different banks.
    alignas(16) uint16_t elements[kSide][kSlab + 16];
    float scales[kSegments][kSide];
    uint16_t table[kThreads];
  };
  struct Shared {
    Staged a;
    Staged b;
  };
  using Sums = float[kTiles][P::kRows][4];

  // Codes of zero, with a scale of zero, where it lies outside the operand.
  struct Segment {
    Words<4> codes;
    float scale;
  };

  // The rows from `top` up to `bottom` are all of one group.
  struct Rows {
    int64_t group;
    int64_t top;
    int64_t bottom;
  };

  explicit BlockMatmul(const GroupedMatmulArgs& of)
      : args(of), a_codec(of.a.format.element), b_codec(of.b.format.element), grouped(true) {}
  explicit BlockMatmul(const BlockMatmulArgs& of)
      : BlockMatmul(GroupedMatmulArgs{of.a, of.b, {}, of.out}) {
    grouped = false;
  }

  // The host does not know where groups end, and each end may cut one more square short.
  int64_t Blocks() const {
    if (args.out.empty()) return 0;
    return (CeilDiv(args.out.rows, kSide) + args.groups()) * CeilDiv(args.out.cols, kSide);
  }

  // The rows of the square that is `down` from the top. There are none past the last group.
  MUSTER_DEVICE Rows FindRows(int64_t down) const {
    int64_t begin = 0;
    for (int64_t group = 0; group < (grouped ? args.groups() : 1); ++group) {
      const int64_t end = grouped ? args.End(group, begin) : args.out.rows;
      const int64_t top = begin + down * kSide;
      if (top < end) return {group, top, std::min(top + kSide, end)};
      down -= CeilDiv(end - begin, kSide);
      begin = end;
    }
    return {};
  }

  // This thread's segment of the slab at `slab`, in the rows from `top` up to `bottom`.
  MUSTER_DEVICE static Segment Fetch(const BlockOperand& from, const ElementCodec& codec,
                                     int64_t top, int64_t bottom, int slab) {
    const int64_t row = top + P::Thread() / kSegments;
    const int col = slab + P::Thread() % kSegments * kSegment;
    Segment segment = {};
    if (row >= bottom || col >= from.cols) return segment;
    const BlockFormat& format = from.format;
    const uint8_t* scales =
        from.scales.Row(static_cast<int>(row) / static_cast<int>(format.block_rows));
    segment.scale = DecodeScale(
        format.scale, LoadScale(format.scale, scales, col / static_cast<int>(format.block_cols)));

    const uint8_t* at = &from.codes(row, codec.packed() ? col / 2 : col);
    if (col + kSegment > from.cols) {
      MUSTER_UNROLL
      for (int i = 0; i < kSegment; ++i) {
        if (col + i >= from.cols) continue;
        if (codec.packed()) {
          segment.codes[i / 8] |= (uint32_t{at[i / 2]} >> i % 2 * 4 & 0xf) << i % 8 * 4;
        } else {
          segment.codes[i / 4] |= uint32_t{at[i]} << i % 4 * 8;
        }
      }
    } else if (codec.packed()) {
      const Words<2> codes = P::template Load<2>(at);
      segment.codes = {{codes[0], codes[1], 0, 0}};
    } else {
      segment.codes = P::template Load<4>(at);
    }
    return segment;
  }

  MUSTER_DEVICE static void Stage(const Segment& segment, const ElementCodec& codec, Staged& to) {
    const int row = P::Thread() / kSegments;
    const int place = P::Thread() % kSegments;
    Words<4> halves[2] = {};
    MUSTER_UNROLL
    for (int i = 0; i < kSegment; ++i) {
      const uint32_t code = codec.packed() ? segment.codes[i / 8] >> i % 8 * 4 & 0xf
                                           : segment.codes[i / 4] >> i % 4 * 8 & 0xff;
      halves[i / 8][i % 8 / 2] |= uint32_t{to.table[code]} << i % 2 * 16;
    }
    P::Store(&to.elements[row][place * kSegment], halves[0]);
    P::Store(&to.elements[row][place * kSegment + kSegment / 2], halves[1]);
    to.scales[place][row] = segment.scale;
  }

  MUSTER_DEVICE static void LoadTile(const Staged& from, int top, int place,
                                     Words<2> (&tile)[P::kRows]) {
    const int lane = P::Thread() % P::kLanes;
    const int col = place * kSegment + P::Quarter(lane) * (kSegment / 4);
    MUSTER_UNROLL
    for (int r = 0; r < P::kRows; ++r) {
      tile[r] = P::template Load<2>(&from.elements[top + P::Row(lane, r)][col]);
    }
  }

  // Adds the first `depth` columns of the slab to the tile whose corner in the square is given.
  MUSTER_DEVICE void AddSlab(const Shared& shared, int top, int left, int depth,
                             float (&totals)[P::kRows][4]) const {
    const int lane = P::Thread() % P::kLanes;
    const auto per_block = static_cast<int>(args.a.format.block_cols / kSegment);
    const auto places = static_cast<int>(CeilDiv(depth, kSegment));
    for (int first = 0; first < places; first += per_block) {
      float sums[P::kRows][4] = {};
      for (int place = first; place < std::min(first + per_block, places); ++place) {
        Words<2> a[P::kRows];
        Words<2> b[P::kRows];
        LoadTile(shared.a, top, place, a);
        LoadTile(shared.b, left, place, b);
        P::MmaBf16(a, b, sums);
      }
      MUSTER_UNROLL
      for (int s = 0; s < 4 * P::kRows; ++s) {
        const float scale = shared.a.scales[first][top + P::Row(lane, s / 4)] *
                            shared.b.scales[first][left + P::Column(lane, s % 4)];
        totals[s / 4][s % 4] = P::Fma(sums[s / 4][s % 4], scale, totals[s / 4][s % 4]);
      }
    }
  }

  MUSTER_DEVICE static uint16_t OwnEntry(const ElementCodec& codec) {
    return std::bit_cast<uint32_t>(codec.Decode(static_cast<uint8_t>(P::Thread()))) >> 16;
  }

  MUSTER_DEVICE static float TensorScale(const BlockOperand& of) {
    return of.tensor_scale.empty() ? 1 : of.tensor_scale[0];
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    const auto across = static_cast<uint32_t>(CeilDiv(args.out.cols, kSide));
    const Rows rows = FindRows(P::Block() / across);
    if (rows.top == rows.bottom) return;
    const BlockOperand b = args.BOf(rows.group);
    const int64_t left = int64_t{P::Block() % across} * kSide;
    const int first_tile = P::Thread() / P::kLanes * kTiles;
    const int own_top = first_tile / kTilesAcross * kTile;
    const int own_left = first_tile % kTilesAcross * kTile;

    shared.a.table[P::Thread()] = OwnEntry(a_codec);
    shared.b.table[P::Thread()] = OwnEntry(b_codec);
    const auto k = static_cast<int>(args.a.cols);
    Segment next_a = Fetch(args.a, a_codec, rows.top, rows.bottom, 0);
    Segment next_b = Fetch(b, b_codec, left, args.out.cols, 0);
    Sums totals = {};
    for (int slab = 0; slab < k; slab += kSlab) {
      P::SyncBlock();
      Stage(next_a, a_codec, shared.a);
      Stage(next_b, b_codec, shared.b);
      P::SyncBlock();
      next_a = Fetch(args.a, a_codec, rows.top, rows.bottom, slab + kSlab);
      next_b = Fetch(b, b_codec, left, args.out.cols, slab + kSlab);
      const int depth = k - slab < kSlab ? k - slab : kSlab;
      MUSTER_UNROLL
      for (int j = 0; j < kTiles; ++j) {
        if (rows.top + own_top < rows.bottom && left + own_left + j * kTile < args.out.cols) {
          AddSlab(shared, own_top, own_left + j * kTile, depth, totals[j]);
        }
      }
    }

    const int lane = P::Thread() % P::kLanes;
    MUSTER_UNROLL
    for (int at = 0; at < kTiles * P::kRows * 4; ++at) {
      const int j = at / (4 * P::kRows);
      const int r = at / 4 % P::kRows;
      const int64_t row = rows.top + own_top + P::Row(lane, r);
      const int64_t col = left + own_left + j * kTile + P::Column(lane, at % 4);
      if (row < rows.bottom && col < args.out.cols) {
        args.out.Set(row, col, totals[j][r][at % 4] * TensorScale(args.a) * TensorScale(b));
      }
    }
  }

  GroupedMatmulArgs args;
  ElementCodec a_codec;
  ElementCodec b_codec;
  bool grouped;  // If not, all rows are one group.
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_BLOCK_MATMUL_H_
