#ifndef MUSTER_KERNELS_CUDA_TCGEN05_MATMUL_H_
#define MUSTER_KERNELS_CUDA_TCGEN05_MATMUL_H_

#include <bit>

#include "kernels/gpu/backend.h"

namespace muster::kernels::cuda {

// The fp8 matmul for sm_100a, over its instructions `B`. A block computes a square of the output in
// tensor memory. One thread keeps a ring of stages filled by TMA, another has them multiplied, and
// four warps store the sums. These keep 25 fraction bits, so they need no promotion.
template <typename P, typename B>
struct Tcgen05Matmul {
  static constexpr int kSide = 128;  // Also the threads that store, a row each.
  static constexpr int kThreads = kSide + 2 * P::kLanes;
  static constexpr int kDepth = 128;  // One row of the 128-byte swizzle.
  // Two blocks then fit a multiprocessor, and one multiplies while the other stores.
  static constexpr int kStages = 3;

  struct Shared {
    alignas(1024) uint8_t a[kStages][kSide][kDepth];
    alignas(1024) uint8_t b[kStages][kSide][kDepth];
    typename B::Barrier filled[kStages];
    typename B::Barrier emptied[kStages];
    typename B::Barrier done;
    uint32_t sums;  // Their address in tensor memory.
  };

  // Sums in f32, then the formats, N / 8 and M / 16. The other bits say that both operands are
  // dense, and stored along K.
  static constexpr uint32_t Instruction(Fp8Format of_a, Fp8Format of_b) {
    return 1 << 4 | (of_a == P::kE5m2 ? 1 << 7 : 0) | (of_b == P::kE5m2 ? 1 << 10 : 0) |
           kSide / 8 << 17 | kSide / 16 << 24;
  }

  // In 16 bytes, the start, and 8 rows to the next 8; then version 1, and the 128-byte swizzle.
  MUSTER_DEVICE static uint64_t Describe(const void* start) {
    return (B::SharedAddress(start) >> 4 & 0x3fff) | uint64_t{8 * kDepth >> 4} << 32 |
           uint64_t{1} << 46 | uint64_t{2} << 61;
  }

  MUSTER_DEVICE void Produce(Shared& shared, int top, int left) const {
    for (int step = 0; step < steps; ++step) {
      const int stage = step % kStages;
      // On a new barrier, the phase before the first counts as complete.
      B::Await(shared.emptied[stage], step / kStages % 2 ^ 1);
      B::ArriveExpecting(shared.filled[stage], sizeof(shared.a[0]) + sizeof(shared.b[0]));
      B::CopyTile(shared.a[stage], a, top, step * kDepth, shared.filled[stage]);
      B::CopyTile(shared.b[stage], b, left, step * kDepth, shared.filled[stage]);
    }
  }

  MUSTER_DEVICE void Consume(Shared& shared) const {
    for (int step = 0; step < steps; ++step) {
      const int stage = step % kStages;
      B::Await(shared.filled[stage], step / kStages % 2);
      B::FenceAfterSync();
      MUSTER_UNROLL
      for (int first = 0; first < kDepth; first += 32) {
        B::Multiply(shared.sums, Describe(shared.a[stage]) + first / 16,
                    Describe(shared.b[stage]) + first / 16, instruction,
                    /*add=*/step > 0 || first > 0);
      }
      B::ArriveWhenMultiplied(shared.emptied[stage]);
    }
    if (steps > 0) B::ArriveWhenMultiplied(shared.done);
  }

  MUSTER_DEVICE void Store(Shared& shared, int top, int left) const {
    const int row = top + P::Thread();
    const float row_scale = epilogue.RowScale(row);
    const uint32_t warp_sums = shared.sums + (P::Thread() / P::kLanes * P::kLanes << 16);
    if (steps > 0) B::Await(shared.done, 0);
    B::FenceAfterSync();
    for (int col = 0; col < kSide; col += 8) {
      B::SyncWarp();
      const gpu::Words<8> sums = steps > 0 ? B::LoadColumns(warp_sums + col) : gpu::Words<8>{};
      MUSTER_UNROLL
      for (int i = 0; i < 8; i += 2) {
        auto first = std::bit_cast<float>(sums[i]);
        auto second = std::bit_cast<float>(sums[i + 1]);
        epilogue.Finish(row_scale, epilogue.PairAt(left + col + i), first, second);
        epilogue.Store(row, left + col + i, first, second);
      }
    }
  }

  MUSTER_DEVICE static void SyncBlock() {
    B::SyncWarp();
    B::FenceBeforeSync();
    P::SyncBlock();
    B::FenceAfterSync();
  }

  MUSTER_DEVICE void Run(Shared& shared) const {
    const auto top = static_cast<int>(P::Block() % tiles_down * kSide);
    const auto left = static_cast<int>(P::Block() / tiles_down * kSide);
    if (P::Thread() < P::kLanes) B::TakeColumns(shared.sums, kSide);
    if (P::Thread() == kSide) {
      for (int stage = 0; stage < kStages; ++stage) {
        B::Initialize(shared.filled[stage], 1);
        B::Initialize(shared.emptied[stage], 1);
      }
      B::Initialize(shared.done, 1);
      B::PublishShared();
    }
    SyncBlock();
    if (P::Thread() < kSide) Store(shared, top, left);
    if (P::Thread() == kSide) Produce(shared, top, left);
    if (P::Thread() == kSide + P::kLanes) Consume(shared);
    SyncBlock();
    if (P::Thread() < P::kLanes) B::GiveUpColumns(shared.sums, kSide);
  }

  typename B::TensorMap a;
  typename B::TensorMap b;
  gpu::Fp8Epilogue<P> epilogue;
  uint32_t instruction;
  int steps;
  uint32_t tiles_down;
};

template <typename P, typename B, typename Queue>
class Tcgen05Backend : public gpu::Fp8MatmulBackend<P, Queue> {
 public:
  using gpu::Fp8MatmulBackend<P, Queue>::Fp8MatmulBackend;

  Accumulation accumulation(Operation /*operation*/) const override { return P::Accumulates(); }

 protected:
  using Backend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    if (args.out.empty()) return {};
    using Kernel = Tcgen05Matmul<P, B>;
    const int64_t down = CeilDiv(args.out.rows, Kernel::kSide);
    Kernel kernel = {{},
                     {},
                     gpu::Fp8Epilogue<P>(args),
                     Kernel::Instruction(args.a.format, args.b.format),
                     static_cast<int>(CeilDiv(args.a.codes.cols, Kernel::kDepth)),
                     static_cast<uint32_t>(down)};
    Status status;
    if (kernel.steps > 0) {
      status.Update(B::MapTiles(args.a.codes, Kernel::kSide, Kernel::kDepth, kernel.a));
      status.Update(B::MapTiles(args.b.codes, Kernel::kSide, Kernel::kDepth, kernel.b));
    }
    if (!status.ok()) return status;
    return this->queue_.Launch(kernel, down * CeilDiv(args.out.cols, Kernel::kSide));
  }
};

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_TCGEN05_MATMUL_H_
