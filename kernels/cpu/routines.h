// What one instruction set supplies to CpuBackend, which does the threading and the strides.

#ifndef MUSTER_KERNELS_CPU_ROUTINES_H_
#define MUSTER_KERNELS_CPU_ROUTINES_H_

#include <cstdint>

#include "kernels/cpu/gemm.h"
#include "kernels/cpu/threads.h"
#include "kernels/operations.h"

namespace muster::kernels::cpu {

// The activations of W4A16, or else those of W4A8.
struct Activations {
  Matrix<const Bf16> wide;
  Matrix<const int8_t> narrow;

  bool is_narrow() const { return narrow.data != nullptr; }
  int64_t rows() const { return is_narrow() ? narrow.rows : wide.rows; }
  int64_t cols() const { return is_narrow() ? narrow.cols : wide.cols; }
  Activations Columns(int64_t first, int64_t count) const {
    if (is_narrow()) return {{}, narrow.Columns(first, count)};
    return {wide.Columns(first, count), {}};
  }

  // Exact. The values are in `buffer` only if they had to be converted.
  const Bf16* AsBf16(int64_t row, int64_t first, int64_t count, Bf16* buffer) const {
    if (!is_narrow()) return &wide(row, first);
    const int8_t* in = &narrow(row, first);
    for (int64_t i = 0; i < count; ++i) {
      buffer[i].bits = std::bit_cast<uint32_t>(static_cast<float>(in[i])) >> 16;
    }
    return buffer;
  }
};

// A run of sums, and what is still to be applied to them.
struct Unscaled {
  const float* sums;
  int64_t count;
  double scale;
  const float* scales;  // One for each sum, or null.
  const float* bias;    // Likewise.
};

void PortableTranspose(Matrix<const uint8_t> in, Matrix<uint8_t> out, bool stream);

struct Routines {
  void (*widen)(FloatType type, const std::byte* in, int64_t count, float* out);
  void (*narrow)(FloatType type, const float* in, int64_t count, std::byte* out);
  int32_t (*greatest_magnitude_bits)(FloatsIn row);  // As an f32's.
  void (*divide)(const float* in, int64_t count, float divisor, float* out);
  void (*finish)(const Unscaled& unscaled, float* out);

  // The row is f32 unless `encodes_any_type`.
  void (*to_fp8)(Fp8Format format, Overflow overflow, FloatsIn row, uint8_t* out);
  bool encodes_any_type;
  // With `stream`, the output is too large to stay in cache.
  void (*from_fp8)(Fp8Format format, const uint8_t* in, FloatsOut row, bool stream);

  Int4Grid (*quantize_group)(const float* in, int64_t count, bool with_zero_point, uint8_t* codes);
  // `count` is the number of codes.
  void (*pack)(const uint8_t* codes, int64_t count, uint8_t* packed);
  void (*unpack)(const uint8_t* packed, int64_t count, uint8_t* codes);

  // No size is zero. Sums lack the operands' f32 scales.
  void (*fp8_matmul)(const Fp8Operand& a, const Fp8Operand& b, const StoreSums& store,
                     const Threads& threads);
  void (*int4_matmul)(const Activations& a, const Int4Weights& b, const StoreSums& store,
                      const Threads& threads);

  // These take one pass over a row of any type. Where they are null, the steps above do the work.
  void (*quantize_fp8)(Fp8Format format, FloatsIn row, float scale, uint8_t* codes) = nullptr;
  void (*quantize_mx)(Fp8Format format, FloatsIn row, uint8_t* scales, uint8_t* codes) = nullptr;
  void (*quantize_int4)(FloatsIn row, int64_t group_size, bool with_zero_points, Int4Grid* grids,
                        uint8_t* codes) = nullptr;

  // `in` has room for 64 rows, and for columns up to a multiple of 16.
  void (*transpose)(Matrix<const uint8_t> in, Matrix<uint8_t> out, bool stream) = PortableTranspose;
};

const Routines& PortableRoutines();

// Null unless this machine can run them.
const Routines* Avx2Routines();
const Routines* Avx512Routines();

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_ROUTINES_H_
