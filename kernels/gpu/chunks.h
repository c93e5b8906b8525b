// Elementwise kernels give each thread a chunk: eight neighbours in a row. It moves as whole
// vectors if it is whole and aligned, and otherwise an element at a time.

#ifndef MUSTER_KERNELS_GPU_CHUNKS_H_
#define MUSTER_KERNELS_GPU_CHUNKS_H_

#include <algorithm>

#include "kernels/float_matrix.h"
#include "kernels/formats/fp8_codec.h"
#include "kernels/gpu/platform.h"

namespace muster::kernels::gpu {

inline constexpr int kChunk = 8;

template <typename P>
struct Chunk {
  static constexpr int kThreads = 256;
  static constexpr int64_t kPerBlock = int64_t{kThreads} * kChunk;

  // The neighbouring threads of a block that share a row: a power of two, so that short rows fill a
  // block and none straddles a warp. A shuffle among more lanes than this would mix rows.
  static constexpr int ThreadsInRow(int64_t cols) { return kThreads >> RowsShift(cols); }

  // The logarithm of the rows in a block.
  static constexpr int RowsShift(int64_t cols) {
    int shift = 0;
    while (kThreads >> shift > 1 && kPerBlock / 2 >> shift >= cols) ++shift;
    return shift;
  }

  template <typename AnyMatrix>
  static int64_t Blocks(const AnyMatrix& matrix) {
    return CeilDiv(matrix.rows, int64_t{1} << RowsShift(matrix.cols)) *
           CeilDiv(matrix.cols, kPerBlock);
  }

  // `count` is zero outside the matrix.
  template <typename AnyMatrix>
  MUSTER_DEVICE static Chunk At(const AnyMatrix& matrix, int64_t row, int64_t col) {
    const int64_t left = row < matrix.rows && col < matrix.cols ? matrix.cols - col : 0;
    return {row, col, static_cast<int>(left < kChunk ? left : kChunk)};
  }

  // This thread's, in a grid of Blocks(matrix).
  template <typename AnyMatrix>
  MUSTER_DEVICE static Chunk Own(const AnyMatrix& matrix) {
    const auto per_row = static_cast<uint32_t>(CeilDiv(matrix.cols, kPerBlock));
    const int shift = RowsShift(matrix.cols);
    const int place = P::Thread() << shift;
    return At(matrix, (int64_t{P::Block() / per_row} << shift) + place / kThreads,
              P::Block() % per_row * kPerBlock + (place % kThreads >> shift) * kChunk);
  }

  MUSTER_DEVICE bool IsVector(const void* at, uintptr_t alignment) const {
    return count == kChunk && reinterpret_cast<uintptr_t>(at) % alignment == 0;
  }

  // Loads give zero for what is outside.
  MUSTER_DEVICE void Load(const FloatsIn& in, float (&values)[kChunk]) const {
    const std::byte* at = in.At(row, col);
    if (!IsVector(at, 16)) {
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) values[i] = i < count ? in.Get(row, col + i) : 0;
    } else if (in.type == FloatType::kF32) {
      const Words<4> halves[2] = {P::template Load<4>(at), P::template Load<4>(at + 16)};
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) values[i] = std::bit_cast<float>(halves[i / 4][i % 4]);
    } else {
      const Words<4> pairs = P::template Load<4>(at);
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) {
        const auto bits = static_cast<uint16_t>(pairs[i / 2] >> i % 2 * 16);
        values[i] = in.type == FloatType::kBf16 ? ToFloat(Bf16{bits}) : P::FromF16(bits);
      }
    }
  }

  MUSTER_DEVICE void Store(const FloatsOut& out, const float (&values)[kChunk]) const {
    std::byte* at = out.At(row, col);
    Words<4> halves[2];
    if (!IsVector(at, 16)) {
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) {
        if (i < count) out.Set(row, col + i, values[i]);
      }
    } else if (out.type == FloatType::kF32) {
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; ++i) halves[i / 4][i % 4] = std::bit_cast<uint32_t>(values[i]);
      P::Store(at, halves[0]);
      P::Store(at + 16, halves[1]);
    } else {
      MUSTER_UNROLL
      for (int i = 0; i < kChunk; i += 2) {
        halves[0][i / 2] = out.type == FloatType::kBf16 ? P::PackBf16(values[i], values[i + 1])
                                                        : P::PackF16(values[i], values[i + 1]);
      }
      P::Store(at, halves[0]);
    }
  }

  MUSTER_DEVICE Words<2> Load(const Matrix<const uint8_t>& in) const {
    const uint8_t* at = in.Row(row) + col;
    if (IsVector(at, kChunk)) return P::template Load<2>(at);
    Words<2> bytes = {};
    MUSTER_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if (i < count) bytes[i / 4] |= uint32_t{at[i]} << i % 4 * 8;
    }
    return bytes;
  }

  MUSTER_DEVICE void Store(const Matrix<uint8_t>& out, Words<2> bytes) const {
    uint8_t* at = out.Row(row) + col;
    if (IsVector(at, kChunk)) return P::Store(at, bytes);
    MUSTER_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      if (i < count) at[i] = ByteOf(bytes, i);
    }
  }

  MUSTER_DEVICE static uint8_t ByteOf(const Words<2>& bytes, int i) {
    return bytes[i / 4] >> i % 4 * 8;
  }

  int64_t row;
  int64_t col;
  int count;
};

// The greatest of each `lanes` neighbours' values, for a power of two.
template <typename P>
MUSTER_DEVICE int32_t GreatestOfLanes(int32_t value, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    const int32_t other = P::ShuffleXor(value, distance);
    value = other > value ? other : value;
  }
  return value;
}

MUSTER_DEVICE int32_t GreatestMagnitudeBits(const float (&values)[kChunk]) {
  int32_t most = 0;
  MUSTER_UNROLL
  for (const float value : values) most = std::max(most, MagnitudeBits(value));
  return most;
}

}  // namespace muster::kernels::gpu

#endif  // MUSTER_KERNELS_GPU_CHUNKS_H_
