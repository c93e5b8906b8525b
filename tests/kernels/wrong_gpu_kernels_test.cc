// The GPU kernels' own source over instructions with one deliberate fault, which emulation must
// show.

#include "kernels/cuda/platform.h"
#include "kernels/cuda/qmma_matmul.h"
#include "kernels/cuda/tcgen05_matmul.h"
#include "kernels/cuda/wgmma_matmul.h"
#include "kernels/emulated/blackwell.h"
#include "kernels/emulated/cdna.h"
#include "kernels/emulated/ptx.h"
#include "kernels/hip/platform.h"
#include "tests/kernels/first_failure.h"

namespace muster::kernels::emulated {
namespace {

using testing::HasSubstr;
using testing::Ne;

enum class Flaw {
  kNone,
  kNoBarrier,
  kBarrierInOneWarp,
  kFragmentsInRowOrder,
  kMisalignedLoad,
  kPairSwapped,
  kOperandsSwapped,
  kHalfAWave,
  kNoWaitForTile,
  kNoWaitForRoom,
  kBytesMiscounted,
  kWrongRowStride,
  kFormatsSwapped,
  kNoWaitForSums,
  kStageFreedAtIssue,
  kFirstWarpsRows,
  kHoppersDescriptor,
  kDefaultStream,
  kWaitsForStream,
  kAllocates,
  kLoadsAhead,
};
Flaw flaw = Flaw::kNone;

struct FlawedPtx : Ptx {
  static void SyncBlock() {
    if (flaw == Flaw::kNoBarrier || (flaw == Flaw::kBarrierInOneWarp && Thread() >= 32)) return;
    Ptx::SyncBlock();
  }
  static void MmaF16(Words<4> a, Words<2> b, float (&d)[4]) {
    if (flaw == Flaw::kFragmentsInRowOrder) std::swap(a[1], a[2]);
    Ptx::MmaF16(a, b, d);
  }
  template <int kCount>
  static Words<kCount> Load(const void* from) {
    if (flaw == Flaw::kLoadsAhead) {
      static_cast<void>(*(static_cast<const volatile char*>(from) + sizeof(Words<kCount>)));
    }
    return Ptx::Load<kCount>(static_cast<const char*>(from) +
                             (flaw == Flaw::kMisalignedLoad ? 2 : 0));
  }
  template <Fp8Format kA, Fp8Format kB>
  static void MmaFp8(Words<4> a, Words<2> b, float (&d)[4]) {
    if (flaw == Flaw::kFormatsSwapped) return Ptx::MmaFp8<kB, kA>(a, b, d);
    Ptx::MmaFp8<kA, kB>(a, b, d);
  }
  static uint32_t ToE4m3x2(float low, float high) {
    if (flaw == Flaw::kPairSwapped) std::swap(low, high);
    return Ptx::ToE4m3x2(low, high);
  }
};

struct FlawedCdna : Cdna {
  static void MfmaBf16(Words<2> a, Words<2> b, float (&d)[4]) {
    if (flaw == Flaw::kOperandsSwapped) std::swap(a, b);
    Cdna::MfmaBf16(a, b, d);
  }
  static int32_t ShuffleXor(int32_t value, int mask) {
    return Cdna::ShuffleXor(value, flaw == Flaw::kHalfAWave ? mask % 32 : mask);
  }
};

struct FlawedHopper : Hopper {
  static void Await(Barrier& barrier, uint32_t parity) {
    const Flaw own = ThreadIndex() == 0 ? Flaw::kNoWaitForRoom : Flaw::kNoWaitForTile;
    if (flaw != own) Hopper::Await(barrier, parity);
  }
  static void ArriveExpecting(Barrier& barrier, uint32_t bytes) {
    Hopper::ArriveExpecting(barrier, flaw == Flaw::kBytesMiscounted ? bytes / 2 : bytes);
  }
  template <Fp8Format kA, Fp8Format kB>
  static void Wgmma(uint64_t a, uint64_t b, bool add, float (&d)[64]) {
    Hopper::Wgmma<kA, kB>(a, flaw == Flaw::kWrongRowStride ? b - (uint64_t{32} << 32) : b, add, d);
  }
};

struct FlawedBlackwell : Blackwell {
  static void Await(Barrier& barrier, uint32_t parity) {
    if (flaw != Flaw::kNoWaitForSums || ThreadIndex() >= 128) Blackwell::Await(barrier, parity);
  }
  static void ArriveWhenMultiplied(Barrier& barrier) {
    flaw == Flaw::kStageFreedAtIssue ? Arrive(barrier) : Blackwell::ArriveWhenMultiplied(barrier);
  }
  static void Multiply(uint32_t sums, uint64_t a, uint64_t b, uint32_t instruction, bool add) {
    if (flaw == Flaw::kHoppersDescriptor) a &= ~(uint64_t{1} << 46);
    Blackwell::Multiply(sums, a, b, instruction, add);
  }
  static Words<8> LoadColumns(uint32_t address) {
    return Blackwell::LoadColumns(flaw == Flaw::kFirstWarpsRows ? address & 0xffff : address);
  }
};

// It ignores the errors of its own mistakes, as careless code does.
struct FlawedQueue : Queue {
  using Queue::Queue;

