// The path for any CPU: plain loops, shaped so that a compiler can vectorise them.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/cpu/fp8_tables.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu {
namespace {

void Widen(FloatType type, const std::byte* in, int64_t count, float* out) {
  if (type == FloatType::kBf16) return loops::Widen<Bf16>(in, count, out);
  if (type == FloatType::kF16) return loops::Widen<F16>(in, count, out);
  std::memcpy(out, in, count * sizeof(float));
}

void Narrow(FloatType type, const float* in, int64_t count, std::byte* out) {
  if (type == FloatType::kBf16) return loops::Narrow<ToBf16>(in, count, out);
  if (type == FloatType::kF16) return loops::Narrow<ToF16>(in, count, out);
  std::memcpy(out, in, count * sizeof(float));
}

void Finish(const Unscaled& unscaled, float* out) { loops::Finish(unscaled, out); }

void ToFp8(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out) {
  const Fp8Codec codec(format, overflow);
  const auto* in = reinterpret_cast<const float*>(row.data);
  for (int64_t i = 0; i < row.cols; ++i) out[i] = codec.Encode(in[i]);
}

void Decode(Fp8Format format, const uint8_t* in, int64_t count, float* out) {
  const auto& table = kFp8Values[static_cast<size_t>(format)];
  for (int64_t i = 0; i < count; ++i) out[i] = table[in[i]];
}

void FromFp8(Fp8Format format, const uint8_t* in, FloatsOut row, bool /*stream*/) {
  constexpr int64_t kRun = 1024;
  for (int64_t first = 0; first < row.cols; first += kRun) {
    const int64_t count = std::min(kRun, row.cols - first);
    float values[kRun];
    Decode(format, in + first, count, values);
    Narrow(row.type, values, count, row.At(0, first));
  }
}

Int4Grid QuantizeGroup(const float* in, int64_t count, bool with_zero_point, uint8_t* codes) {
  float low = 0;
  float high = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(in[i])) {
      std::fill_n(codes, count, NonFiniteGrid().zero_point);
      return NonFiniteGrid();
    }
    low = std::min(low, in[i]);
    high = std::max(high, in[i]);
  }
  const Int4Grid grid = ChooseGrid(low, high, with_zero_point);
  for (int64_t i = 0; i < count; ++i) codes[i] = CodeOnGrid(grid, in[i]);
  return grid;
}

void Pack(const uint8_t* codes, int64_t count, uint8_t* packed) {
  for (int64_t i = 0; i < count / 2; ++i) packed[i] = (codes[2 * i] & 0xf) | codes[2 * i + 1] << 4;
  if (count % 2 != 0) packed[count / 2] = codes[count - 1] & 0xf;
}

void Unpack(const uint8_t* packed, int64_t count, uint8_t* codes) {
  for (int64_t i = 0; i < count / 2; ++i) {
    codes[2 * i] = packed[i] & 0xf;
    codes[2 * i + 1] = packed[i] >> 4;
  }
  if (count % 2 != 0) codes[count - 1] = packed[count / 2] & 0xf;
}

void WidenActivations(const Bf16* in, int64_t count, float* out) {
  loops::Widen<Bf16>(reinterpret_cast<const std::byte*>(in), count, out);
}

void Dequantize(const Int4Weights& weights, int64_t row, int64_t first, int64_t count, float* out) {
  const int64_t size = weights.group_size;
  for (int64_t group = first / size; group < (first + count) / size; ++group, out += size) {
    const uint8_t* packed = &weights.packed(row, group * size / 2);
    const int zero_point = weights.ZeroPoint(row, group);
    const float scale = ToFloat(weights.scales(row, group));
    for (int64_t i = 0; i < size / 2; ++i) {
      out[2 * i] = static_cast<float>((packed[i] & 0xf) - zero_point) * scale;
      out[2 * i + 1] = static_cast<float>((packed[i] >> 4) - zero_point) * scale;
    }
  }
}

void Fp8Matmul(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
               const Threads& threads) {
  GemmByDots(Fp8Gemm(a, b, Decode, store), PortableDot, threads);
}

void Int4Matmul(const Activations& a, const Int4Weights& b, const StoreSums& store,
                const Threads& threads) {
  GemmByDots(Int4Gemm(a, b, WidenActivations, Dequantize, store), PortableDot, threads);
}

}  // namespace

float PortableDot(const float* a, const float* b, int64_t count) {
  // The compiler may not reorder a sum, so the lanes that it can vectorise are spelt out.
  constexpr int64_t kLanes = 16;
  std::array<float, kLanes> sums = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma omp simd
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  const float sum = std::accumulate(sums.begin(), sums.end(), 0.0F);
  return std::inner_product(a + i, a + count, b + i, sum);
}

const Routines& PortableRoutines() {
  static constexpr Routines kRoutines = {.widen = Widen,
                                         .narrow = Narrow,
                                         .greatest_magnitude_bits = loops::GreatestMagnitudeBits,
                                         .divide = loops::Divide,
                                         .finish = Finish,
                                         .to_fp8 = ToFp8,
                                         .encodes_any_type = false,
                                         .from_fp8 = FromFp8,
                                         .quantize_group = QuantizeGroup,
                                         .pack = Pack,
                                         .unpack = Unpack,
                                         .fp8_matmul = Fp8Matmul,
                                         .int4_matmul = Int4Matmul};
  return kRoutines;
}

}  // namespace muster::kernels::cpu
