#ifndef MUSTER_KERNELS_GPU_FP8_MATMUL_H_
#define MUSTER_KERNELS_GPU_FP8_MATMUL_H_

#include "kernels/gpu/fp8_epilogue.h"
#include "kernels/status.h"

namespace muster::kernels::gpu {

// A block computes a square of the output. The next slice of K travels to registers while the
// matrix units work on this one, and then to the other of two shared buffers.
template <typename P, Fp8Format kA, Fp8Format kB>
struct Fp8Matmul {
  static constexpr int kThreads = 256;
  static constexpr int kSide = 128;
  static constexpr int kDepth = 64;  // A lane's quarter is one 16-byte load.
  static constexpr int kPieces = kSide * 4 / kThreads;
  static constexpr int kWarpsAcross = kThreads / P::kLanes / 2;
  static constexpr int kTilesDown = kSide / 2 / kTile;
  static constexpr int kTilesAcross = kSide / kWarpsAcross / kTile;

  // Neighbouring lanes read the quarters of one row on NVIDIA, which is free of bank conflicts as
  // it is. On AMD they read one quarter of neighbouring rows, which needs padding.
  using Slice = Words<4>[kSide][P::kRows == 1 ? 5 : 4];
  struct Shared {
    Slice a[2];
    Slice b[2];
  };
  using Sums = float[kTilesDown][kTilesAcross][P::kRows][4];

  int64_t Blocks() const { return CeilDiv(a.rows, kSide) * CeilDiv(b.rows, kSide); }

  // Zero outside the matrix.
  MUSTER_DEVICE static void Fetch(const Matrix<const uint8_t>& codes, int top, int first,
                                  Words<4> (&pieces)[kPieces]) {
    const int col = first + P::Thread() % 4 * 16;
    MUSTER_UNROLL
    for (int i = 0; i < kPieces; ++i) {
      const int row = top + (P::Thread() + i * kThreads) / 4;
      pieces[i] = {};
      if (row >= codes.rows || col >= codes.cols) continue;
      if (col + 16 <= codes.cols) {
        pieces[i] = P::template Load<4>(&codes(row, col));
        continue;
      }
      MUSTER_UNROLL
      for (int at = 0; at < 15; ++at) {
        if (col + at < codes.cols) {
          pieces[i][at / 4] |= uint32_t{codes(row, col + at)} << at % 4 * 8;
        }
      }
    }
  }

  MUSTER_DEVICE static void Keep(const Words<4> (&pieces)[kPieces], Slice& slice) {
    MUSTER_UNROLL
    for (int i = 0; i < kPieces; ++i) {
      slice[(P::Thread() + i * kThreads) / 4][P::Thread() % 4] = pieces[i];
    }
  }

  // This lane's part of the tile at row `top`, as two instructions' operands.
  MUSTER_DEVICE static void Read(const Slice& slice, int top, Words<2> (&halves)[2][P::kRows]) {
    const int lane = P::Thread() % P::kLanes;
    MUSTER_UNROLL
    for (int r = 0; r < P::kRows; ++r) {
      const Words<4> piece = slice[top + P::Row(lane, r)][P::Quarter(lane)];
      halves[0][r] = {{piece[0], piece[1]}};
      halves[1][r] = {{piece[2], piece[3]}};
    }
  }

  MUSTER_DEVICE static void Multiply(const Slice& of_a, const Slice& of_b, int top, int left,
                                     int64_t rows, Sums& sums) {
    Words<2> second[kTilesAcross][2][P::kRows];
    MUSTER_UNROLL
    for (int j = 0; j < kTilesAcross; ++j) Read(of_b, left + j * kTile, second[j]);
    MUSTER_UNROLL
    for (int i = 0; i < kTilesDown; ++i) {
      if (top + i * kTile >= rows) continue;
      Words<2> first[2][P::kRows];
      Read(of_a, top + i * kTile, first);
      MUSTER_UNROLL
      for (int at = 0; at < 2 * kTilesAcross; ++at) {
        const int half = at / kTilesAcross;
        const int j = at % kTilesAcross;
        P::template MmaFp8<kA, kB>(first[half], second[j][half], sums[i][j]);
      }
    }
  }

  MUSTER_DEVICE void Store(int top, int left, Sums& sums) const {
    const int lane = P::Thread() % P::kLanes;
    MUSTER_UNROLL
    for (int at = 0; at < 2 * kTilesAcross; ++at) {
      const int j = at / 2;
      const int even = at % 2 * 2;
      const int col = left + j * kTile + P::Column(lane, even);
      const auto pair = epilogue.PairAt(col);
      MUSTER_UNROLL
      for (int i = 0; i < kTilesDown * P::kRows; ++i) {
        const int row = top + i / P::kRows * kTile + P::Row(lane, i % P::kRows);
        float(&own)[4] = sums[i / P::kRows][j][i % P::kRows];
        epilogue.Finish(epilogue.RowScale(row), pair, own[even], own[even + 1]);
        epilogue.Store(row, col, own[even], own[even + 1]);
      }
    }
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    const auto down = static_cast<uint32_t>(CeilDiv(a.rows, kSide));
    const auto top = static_cast<int>(P::Block() % down * kSide);
    const auto left = static_cast<int>(P::Block() / down * kSide);
    const int warp = P::Thread() / P::kLanes;
    const int warp_top = warp / kWarpsAcross * kTilesDown * kTile;
    const int warp_left = warp % kWarpsAcross * kTilesAcross * kTile;

    Sums sums = {};
    Words<4> next_a[kPieces];
    Words<4> next_b[kPieces];
    Fetch(a, top, 0, next_a);
    Fetch(b, left, 0, next_b);
    for (int first = 0, buffer = 0; first < a.cols; first += kDepth, buffer ^= 1) {
      Keep(next_a, shared.a[buffer]);
      Keep(next_b, shared.b[buffer]);
      // One barrier does: whoever passes it knows that all have left the other buffer.
      P::SyncBlock();
      Fetch(a, top, first + kDepth, next_a);
      Fetch(b, left, first + kDepth, next_b);
      Multiply(shared.a[buffer], shared.b[buffer], warp_top, warp_left, a.rows - top, sums);
    }
    Store(top + warp_top, left + warp_left, sums);
  }

  Matrix<const uint8_t> a;
  Matrix<const uint8_t> b;
  Fp8Epilogue<P> epilogue;
};

template <typename P, typename Queue>
Status LaunchFp8Matmul(const Queue& queue, const Fp8MatmulArgs& args) {
  return WithFormats<P>(args, [&]<Fp8Format kA, Fp8Format kB>() {
    const Fp8Matmul<P, kA, kB> kernel = {args.a.codes, args.b.codes, Fp8Epilogue<P>(args)};
    return queue.Launch(kernel, kernel.Blocks());
  });
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_FP8_MATMUL_H_
