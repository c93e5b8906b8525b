#ifndef MUSTER_KERNELS_CUDA_WGMMA_OUTPUT_H_
#define MUSTER_KERNELS_CUDA_WGMMA_OUTPUT_H_

#include "kernels/gpu/fp8_epilogue.h"
#include "kernels/status.h"

namespace muster::kernels::cuda {

// Finishes and stores one warp's part of a tile: 16 rows of each of two instructions, laid out as
// for mma.sync. An aligned 16-bit output leaves through shared memory by TMA, a box at a time, so
// that the warp can go on to its next tile meanwhile.
template <typename P, typename H>
class WgmmaOutput {
 public:
  static constexpr int kInstructionRows = 64;
  static constexpr int kWidth = 128;
  static constexpr int kSums = 64;
  static constexpr int kBoxRows = 16;
  static constexpr int kBoxBytes = 128;
  static constexpr int kBoxes = 2;
  using Totals = float[2][kSums];

  struct Staging {
    alignas(1024) uint8_t boxes[kBoxes][kBoxRows][kBoxBytes];
  };

  explicit WgmmaOutput(const Fp8MatmulArgs& args) : epilogue_(args) {}

  Status Map(const FloatsOut& out) {
    staged_ = out.type != FloatType::kF32 && reinterpret_cast<uintptr_t>(out.data) % 16 == 0 &&
              out.stride % 8 == 0 && out.cols % 8 == 0;
    if (!staged_) return {};
    const auto* bytes = reinterpret_cast<const uint8_t*>(out.data);
    return H::MapTiles({bytes, out.rows, 2 * out.cols, 2 * out.stride}, kBoxRows, kBoxBytes, map_);
  }

  MUSTER_DEVICE void Store(Staging& staging, int top, int left, Totals& totals) const {
    Finish(staging, top, left, totals);
    if (staged_) return StoreInBoxes(staging, top, left, totals);
    MUSTER_UNROLL
    for (int at = 0; at < 2 * kSums; at += 2) {
      const int i = at % kSums;
      epilogue_.Store(RowOf(top, at / kSums, i / 2 % 2), left + i / 4 * 8 + P::Column(Lane(), 0),
                      totals[at / kSums][i], totals[at / kSums][i + 1]);
    }
  }

  // Until TMA still has to read at most so many boxes. A block may not end before it has read all.
  template <int kPending = 0>
  MUSTER_DEVICE static void AwaitBoxes() {
    if (Lane() == 0) H::template AwaitStores<kPending>();
    H::SyncWarp();
  }

 private:
  using Pair = typename gpu::Fp8Epilogue<P>::Pair;

  MUSTER_DEVICE static int Lane() { return P::Thread() % P::kLanes; }
  MUSTER_DEVICE static int RowOf(int top, int half, int r) {
    return top + half * kInstructionRows + P::Row(Lane(), r);
  }

  // The lanes fetch the columns' scales and bias once between them, and share them through a box.
  MUSTER_DEVICE void Finish(Staging& staging, int top, int left, Totals& totals) const {
    float scales[4];
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) scales[i] = epilogue_.RowScale(RowOf(top, i / 2, i % 2));
    const Pair own[] = {epilogue_.PairAt(left + 2 * Lane()),
                        epilogue_.PairAt(left + 2 * (P::kLanes + Lane()))};
    auto* pairs = reinterpret_cast<Pair*>(staging.boxes);
    AwaitBoxes();
    pairs[Lane()] = own[0];
    pairs[P::kLanes + Lane()] = own[1];
    H::SyncWarp();
    MUSTER_UNROLL
    for (int j = 0; j < kWidth / 8; ++j) {
      const Pair pair = pairs[4 * j + P::Quarter(Lane())];
      MUSTER_UNROLL
      for (int i = 0; i < 4; ++i) {
        float* two = &totals[i / 2][4 * j + i % 2 * 2];
        epilogue_.Finish(scales[i], pair, two[0], two[1]);
      }
    }
  }

  MUSTER_DEVICE void StoreInBoxes(Staging& staging, int top, int left, const Totals& totals) const {
    MUSTER_UNROLL
    for (int number = 0; number < 4; ++number) {
      auto& box = staging.boxes[number % kBoxes];
      AwaitBoxes<kBoxes - 1>();
      MUSTER_UNROLL
      for (int i = 0; i < kSums / 2; i += 2) {
        const float* two = &totals[number / 2][number % 2 * kSums / 2 + i];
        const int row = P::Row(Lane(), i / 2 % 2);
        // The 128-byte swizzle, which also spreads a warp's words over all banks.
        P::Store(&box[row][(i / 4 ^ row % 8) * 16 + P::Quarter(Lane()) * 4],
                 gpu::Words<1>{{epilogue_.Pack(two[0], two[1])}});
      }
      H::PublishShared();
      H::SyncWarp();
      if (Lane() == 0) {
        H::StoreTile(map_, top + number / 2 * kInstructionRows, 2 * left + number % 2 * kBoxBytes,
                     box);
      }
    }
  }

  typename H::TensorMap map_ = {};
  gpu::Fp8Epilogue<P> epilogue_;
  bool staged_ = false;
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_WGMMA_OUTPUT_H_
