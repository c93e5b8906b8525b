// sm_90a's own instructions. emulated/hopper.h mirrors them.

#ifndef MUSTER_KERNELS_CUDA_HOPPER_H_
#define MUSTER_KERNELS_CUDA_HOPPER_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include "kernels/formats/fp8.h"
#include "kernels/gpu/runtime.h"
#include "kernels/matrix.h"

namespace muster::kernels::cuda {

#define MUSTER_SUMS_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define MUSTER_SUMS_16(i) \
  MUSTER_SUMS_4(i), MUSTER_SUMS_4((i) + 4), MUSTER_SUMS_4((i) + 8), MUSTER_SUMS_4((i) + 12)
#define MUSTER_SUMS MUSTER_SUMS_16(0), MUSTER_SUMS_16(16), MUSTER_SUMS_16(32), MUSTER_SUMS_16(48)
#define MUSTER_WGMMA(types)                                                               \
  asm volatile(                                                                           \
      "{ .reg .pred add; setp.ne.b32 add, %66, 0;"                                        \
      "wgmma.mma_async.sync.aligned.m64n128k32.f32." types                                \
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"           \
      " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"  \
      " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"  \
      " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}," \
      " %64, %65, add, 1, 1; }"                                                           \
      : MUSTER_SUMS                                                                       \
      : "l"(a), "l"(b), "r"(static_cast<int>(add)))

struct Hopper {
  using Barrier = uint64_t;
  using TensorMap = CUtensorMap;

  // For tiles of that size, with the 128-byte swizzle.
  static Status MapTiles(Matrix<const uint8_t> matrix, int rows, int cols, TensorMap& map) {
    // Through the runtime, so that the program starts where there is no driver.
    static const auto encode = [] {
      void* function = nullptr;
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                       cudaEnableDefault);
      return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
    }();
    if (encode == nullptr)
      return {Status::Code::kDevice, "the driver has no cuTensorMapEncodeTiled"};
    const cuuint64_t size[] = {static_cast<cuuint64_t>(matrix.cols),
                               static_cast<cuuint64_t>(matrix.rows)};
    // Only a single row's can be unaligned, and it is never used.
    const cuuint64_t stride[] = {static_cast<cuuint64_t>(RoundUp(matrix.stride, 16))};
    const cuuint32_t box[] = {static_cast<cuuint32_t>(cols), static_cast<cuuint32_t>(rows)};
    const cuuint32_t steps[] = {1, 1};
    const CUresult result =
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, const_cast<uint8_t*>(matrix.data), size,
               stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result == CUDA_SUCCESS) return {};
    return {Status::Code::kDevice, Concat("cuTensorMapEncodeTiled failed with error ", result)};
  }

  MUSTER_DEVICE static uint32_t SharedAddress(const void* at) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(at));
  }

  MUSTER_DEVICE static void Initialize(Barrier& barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                 :
                 : "r"(SharedAddress(&barrier)), "r"(arrivals)
                 : "memory");
  }

  // The copy engine sees ordinary writes only after this.
  MUSTER_DEVICE static void PublishShared() {
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  }

  MUSTER_DEVICE static void Arrive(Barrier& barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
                 :
                 : "r"(SharedAddress(&barrier))
                 : "memory");
  }

  MUSTER_DEVICE static void ArriveExpecting(Barrier& barrier, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(SharedAddress(&barrier)), "r"(bytes)
                 : "memory");
  }

  // Until the phase of that parity is complete.
  MUSTER_DEVICE static void Await(Barrier& barrier, uint32_t parity) {
    asm volatile(
        "{ .reg .pred done;"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "@!done bra again; }"
        :
        : "r"(SharedAddress(&barrier)), "r"(parity)
        : "memory");
  }

  MUSTER_DEVICE static void CopyTile(void* to, const TensorMap& map, int row, int col,
                                     Barrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(SharedAddress(to)), "l"(&map), "r"(col), "r"(row), "r"(SharedAddress(&barrier))
        : "memory");
  }

  // What lies outside the matrix is left out.
  MUSTER_DEVICE static void StoreTile(const TensorMap& map, int row, int col, const void* from) {
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
        "cp.async.bulk.commit_group;"
        :
        : "l"(&map), "r"(col), "r"(row), "r"(SharedAddress(from))
        : "memory");
  }

  // Until all but this thread's last kPending tiles have been read.
  template <int kPending>
  MUSTER_DEVICE static void AwaitStores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(kPending) : "memory");
  }

  MUSTER_DEVICE static void SyncWarp() { __syncwarp(); }

  // Naming the sums keeps the compiler from moving their uses across these two.
  MUSTER_DEVICE static void Fence(float (&d)[64]) {
    asm volatile("wgmma.fence.sync.aligned;" : MUSTER_SUMS : : "memory");
  }
  MUSTER_DEVICE static void CommitAndAwait(float (&d)[64]) {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : MUSTER_SUMS
                 :
                 : "memory");
  }

  template <Fp8Format kA, Fp8Format kB>
  MUSTER_DEVICE static void Wgmma(uint64_t a, uint64_t b, bool add, float (&d)[64]) {
    constexpr bool kNarrowA = kA == Fp8Format::kE4m3fn;
    constexpr bool kNarrowB = kB == Fp8Format::kE4m3fn;
    if constexpr (kNarrowA && kNarrowB) MUSTER_WGMMA("e4m3.e4m3");
    if constexpr (kNarrowA && !kNarrowB) MUSTER_WGMMA("e4m3.e5m2");
    if constexpr (!kNarrowA && kNarrowB) MUSTER_WGMMA("e5m2.e4m3");
    if constexpr (!kNarrowA && !kNarrowB) MUSTER_WGMMA("e5m2.e5m2");
  }

  template <int kCount>
  MUSTER_DEVICE static void GiveUpRegisters() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(kCount));
  }
  template <int kCount>
  MUSTER_DEVICE static void TakeRegisters() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(kCount));
  }
};

#undef MUSTER_WGMMA
#undef MUSTER_SUMS
#undef MUSTER_SUMS_16
#undef MUSTER_SUMS_4

}  // namespace muster::kernels::cuda

#endif  // MUSTER_KERNELS_CUDA_HOPPER_H_
