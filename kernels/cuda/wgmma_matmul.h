#ifndef MUSTER_KERNELS_CUDA_WGMMA_MATMUL_H_
#define MUSTER_KERNELS_CUDA_WGMMA_MATMUL_H_

#include <algorithm>

#include "kernels/cuda/wgmma_output.h"
#include "kernels/gpu/backend.h"

namespace muster::kernels::cuda {

// One row of the 128-byte swizzle, and the products between two promotions.
inline constexpr int kWgmmaDepth = 128;

// The fp8 matmul for sm_90a, over its instructions `H`. Blocks stay resident and take tile after
// tile. One thread keeps a ring of stages filled by TMA, and two warpgroups multiply them.
//
// The tensor cores keep only 13 fraction bits while they add fp8 products, so each stage's sums
// start from zero and are then added to f32 totals. While one warpgroup does that, the other has
// the tensor cores.
template <typename P, typename H, Fp8Format kA, Fp8Format kB>
struct WgmmaMatmul {
  static constexpr int kGroup = 128;  // Threads in a warpgroup.
  static constexpr int kThreads = 3 * kGroup;
  // A warpgroup has two instructions' rows. Their totals and one's sums are 192 registers.
  using Output = WgmmaOutput<P, H>;
  static constexpr int kInstructionRows = Output::kInstructionRows;
  static constexpr int kHeight = 4 * kInstructionRows;
  static constexpr int kWidth = Output::kWidth;
  static constexpr int kSums = Output::kSums;
  static constexpr int kStages = 4;  // With the staging, 224 of the 227 KiB.

  struct Shared {
    alignas(1024) uint8_t a[kStages][kHeight][kWgmmaDepth];
    alignas(1024) uint8_t b[kStages][kWidth][kWgmmaDepth];
    typename Output::Staging staging[2 * kGroup / P::kLanes];
    typename H::Barrier filled[kStages];
    typename H::Barrier emptied[kStages];
  };

  // Where a thread is in the ring. A barrier's phase flips each time round.
  struct Turn {
    MUSTER_DEVICE void Advance() {
      if (++stage < kStages) return;
      stage = 0;
      parity ^= 1;
    }

    int stage = 0;
    uint32_t parity = 0;
  };

  MUSTER_DEVICE int Top(int tile) const { return tile % tiles_down * kHeight; }
  MUSTER_DEVICE int Left(int tile) const { return tile / tiles_down * kWidth; }

  MUSTER_DEVICE void Produce(Shared& shared) const {
    Turn turn;
    for (auto tile = static_cast<int>(P::Block()); tile < tiles; tile += blocks) {
      for (int first = 0; first < k; first += kWgmmaDepth, turn.Advance()) {
        // On a new barrier, the phase before the first counts as complete.
        H::Await(shared.emptied[turn.stage], turn.parity ^ 1);
        typename H::Barrier& filled = shared.filled[turn.stage];
        // What lies outside a matrix arrives as zeros, and counts.
        H::ArriveExpecting(filled, sizeof(shared.a[0]) + sizeof(shared.b[0]));
        H::CopyTile(shared.a[turn.stage], a, Top(tile), first, filled);
        H::CopyTile(shared.b[turn.stage], b, Left(tile), first, filled);
      }
    }
  }

  // In 16 bytes: the start; 8 rows to the next 8, in bits 32 and up; and the 128-byte swizzle.
  MUSTER_DEVICE static uint64_t Describe(const void* start) {
    return H::SharedAddress(start) >> 4 | uint64_t{1} << 16 | uint64_t{8 * kWgmmaDepth >> 4} << 32 |
           uint64_t{1} << 62;
  }

  MUSTER_DEVICE static void MultiplyStage(const void* of_a, const void* of_b,
                                          float (&sums)[kSums]) {
    H::Fence(sums);
    MUSTER_UNROLL
    for (int first = 0; first < kWgmmaDepth; first += 32) {
      H::template Wgmma<kA, kB>(Describe(of_a) + first / 16, Describe(of_b) + first / 16,
                                /*add=*/first > 0, sums);
    }
    H::CommitAndAwait(sums);
  }

  MUSTER_DEVICE void Consume(Shared& shared) const {
    const int own_top = (P::Thread() / kGroup - 1) * 2 * kInstructionRows;
    Turn turn;
    const int warp = (P::Thread() - kGroup) / P::kLanes;
    for (auto tile = static_cast<int>(P::Block()); tile < tiles; tile += blocks) {
      float sums[kSums] = {};
      float totals[2][kSums] = {};
      for (int first = 0; first < k; first += kWgmmaDepth, turn.Advance()) {
        H::Await(shared.filled[turn.stage], turn.parity);
        MUSTER_UNROLL
        for (int half = 0; half < 2; ++half) {
          MultiplyStage(shared.a[turn.stage][own_top + half * kInstructionRows],
                        shared.b[turn.stage], sums);
          if (half == 1 && P::Thread() % P::kLanes == 0) H::Arrive(shared.emptied[turn.stage]);
          MUSTER_UNROLL
          for (int i = 0; i < kSums; ++i) totals[half][i] += sums[i];
        }
      }
      // Warp w of a group has rows 16w to 16w + 15 of each instruction.
      output.Store(shared.staging[warp], Top(tile) + own_top + warp % 4 * 16, Left(tile), totals);
    }
    Output::AwaitBoxes();
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    if (P::Thread() == 0) {
      for (int stage = 0; stage < kStages; ++stage) {
        H::Initialize(shared.filled[stage], 1);
        H::Initialize(shared.emptied[stage], 2 * kGroup / P::kLanes);
      }
      H::PublishShared();
    }
    P::SyncBlock();
    if (P::Thread() < kGroup) {
      H::template GiveUpRegisters<40>();
      if (P::Thread() == 0) Produce(shared);
    } else {
      H::template TakeRegisters<232>();
      Consume(shared);
    }
  }

  typename H::TensorMap a;
  typename H::TensorMap b;
  Output output;
  int k;
  int tiles_down;
  int tiles;
  int blocks;
};

// `Queue` also has multiprocessors().
template <typename P, typename H, typename Queue>
class WgmmaBackend : public gpu::Fp8MatmulBackend<P, Queue> {
 public:
  using gpu::Fp8MatmulBackend<P, Queue>::Fp8MatmulBackend;

  Accumulation accumulation(Operation /*operation*/) const override {
    return kHopperFp8Accumulation;
  }

 protected:
  using Backend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    if (args.out.empty()) return {};
    return gpu::WithFormats<P>(args, [&]<Fp8Format kA, Fp8Format kB>() {
      using Kernel = WgmmaMatmul<P, H, kA, kB>;
      const auto k = static_cast<int>(args.a.codes.cols);
      const auto down = static_cast<int>(CeilDiv(args.out.rows, Kernel::kHeight));
      const auto tiles = static_cast<int>(down * CeilDiv(args.out.cols, Kernel::kWidth));
      const int blocks = std::min(tiles, this->queue_.multiprocessors());
      Kernel kernel = {{}, {}, WgmmaOutput<P, H>(args), k, down, tiles, blocks};
      Status status = kernel.output.Map(args.out);
      if (k > 0) {
        status.Update(H::MapTiles(args.a.codes, Kernel::kHeight, kWgmmaDepth, kernel.a));
        status.Update(H::MapTiles(args.b.codes, Kernel::kWidth, kWgmmaDepth, kernel.b));
      }
      return status.ok() ? this->queue_.Launch(kernel, blocks) : status;
    });
  }
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_WGMMA_MATMUL_H_
