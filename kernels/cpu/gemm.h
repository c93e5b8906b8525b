// Without AVX-512, a matmul is an f32 one whose operands are decoded on demand, a cache-sized piece
// at a time. This is that matmul with the formats taken out.

#ifndef MUSTER_KERNELS_CPU_GEMM_H_
#define MUSTER_KERNELS_CPU_GEMM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <new>

#include "kernels/cpu/threads.h"
#include "kernels/operations.h"

namespace muster::kernels::cpu {

inline constexpr int64_t kCacheLine = 64;

// Streaming stores want whole lines.
inline int64_t ElementsToCacheLine(const void* at, int64_t element_size) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(at) % kCacheLine) / element_size;
}

// Up to this many rows of activations, dot products beat tiles, most of whose lanes would be idle.
inline constexpr int64_t kFewRows = 4;

// Operands are asked for from multiples of this column, so a piece holds only whole int4 groups.
inline constexpr int64_t kDepthBlock = 256;

// Gets every finished sum, perhaps again.
using StoreSums = std::function<void(int64_t row, int64_t first, int64_t count, const float* sums)>;

// An m x k matrix times the transpose of an n x k one. No size is zero.
struct Gemm {
  using Load = std::function<void(int64_t row, int64_t first, int64_t count, float* values)>;

  int64_t m;
  int64_t n;
  int64_t k;
  Load load_a;
  Load load_b;
  const StoreSums& store;
  Matrix<const uint8_t> b_bytes;  // What load_b reads, for prefetching.
  bool fp8 = false;               // Both operands load only fp8 values.
};

struct Activations;

// The Gemms of the two kinds of matmul, given a path's decoders. Those for int4 get whole groups,
// and may reorder the columns, both in the same way.
using DecodeFp8 = void (*)(Fp8Format format, const uint8_t* in, int64_t count, float* out);
Gemm Fp8Gemm(const Fp8Operand& a, const Fp8Operand& b, DecodeFp8 decode, const StoreSums& store);
using DecodeBf16 = void (*)(const Bf16* in, int64_t count, float* out);
using DecodeInt4 = void (*)(const Int4Weights& weights, int64_t row, int64_t first, int64_t count,
                            float* out);
Gemm Int4Gemm(const Activations& a, const Int4Weights& b, DecodeBf16 decode_a, DecodeInt4 decode_b,
              const StoreSums& store);

// Uninitialised floats that start a cache line.
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : data_(static_cast<float*>(::operator new(count * sizeof(float), kAlignment))) {}

  float* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Free {
    void operator()(float* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<float, Free> data_;
};

// All of A, with rows k apart.
Scratch LoadActivations(const Gemm& gemm, const Threads& threads);

// Decodes each row of B once, and takes its dot product with every row of A.
using DotProduct = float (*)(const float* a, const float* b, int64_t count);
float PortableDot(const float* a, const float* b, int64_t count);
void GemmByDots(const Gemm& gemm, DotProduct dot, const Threads& threads);

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_GEMM_H_
