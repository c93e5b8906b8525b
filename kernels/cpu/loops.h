// Loops that a compiler vectorises well. Each path inlines them into functions for its own target.

#ifndef MUSTER_KERNELS_CPU_LOOPS_H_
#define MUSTER_KERNELS_CPU_LOOPS_H_

#include <algorithm>

#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu::loops {

template <typename T>
[[gnu::always_inline]] inline void Widen(const std::byte* in, int64_t count, float* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = ToFloat(reinterpret_cast<const T*>(in)[i]);
}

template <auto kRound>
[[gnu::always_inline]] inline void Narrow(const float* in, int64_t count, std::byte* out) {
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<uint16_t*>(out)[i] = kRound(in[i]).bits;
}

// In every type, magnitudes are in the order of their bits.
[[gnu::always_inline]] inline int32_t GreatestMagnitudeBits(FloatsIn row) {
  if (row.type == FloatType::kF32) {
    const auto* in = reinterpret_cast<const float*>(row.data);
    int32_t most = 0;
    for (int64_t i = 0; i < row.cols; ++i) most = std::max(most, MagnitudeBits(in[i]));
    return most;
  }
  const auto* in = reinterpret_cast<const uint16_t*>(row.data);
  int16_t most = 0;
  for (int64_t i = 0; i < row.cols; ++i) {
    most = std::max(most, static_cast<int16_t>(in[i] & INT16_MAX));
  }
  const auto bits = static_cast<uint16_t>(most);
  return MagnitudeBits(row.type == FloatType::kF16 ? ToFloat(F16{bits}) : ToFloat(Bf16{bits}));
}

[[gnu::always_inline]] inline void Divide(const float* in, int64_t count, float by, float* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = in[i] / by;
}

// In f64, so that nothing overflows or underflows unless the result does.
[[gnu::always_inline]] inline void Finish(Unscaled run, float* out) {
  for (int64_t i = 0; i < run.count; ++i) {
    const double scale = run.scales == nullptr ? run.scale : run.scale * run.scales[i];
    out[i] = static_cast<float>(run.sums[i] * scale + (run.bias == nullptr ? 0 : run.bias[i]));
  }
}

}  // namespace muster::kernels::cpu::loops

#endif  // MUSTER_KERNELS_CPU_LOOPS_H_
