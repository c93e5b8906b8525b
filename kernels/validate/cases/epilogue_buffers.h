#ifndef MUSTER_KERNELS_VALIDATE_CASES_EPILOGUE_BUFFERS_H_
#define MUSTER_KERNELS_VALIDATE_CASES_EPILOGUE_BUFFERS_H_

#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include "kernels/concat.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {

// What follows the sums of a matmul whose scales are for tensors or rows: scales, bias and output.
class EpilogueBuffers {
 public:
  // With `exact`, scales are powers of two and the bias has small integers. Otherwise they are
  // small enough for f16 to hold any sum of 32 bits.
  EpilogueBuffers(Trial& trial, const Needs& needs, bool exact)
      : EpilogueBuffers(needs, trial.backend().alignments().epilogue) {
    Random& random = trial.random();
    const auto scale = [&](int64_t, int64_t) {
      return exact ? std::ldexp(1.0F, random.Int(-3, 0)) : random.Uniform(0.001F, 0.005F);
    };
    a_scales_.Fill(scale);
    b_scales_.Fill(scale);
    if (!bias_) return;
    bias_->Fill([&](int64_t, int64_t) {
      return exact ? static_cast<float>(random.Int(-8, 8)) : random.Bell();
    });
  }

  // Such as "row-tensor/bf16_bias".
  static std::string NameFor(const Needs& needs) {
    return Concat(needs.a_by_row ? "row" : "tensor", needs.b_by_row ? "-row/" : "-tensor/",
                  NameOf(needs.out), needs.bias ? "_bias" : "");
  }

  // Makes some of each operand's scales zero, negative and NaN. A tensor's is only made negative.
  void PlantOddScales() {
    for (Buffer<float>* scales : {&a_scales_, &b_scales_}) {
      const Matrix<float> row = scales->Write();
      row(0, 0) *= -1;
      if (row.cols < 3) continue;
      row(0, 1) = 0;
      row(0, row.cols - 1) = std::numeric_limits<float>::quiet_NaN();
    }
  }

  std::span<const float> AScales(Stage& on) const { return FirstRow(on.In(a_scales_)); }
  std::span<const float> BScales(Stage& on) const { return FirstRow(on.In(b_scales_)); }
  std::optional<FloatsIn> Bias(Stage& on) const {
    return bias_ ? std::optional(on.In(*bias_)) : std::nullopt;
  }
  FloatsOut Out(Stage& on) { return on.Out(out_); }
  const FloatBuffer& out() const { return out_; }

 private:
  EpilogueBuffers(const Needs& needs, int64_t alignment)
      : a_scales_("a_scales", 1, needs.a_by_row ? needs.shape.m : 1, alignment),
        b_scales_("b_scales", 1, needs.b_by_row ? needs.shape.n : 1, alignment),
        out_("out", needs.out, needs.shape.m, needs.shape.n, alignment) {
    if (needs.bias) bias_.emplace("bias", *needs.bias, 1, needs.shape.n, alignment);
  }

  Buffer<float> a_scales_;
  Buffer<float> b_scales_;
  std::optional<FloatBuffer> bias_;
  FloatBuffer out_;
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_EPILOGUE_BUFFERS_H_