  template <typename Kernel>
  Status Launch(const Kernel& kernel, int64_t blocks) const {
    if (flaw == Flaw::kDefaultStream) return Queue(kSm90).Launch(kernel, blocks);
    std::shared_ptr<std::byte> workspace;
    if (flaw == Flaw::kAllocates) static_cast<void>(Allocate(256, workspace));
    Status status = Queue::Launch(kernel, blocks);
    if (flaw == Flaw::kWaitsForStream) static_cast<void>(Synchronize());
    return status;
  }
};

// The way that is right on sm_120.
struct UnpromotedQmma : cuda::Platform<Ptx> {
  template <Fp8Format kFirst, Fp8Format kSecond>
  static void MmaFp8(const Words<2> (&first)[2], const Words<2> (&second)[2], float (&sums)[2][4]) {
    Tile<Ptx::MmaFp8<kFirst, kSecond>>(first, second, sums);
  }
};

class UnpromotedBackend : public cuda::QmmaBackend<Ptx, Queue> {
  using QmmaBackend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    return gpu::LaunchFp8Matmul<UnpromotedQmma>(queue_, args);
  }

 public:
  using QmmaBackend::QmmaBackend;
};

const gpu::GpuBackend<cuda::Platform<FlawedPtx>, FlawedQueue> on_cuda("cuda", FlawedQueue(kSm90));
const cuda::QmmaBackend<FlawedPtx, Queue> on_qmma("qmma", Queue(kSm89), 89);
const cuda::Tcgen05Backend<cuda::Platform<Ptx>, FlawedBlackwell, Queue> on_tcgen05("tcgen05",
                                                                                   Queue(kSm100));
const gpu::GpuBackend<hip::Platform<FlawedCdna>, Queue> on_hip("hip", Queue(kGfx942));
const cuda::WgmmaBackend<cuda::Platform<Ptx>, FlawedHopper, Queue> on_wgmma("wgmma", Queue(kSm90));

// Also shows that the same cases pass without the flaw, and after it.
std::string FailureWith(Flaw planted, const Backend& backend, const std::string& part) {
  flaw = planted;
  std::string message = validate::FirstFailure(part, backend);
  flaw = Flaw::kNone;
  EXPECT_EQ(validate::FirstFailure(part, backend), "");
  return message;
}

constexpr const char* kFp8Matmul = "e4m3fn_row-e4m3fn_row/f32/exact/83x43x531";

// The first failure of one matmul, which passes with the flaw in plain conditions, and without it
// in these.
std::string FailureUnder(validate::Conditions conditions, Flaw planted) {
  const std::vector<validate::Case> cases = validate::AllCases();
  validate::Case check = *std::ranges::find(
      cases, "fp8_matmul/e4m3fn_tensor-e4m3fn_tensor/f32/exact/40x48x272", &validate::Case::name);
  flaw = planted;
  EXPECT_EQ(RunCase(check, on_cuda).outcome, validate::Outcome::kPassed);
  check.conditions = conditions;
  const validate::Result result = RunCase(check, on_cuda);
  flaw = Flaw::kNone;
  EXPECT_EQ(RunCase(check, on_cuda).outcome, validate::Outcome::kPassed);
  return result.outcome == validate::Outcome::kFailed ? result.message : "";
}

TEST(WrongGpuKernel, OnTheDefaultStreamIsCaught) {
  EXPECT_THAT(FailureUnder({.launch = validate::Launch::kOtherStream}, Flaw::kDefaultStream),
              HasSubstr("on a stream other than the default"));
  EXPECT_THAT(FailureUnder({.launch = validate::Launch::kGraph}, Flaw::kDefaultStream),
              HasSubstr("captured in a graph"));
}

TEST(WrongGpuKernel, ThatBreaksACaptureIsCaught) {
  EXPECT_THAT(FailureUnder({.launch = validate::Launch::kGraph}, Flaw::kWaitsForStream),
              HasSubstr("waiting for the stream broke the capture"));
  EXPECT_THAT(FailureUnder({.launch = validate::Launch::kGraph}, Flaw::kAllocates),
              HasSubstr("allocating broke the capture"));
}

TEST(GpuKernel, MayWaitForItsOwnStreamOutsideACapture) {
  EXPECT_EQ(FailureUnder({.launch = validate::Launch::kOtherStream}, Flaw::kWaitsForStream), "");
}

TEST(WrongGpuKernel, ThatLoadsPastItsOperandIsCaught) {
  EXPECT_THAT(FailureUnder({.layout = validate::Layout::kGuardPage}, Flaw::kLoadsAhead),
              HasSubstr("past the end of row 39"));
}

TEST(WrongGpuKernel, WithoutItsBarrierIsCaught) {
  for (const char* part :
       {kFp8Matmul, "cast_transpose/e5m2/f32/bell", "g32_zero_points/f32/exact/2x5"}) {
    EXPECT_THAT(FailureWith(Flaw::kNoBarrier, on_cuda, part), Ne("")) << part;
  }
}

TEST(WrongGpuKernel, WithABarrierThatSomeSkipDeadlocks) {
  EXPECT_THAT(FailureWith(Flaw::kBarrierInOneWarp, on_cuda, kFp8Matmul), HasSubstr("deadlock"));
}

TEST(WrongGpuKernel, WithAWrongFragmentLayoutIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kFragmentsInRowOrder, on_cuda, kFp8Matmul),
              validate::NamesTheWorstElement());
  EXPECT_THAT(FailureWith(Flaw::kOperandsSwapped, on_hip, "g64_zero_points/f32/exact/13x"),
              validate::NamesTheWorstElement());
}

