#ifndef MUSTER_KERNELS_GPU_INT4_MATMUL_H_
#define MUSTER_KERNELS_GPU_INT4_MATMUL_H_

#include <type_traits>

#include "kernels/gpu/int4.h"

namespace muster::kernels::gpu {

// W4A16 or W4A8, by `Args`. Each weight serves one warp, so it goes straight to registers, in the
// layout that it is stored in. The matrix unit multiplies code - zero point, which is exact, and
// the scale is applied to each kStep columns' sums, so kStep divides the group size. Weights are
// the first operand, which gives a lane the sums of just the rows whose scales it has.
//
// With kSplit, for M up to 16, a block has one tile and its warps split K. They add their sums in a
// fixed order, so every run gives the same bits. Otherwise each warp has 2 x 2 tiles of its own.
template <typename P, typename Args, int kStep, bool kSplit>
struct Int4Matmul {
  static constexpr int kThreads = kTile * kTile;
  static constexpr int kWarps = kThreads / P::kLanes;
  static constexpr int kTiles = kSplit ? 1 : 2;
  static constexpr int kHeight = kTiles * kTile;
  static constexpr int kWidth = kSplit ? kTile : kWarps * kTiles * kTile;
  static constexpr int kWords = kStep / 32;  // Of weights, for one lane in one step.
  static constexpr bool kBytes = std::is_same_v<Args, W4a8MatmulArgs>;

  struct Shared {
    float sums[kSplit ? kWarps : 1][kTile][kTile + 1];
  };
  template <typename Sum>
  using Sums = Sum[kTiles][kTiles][P::kRows][4];  // By tile of activations, and then of weights.
  using Partial = std::conditional_t<kBytes, int32_t, float>;

  struct Weights {
    Words<kWords> packed[P::kRows];
    int zero_points[P::kRows];
    float scales[P::kRows];
  };

  int64_t Blocks() const {
    return CeilDiv(args.out.rows, kHeight) * CeilDiv(args.out.cols, kWidth);
  }

  // A row past the end stands in for the last, and its sums are dropped.
  MUSTER_DEVICE static int OwnRow(int top, int r, int64_t rows) {
    return std::min(top + P::Row(P::Thread() % P::kLanes, r), static_cast<int>(rows - 1));
  }

  MUSTER_DEVICE Weights LoadWeights(int top, int col) const {
    Weights weights;
    MUSTER_UNROLL
    for (int r = 0; r < P::kRows; ++r) {
      const int row = OwnRow(top, r, args.out.cols);
      weights.packed[r] = P::template Load<kWords>(&args.b.packed(row, col / 2));
      weights.zero_points[r] = args.b.ZeroPoint(row, col >> group_shift);
      weights.scales[r] = ToFloat(args.b.scales(row, col >> group_shift));
    }
    return weights;
  }

  // Eight columns of each lane's rows: word `word` of the weights, and `col` of the activations.
  MUSTER_DEVICE void Multiply(const Weights& weights, int word, int top, int col,
                              Partial (&sums)[P::kRows][4]) const {
    Words<2> first[2][P::kRows];
    Words<2> second[2][P::kRows];
    MUSTER_UNROLL
    for (int r = 0; r < P::kRows; ++r) {
      const Words<2> codes = SpreadNibbles<P>(weights.packed[r][word]);
      const auto* at = &args.a(OwnRow(top, r, args.out.rows), col);
      MUSTER_UNROLL
      for (int i = 0; i < 2; ++i) {
        if constexpr (kBytes) {
          // The top bit of each byte keeps a borrow from reaching the next.
          first[0][r][i] =
              ((codes[i] | 0x80808080) - weights.zero_points[r] * 0x01010101) ^ 0x80808080;
        } else {
          first[i][r] = P::StepsAsBf16(codes[i], weights.zero_points[r]);
        }
      }
      if constexpr (kBytes) {
        second[0][r] = P::template Load<2>(at);
      } else {
        const Words<4> values = P::template Load<4>(at);
        second[0][r] = {{values[0], values[1]}};
        second[1][r] = {{values[2], values[3]}};
      }
    }
    if constexpr (kBytes) {
      P::MmaInt8(first[0], second[0], sums);
    } else {
      P::MmaBf16(first[0], second[0], sums);
      P::MmaBf16(first[1], second[1], sums);
    }
  }

  // `col` starts this lane's quarter of the step.
  MUSTER_DEVICE void AddStep(const Weights (&weights)[kTiles], int top, int col,
                             Sums<float>& totals) const {
    MUSTER_UNROLL
    for (int at = 0; at < kTiles * kTiles; ++at) {
      const int i = at / kTiles;
      const int j = at % kTiles;
      Partial sums[P::kRows][4] = {};
      MUSTER_UNROLL
      for (int word = 0; word < kWords; ++word) {
        Multiply(weights[j], word, top + i * kTile, col + 8 * word, sums);
      }
      MUSTER_UNROLL
      for (int s = 0; s < 4 * P::kRows; ++s) {
        const int r = s / 4;
        float& total = totals[i][j][r][s % 4];
        total = P::Fma(static_cast<float>(sums[r][s % 4]), weights[j].scales[r], total);
      }
    }
  }

  MUSTER_DEVICE void Store(int row, int col, float sum) const {
    if (row >= args.out.rows || col >= args.out.cols) return;
    if constexpr (kBytes) sum *= ScaleOfRow(args.a_scales, row);
    args.out.Set(row, col, sum);
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    const int warp = P::Thread() / P::kLanes;
    const int lane = P::Thread() % P::kLanes;
    const auto down = static_cast<uint32_t>(CeilDiv(args.out.rows, kHeight));
    const auto top = static_cast<int>(P::Block() % down * kHeight);
    const int left =
        static_cast<int>(P::Block() / down * kWidth) + (kSplit ? 0 : warp * kTiles * kTile);
    if (left >= args.out.cols) return;

    constexpr int kStride = kSplit ? kWarps * kStep : kStep;
    const auto k = static_cast<int>(args.a.cols);
    int col = (kSplit ? warp * kStep : 0) + P::Quarter(lane) * kStep / 4;
    Sums<float> totals = {};
    Weights next[kTiles] = {};
    MUSTER_UNROLL
    for (int j = 0; j < kTiles; ++j) {
      if (col < k) next[j] = LoadWeights(left + j * kTile, col);
    }
    for (; col < k; col += kStride) {
      Weights weights[kTiles];
      MUSTER_UNROLL
      for (int j = 0; j < kTiles; ++j) {
        weights[j] = next[j];
        if (col + kStride < k) next[j] = LoadWeights(left + j * kTile, col + kStride);
      }
      AddStep(weights, top, col, totals);
    }

    MUSTER_UNROLL
    for (int at = 0; at < kTiles * kTiles * P::kRows * 4; ++at) {
      const int s = at % (4 * P::kRows);
      const int tile = at / (4 * P::kRows);
      const int row = tile / kTiles * kTile + P::Column(lane, s % 4);
      const int own = tile % kTiles * kTile + P::Row(lane, s / 4);
      const float total = totals[tile / kTiles][tile % kTiles][s / 4][s % 4];
      if constexpr (kSplit) {
        shared.sums[warp][row][own] = total;
      } else {
        Store(top + row, left + own, total);
      }
    }
    if constexpr (kSplit) {
      P::SyncBlock();
      float sum = 0;
      for (const auto& part : shared.sums) sum += part[P::Thread() / kTile][P::Thread() % kTile];
      Store(top + P::Thread() / kTile, left + P::Thread() % kTile, sum);
    }
  }

  Args args;
  int group_shift;
};

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_INT4_MATMUL_H_
