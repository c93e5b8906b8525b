#ifndef MUSTER_KERNELS_GPU_FP8_EPILOGUE_H_
#define MUSTER_KERNELS_GPU_FP8_EPILOGUE_H_

#include "kernels/gpu/platform.h"
#include "kernels/operations.h"

namespace muster::kernels::gpu {

// Scales an fp8 matmul's sums, adds the bias and stores them, two neighbours at a time. Rows and
// columns may lie outside the output.
template <typename P>
class Fp8Epilogue {
 public:
  // What an even column and the next need.
  struct alignas(16) Pair {
    float scales[2];
    float bias[2];
  };

  explicit Fp8Epilogue(const Fp8MatmulArgs& args)
      : args_(args),
        paired_(reinterpret_cast<uintptr_t>(args.out.data) % (2 * SizeOf(args.out.type)) == 0 &&
                args.out.stride % 2 == 0) {}

  MUSTER_DEVICE float RowScale(int row) const {
    return row < args_.out.rows ? ScaleOfRow(args_.a.scales, row) : 0;
  }

  MUSTER_DEVICE Pair PairAt(int col) const {
    Pair pair = {};
    MUSTER_UNROLL
    for (int i = 0; i < 2; ++i) {
      if (col + i >= args_.out.cols) continue;
      pair.scales[i] = ScaleOfRow(args_.b.scales, col + i);
      if (args_.bias) pair.bias[i] = Get(*args_.bias, col + i);
    }
    return pair;
  }

  MUSTER_DEVICE static void Finish(float row_scale, const Pair& pair, float& first, float& second) {
    first = P::Fma(first * row_scale, pair.scales[0], pair.bias[0]);
    second = P::Fma(second * row_scale, pair.scales[1], pair.bias[1]);
  }

  // For a 16-bit output.
  MUSTER_DEVICE uint32_t Pack(float first, float second) const {
    return args_.out.type == FloatType::kBf16 ? P::PackBf16(first, second)
                                              : P::PackF16(first, second);
  }

  MUSTER_DEVICE void Store(int row, int col, float first, float second) const {
    const FloatsOut& out = args_.out;
    if (row >= out.rows || col >= out.cols) return;
    const bool both = col + 1 < out.cols;
    if (out.type == FloatType::kF32) {
      auto* at = reinterpret_cast<float*>(out.data) + row * out.stride + col;
      if (both && paired_) {
        return P::Store(
            at, Words<2>{{std::bit_cast<uint32_t>(first), std::bit_cast<uint32_t>(second)}});
      }
      at[0] = first;
      if (both) at[1] = second;
      return;
    }
    auto* at = reinterpret_cast<uint16_t*>(out.data) + row * out.stride + col;
    const uint32_t bits = Pack(first, second);
    if (both && paired_) return P::Store(at, Words<1>{{bits}});
    at[0] = static_cast<uint16_t>(bits);
    if (both) at[1] = bits >> 16;
  }

 private:
  // Far shorter than FloatsIn::Get, and it is unrolled many times.
  MUSTER_DEVICE static float Get(const FloatsIn& row, int col) {
    if (row.type == FloatType::kF32) return reinterpret_cast<const float*>(row.data)[col];
    const uint16_t bits = reinterpret_cast<const uint16_t*>(row.data)[col];
    return row.type == FloatType::kBf16 ? ToFloat(Bf16{bits}) : P::FromF16(bits);
  }

  Fp8MatmulArgs args_;
  bool paired_;
};

// Calls launch.template operator()<kA, kB>() with the operands' formats, which P must take.
template <typename P, typename Launch>
auto WithFormats(const Fp8MatmulArgs& args, Launch launch) {
  const bool wide_b = args.b.format == P::kE5m2;
  if (args.a.format == P::kE5m2) {
    return wide_b ? launch.template operator()<P::kE5m2, P::kE5m2>()
                  : launch.template operator()<P::kE5m2, P::kE4m3>();
  }
  return wide_b ? launch.template operator()<P::kE4m3, P::kE5m2>()
                : launch.template operator()<P::kE4m3, P::kE4m3>();
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_FP8_EPILOGUE_H_