TEST(WrongGpuKernel, WithAMisalignedLoadFaults) {
  EXPECT_THAT(FailureWith(Flaw::kMisalignedLoad, on_cuda, kFp8Matmul), HasSubstr("not aligned"));
}

TEST(WrongGpuKernel, ThatSwapsAConvertedPairIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kPairSwapped, on_cuda, "e4m3fn/saturate/f32_boundaries"),
              validate::NamesTheWorstElement());
}

TEST(WrongGpuKernel, ThatTakesAWaveFor32LanesIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kHalfAWave, on_hip, "quantize_fp8/row/e4m3fn/"),
              validate::NamesTheWorstElement());
}

TEST(WrongGpuKernel, ThatDoesNotWaitForItsTileIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kNoWaitForTile, on_wgmma, kFp8Matmul), Ne(""));
}

TEST(WrongGpuKernel, ThatRefillsAStageTooSoonIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kNoWaitForRoom, on_wgmma, kFp8Matmul), Ne(""));
}

TEST(WrongGpuKernel, ThatMiscountsItsBytesDeadlocks) {
  EXPECT_THAT(FailureWith(Flaw::kBytesMiscounted, on_wgmma, kFp8Matmul), HasSubstr("deadlock"));
}

TEST(WrongGpuKernel, WithAWrongDescriptorIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kWrongRowStride, on_wgmma, kFp8Matmul),
              validate::NamesTheWorstElement());
}

TEST(WrongGpuKernel, WithTheFormatsOfGfx942OnGfx950IsCaught) {
  const decltype(on_hip) on_gfx950("hip", Queue(kGfx950));
  for (const char* part : {"e4m3fnuz_row/f32/exact/3x29x333", "cast_from_fp8/e5m2fnuz/f32/every"}) {
    EXPECT_THAT(validate::FirstFailure(part, on_gfx950), validate::NamesTheWorstElement()) << part;
  }
}

TEST(WrongGpuKernel, ThatSwapsItsOperandsFormatsIsCaught) {
  EXPECT_THAT(
      FailureWith(Flaw::kFormatsSwapped, on_qmma, "e5m2_tensor-e4m3fn_tensor/f32/exact/40x"),
      validate::NamesTheWorstElement());
}

TEST(WrongGpuKernel, ThatDoesNotPromoteIsCaughtOnSm89AndRightOnSm120) {
  constexpr const char* kLongSum = "e4m3fn_tensor/f32/positive/16x16x4096";
  EXPECT_EQ(validate::FirstFailure(kLongSum, on_qmma), "");
  EXPECT_THAT(validate::FirstFailure(kLongSum, UnpromotedBackend("qmma", Queue(kSm89), 89)),
              validate::NamesTheWorstElement());
  EXPECT_EQ(validate::FirstFailure(kLongSum, UnpromotedBackend("qmma", Queue(kSm120), 120)), "");
}

TEST(WrongGpuKernel, ThatDoesNotWaitForTensorMemoryIsCaught) {
  EXPECT_THAT(FailureWith(Flaw::kNoWaitForSums, on_tcgen05, kFp8Matmul), Ne(""));
  EXPECT_THAT(FailureWith(Flaw::kStageFreedAtIssue, on_tcgen05, kFp8Matmul), Ne(""));
}

TEST(WrongGpuKernel, ThatMisaddressesTensorMemoryOrItsTilesFaults) {
  EXPECT_THAT(FailureWith(Flaw::kFirstWarpsRows, on_tcgen05, kFp8Matmul), HasSubstr("another's"));
  EXPECT_THAT(FailureWith(Flaw::kHoppersDescriptor, on_tcgen05, kFp8Matmul),
              HasSubstr("version 1"));
}

}  // namespace
}  // namespace muster::kernels::emulated
