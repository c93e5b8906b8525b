#include "kernels/binding/caller_backend.h"

#include "kernels/binding/caller_device.h"
#include "kernels/binding/errors.h"
#include "kernels/binding/kernel_call.h"
#include "kernels/binding/stated_limits.h"
#include "kernels/operations/affine_int4.h"
#include "kernels/operations/codebook.h"
#include "kernels/operations/int8.h"
#include "kernels/operations/sparse.h"
#include "kernels/validate/json.h"

namespace muster::kernels::binding {
namespace {

KernelCall WithFp8A(const Fp8Operand& a) {
  KernelCall call;
  call.Add("a", Spec(a.format).name, a.codes).Add("scale_a", "f32", a.scales);
  return call;
}

KernelCall WithWeights(const Int4Weights& weights) {
  KernelCall call;
  call.Add("packed", "uint8", weights.packed)
      .Add("scale", "bf16", weights.scales)
      .Add("zero_point", "uint8", weights.zero_points)
      .Integer("group_size", weights.group_size);
  return call;
}

KernelCall WithBlocks(const BlockOperand& a, const BlockOperand& b) {
  KernelCall call;
  call.AddBlocks("a", "_a", a).AddBlocks("b", "_b", b);
  return call;
}

const char* NameOf(ScaleRounding rounding) {
  if (rounding == ScaleRounding::kNearest) return "nearest";
  return rounding == ScaleRounding::kFloor ? "floor" : "rceil";
}

class CallerBackend : public Backend {
 public:
  explicit CallerBackend(const Request& request)
      : request_(request),
        device_(request),
        limits_(StatedLimits(request)),
        alignments_(StatedAlignments(request)) {
    ThrowUnlessOk(FindAccumulation(request.Text("accumulate"), accumulation_));
  }

  std::string Name() const override { return "the kernel"; }
  bool Implements(Operation /*operation*/) const override { return true; }
  Limits limits() const override { return limits_; }
  Accumulation accumulation(Operation /*operation*/) const override { return accumulation_; }
  const Device* device() const override { return &device_; }
  Alignments alignments() const override { return alignments_; }

 private:
  using Backend::Execute;

  Status Execute(const CastToFp8Args& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Flag("saturate", args.overflow == Overflow::kSaturate)
        .Add("out", Spec(args.format).name, args.out)
        .Run(request_);
  }

  Status Execute(const CastFromFp8Args& args) const override {
    return KernelCall()
        .Add("x", Spec(args.format).name, args.in)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const CastTransposeArgs& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Add("scale", "f32", args.scale)
        .Add("out", Spec(args.format).name, args.out)
        .Add("transposed", Spec(args.format).name, args.transposed)
        .Run(request_);
  }

  Status Execute(const QuantizeFp8Args& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Flag("by_row", args.scales.size() != 1)
        .Add("codes", Spec(args.format).name, args.codes)
        .Add("scale", "f32", args.scales)
        .Run(request_);
  }

  Status Execute(const QuantizeBlocksArgs& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Json("rounding", validate::JsonString(NameOf(args.rounding)))
        .AddBlocks("codes", "", args.out.AsConst())
        .Run(request_);
  }

  Status Execute(const QuantizeInt8Args& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Flag("by_row", args.scales.size() != 1)
        .Flag("symmetric", !args.zero_points)
        .Add("codes", "int8", args.codes)
        .Add("scale", "f32", args.scales)
        .Add("zero_point", "int8", args.zero_points)
        .Run(request_);
  }

  Status Execute(const QuantizeInt4Args& args) const override {
    return KernelCall()
        .Add("x", args.weights)
        .Integer("group_size", args.group_size)
        .Flag("symmetric", !args.zero_points)
        .Add("codes", "uint8", args.codes)
        .Add("scale", "bf16", args.scales)
        .Add("zero_point", "uint8", args.zero_points)
        .Run(request_);
  }

  Status Execute(const QuantizeAffineInt4Args& args) const override {
    return KernelCall()
        .Add("x", args.weights)
        .Integer("group_size", args.group_size)
        .Add("packed", "uint8", args.packed)
        .Add("scale", args.scales)
        .Add("offset", args.zero_points)
        .Run(request_);
  }

  Status Execute(const QuantizeCodebookArgs& args) const override {
    return KernelCall()
        .Add("x", args.in)
        .Add("codebook", "f32", args.out.codebook)
        .Integer("block_size", args.out.block_size)
        .Add("codes", "uint8", args.out.codes)
        .Add("scale", "f32", args.out.scales)
        .Run(request_);
  }

  Status Execute(const Fp8MatmulArgs& args) const override {
    return WithFp8A(args.a)
        .Add("b", Spec(args.b.format).name, args.b.codes)
        .Add("scale_b", "f32", args.b.scales)
        .Add("bias", args.bias)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const SparseMatmulArgs& args) const override {
    return WithFp8A(args.a)
        .Add("values", Spec(args.b.format).name, args.b.values)
        .Add("positions", "uint8", args.b.positions)
        .Add("scale_b", "f32", args.b_scales)
        .Add("bias", args.bias)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const BlockMatmulArgs& args) const override {
    return WithBlocks(args.a, args.b).Add("out", args.out).Run(request_);
  }

  Status Execute(const GroupedMatmulArgs& args) const override {
    return WithBlocks(args.a, args.b)
        .Add("ends", "int32", args.ends)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const Int8MatmulArgs& args) const override {
    return KernelCall()
        .Add("a", "int8", args.a.codes)
        .Add("b", "int8", args.b.codes)
        .Add("scale_a", "f32", args.a.scales)
        .Add("scale_b", "f32", args.b.scales)
        .Add("zero_point", "int8", args.a_zero_points)
        .Add("bias", args.bias)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const W4a16MatmulArgs& args) const override {
    return WithWeights(args.b).Add("a", "bf16", args.a).Add("out", args.out).Run(request_);
  }

  Status Execute(const W4a8MatmulArgs& args) const override {
    return WithWeights(args.b)
        .Add("a", "int8", args.a)
        .Add("scale_a", "f32", args.a_scales)
        .Add("out", args.out)
        .Run(request_);
  }

  Status Execute(const AffineInt4MatmulArgs& args) const override {
    return KernelCall()
        .Add("a", args.a)
        .Add("packed", "uint8", args.b.packed)
        .Add("scale", args.b.scales)
        .Add("offset", args.b.zero_points)
        .Integer("group_size", args.b.group_size)
        .Add("out", args.out)
        .Run(request_);
  }

  const Request& request_;
  CallerDevice device_;
  Limits limits_;
  Alignments alignments_;
  Accumulation accumulation_ = kF32Accumulation;
};

}  // namespace

std::unique_ptr<Backend> MakeCallerBackend(const Request& request) {
  return std::make_unique<CallerBackend>(request);
}

}  // namespace muster::kernels::binding
