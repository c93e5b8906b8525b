// NVIDIA's fp8 matmul behind our interface, so that it meets the same checks.

#include <cublasLt.h>

#include "kernels/cuda/platform.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/special_backends.h"
#include "kernels/gpu/backend.h"

namespace muster::kernels::cuda {
namespace {

constexpr size_t kWorkspaceBytes = 32 << 20;  // NVIDIA's advice for Hopper.
constexpr bool kHasRowScales = CUDART_VERSION >= 12090;

Status Check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  return {Status::Code::kDevice, Concat("cuBLASLt: ", cublasLtGetStatusString(status))};
}

cudaDataType_t DataType(Fp8Format format) {
  return format == Fp8Format::kE4m3fn ? CUDA_R_8F_E4M3 : CUDA_R_8F_E5M2;
}

cudaDataType_t DataType(FloatType type) {
  return type == FloatType::kF32 ? CUDA_R_32F : type == FloatType::kBf16 ? CUDA_R_16BF : CUDA_R_16F;
}

// cuBLASLt is column-major, so a row-major matrix is its own transpose there. A single row's stride
// may be anything, and is never used.
template <typename AnyMatrix>
Status Describe(const AnyMatrix& matrix, cudaDataType_t type,
                cublasLtMatrixLayoutOpaque_t& layout) {
  const int64_t stride = matrix.rows == 1 ? matrix.cols : matrix.stride;
  return Check(cublasLtMatrixLayoutInit(&layout, type, matrix.cols, matrix.rows, stride));
}

// It computes the transposed product, so its A is our B.
Status Describe(const Fp8MatmulArgs& args, cublasLtMatmulDescOpaque_t& matmul) {
  Status status = Check(cublasLtMatmulDescInit(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    status.Update(Check(cublasLtMatmulDescSetAttribute(&matmul, attribute, &value, sizeof value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, args.b.scales.data());
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, args.a.scales.data());
#if CUDART_VERSION >= 12090
  if (args.b.scales.size() != 1) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  }
#endif
  if (args.bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, args.bias->data);
  }
  return status;
}

class CublasLtBackend : public gpu::Fp8MatmulBackend<Platform<Ptx>, gpu::Stream> {
 public:
  // It starts here and not in its first call, which may be captured and so may not allocate.
  CublasLtBackend(const gpu::Stream& stream, int architecture)
      : Fp8MatmulBackend("cublaslt", stream), architecture_(architecture) {
    started_ = Check(cublasLtCreate(&handle_));
    if (started_.ok()) started_ = queue_.Allocate(kWorkspaceBytes, workspace_);
  }
  CublasLtBackend(const CublasLtBackend&) = delete;
  ~CublasLtBackend() override {
    if (handle_ != nullptr) cublasLtDestroy(handle_);
  }

  Alignments alignments() const override { return {kAlignment, kAlignment}; }

  // NVIDIA says that it promotes the narrow sums, but not how often. This holds it to our own
  // interval.
  Accumulation accumulation(Operation /*operation*/) const override {
    if (architecture_ == 89) return kAdaFp8Accumulation;
    return architecture_ == 90 ? kHopperFp8Accumulation : kTensorCoreAccumulation;
  }

  std::optional<std::string> Lacks(const Needs& needs) const override {
    if (auto reason = QueueBackend::Lacks(needs)) return reason;
    const auto [m, n, k] = needs.shape;
    if (std::ranges::count(needs.formats, Fp8Format::kE5m2) == 2) return "it has no e5m2 x e5m2";
    if (m * n * k == 0 || n % 16 != 0 || k % 16 != 0) {
      return "it needs N and K to be multiples of 16, and no size to be zero";
    }
    if (needs.bias && (needs.bias != needs.out || needs.out == FloatType::kF32)) {
      return "it takes a bias only in the type of a 16-bit output";
    }
    if ((needs.a_by_row || needs.b_by_row) &&
        !(kHasRowScales && architecture_ == 90 && needs.a_by_row && needs.b_by_row &&
          needs.out == FloatType::kBf16)) {
      return "it takes scales by row only on both operands, into bf16, on sm_90 with CUDA 12.9";
    }
    return std::nullopt;
  }

 protected:
  using Backend::Execute;
  Status Execute(const Fp8MatmulArgs& args) const override {
    if (!started_.ok()) return {started_.code(), "cublaslt could not start: " + started_.message()};
    cublasLtMatmulDescOpaque_t matmul = {};
    cublasLtMatrixLayoutOpaque_t a = {};
    cublasLtMatrixLayoutOpaque_t b = {};
    cublasLtMatrixLayoutOpaque_t out = {};
    cublasLtMatmulPreferenceOpaque_t preference = {};
    Status status = Describe(args, matmul);
    status.Update(Describe(args.a.codes, DataType(args.a.format), a));
    status.Update(Describe(args.b.codes, DataType(args.b.format), b));
    status.Update(Describe(args.out, DataType(args.out.type), out));
    status.Update(Check(cublasLtMatmulPreferenceInit(&preference)));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      status.Update(Check(
          cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
    // Not in the output's type, which would round twice.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(attribute, uint32_t{kAlignment});
    }
    if (!status.ok()) return status;

    cublasLtMatmulHeuristicResult_t best = {};
    int found = 0;
    status = Check(cublasLtMatmulAlgoGetHeuristic(handle_, &matmul, &b, &a, &out, &out, &preference,
                                                  1, &best, &found));
    if (found == 0) status.Update(Check(CUBLAS_STATUS_NOT_SUPPORTED));
    if (!status.ok()) return status;
    const float one = 1;
    const float zero = 0;
    return Check(cublasLtMatmul(handle_, &matmul, &one, args.b.codes.data, &b, args.a.codes.data,
                                &a, &zero, args.out.data, &out, args.out.data, &out, &best.algo,
                                workspace_.get(), kWorkspaceBytes, queue_.handle()));
  }

 private:
  static constexpr int kAlignment = 16;

  cublasLtHandle_t handle_ = nullptr;
  std::shared_ptr<std::byte> workspace_;
  int architecture_;
  Status started_;
};

}  // namespace

std::unique_ptr<Backend> MakeCublasLtBackend(const gpu::Stream& stream, int architecture) {
  return std::make_unique<CublasLtBackend>(stream, architecture);
}

}  // namespace muster::kernels::cuda
