#ifndef MUSTER_KERNELS_HIP_GENERIC_PLATFORM_H_
#define MUSTER_KERNELS_HIP_GENERIC_PLATFORM_H_

#include "kernels/accumulation.h"
#include "kernels/formats/fp8_codec.h"
#include "kernels/hip/common_platform.h"

namespace muster::kernels::hip {

// gpu/platform.h for any other AMD GPU, with neither a matrix unit nor fp8 instructions: lanes
// fetch each other's operands, and multiply them. That is slow, but needs nothing of the hardware.
// A warp is 32 lanes, which is a wave or half of one.
template <typename Cdna>
struct GenericPlatform : CommonPlatform<Cdna> {
  static constexpr int kLanes = 32;
  static constexpr int kRows = 2;
  static constexpr Fp8Format kE4m3 = Fp8Format::kE4m3fn;
  static constexpr Fp8Format kE5m2 = Fp8Format::kE5m2;

  static const Accumulation& Accumulates() { return kF32Accumulation; }

  static constexpr int Row(int lane, int r) { return lane / 4 + 8 * r; }
  static constexpr int Quarter(int lane) { return lane % 4; }
  static constexpr int Column(int lane, int i) { return i / 2 * 8 + lane % 4 * 2 + i % 2; }

  MUSTER_DEVICE static bool HasCasts(Fp8Format /*format*/) { return false; }
  MUSTER_DEVICE static uint32_t Encode4(Fp8Format /*format*/, const float* /*values*/) {
    __builtin_unreachable();
  }
  MUSTER_DEVICE static void Decode4(Fp8Format /*format*/, uint32_t /*codes*/, float* /*values*/) {
    __builtin_unreachable();
  }

  // Through bf16, which holds both formats exactly.
  template <Fp8Format kFirst, Fp8Format kSecond>
  MUSTER_DEVICE static void MmaFp8(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                   float (&sums)[2][4]) {
    MUSTER_UNROLL
    for (int i = 0; i < 2; ++i) {
      MmaBf16({AsBf16<kFirst>(first[0][i]), AsBf16<kFirst>(first[1][i])},
              {AsBf16<kSecond>(second[0][i]), AsBf16<kSecond>(second[1][i])}, sums);
    }
  }

  MUSTER_DEVICE static void MmaBf16(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                    float (&sums)[2][4]) {
    Multiply(first, second, sums);
  }

  MUSTER_DEVICE static void MmaInt8(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                    int32_t (&sums)[2][4]) {
    Multiply(first, second, sums);
  }

 private:
  template <Fp8Format kFormat>
  MUSTER_DEVICE static Words<2> AsBf16(uint32_t codes) {
    constexpr Fp8Codec kCodec(kFormat);
    Words<2> pairs = {};
    MUSTER_UNROLL
    for (int i = 0; i < 4; ++i) {
      pairs[i / 2] |= std::bit_cast<uint32_t>(kCodec.Decode(codes >> 8 * i)) >> 16 << i % 2 * 16;
    }
    return pairs;
  }

  // Of two pairs of bf16, or two sets of four int8.
  MUSTER_DEVICE static void AddProducts(uint32_t a, uint32_t b, float& sum) {
    sum = Cdna::Fma(std::bit_cast<float>(a << 16), std::bit_cast<float>(b << 16), sum);
    sum =
        Cdna::Fma(std::bit_cast<float>(a & 0xffff0000), std::bit_cast<float>(b & 0xffff0000), sum);
  }
  MUSTER_DEVICE static void AddProducts(uint32_t a, uint32_t b, int32_t& sum) {
    MUSTER_UNROLL
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
    }
  }

  template <typename Sum>
  MUSTER_DEVICE static void Multiply(const Words<2> (&first)[2], const Words<2> (&second)[2],
                                     Sum (&sums)[2][4]) {
    const int lane = Cdna::Thread() % kLanes;
    // Rolled, since a kernel has dozens of these.
    MUSTER_DO_NOT_UNROLL
    for (int step = 0; step < 8; ++step) {
      // One word of the quarter of that row, from the lane that holds it.
      const auto fetch = [&](const Words<2>& own, int row) {
        const auto word = static_cast<int32_t>(step % 2 == 0 ? own[0] : own[1]);
        return static_cast<uint32_t>(Cdna::ShuffleXor(word, lane ^ (row % 8 * 4 + step / 2)));
      };
      const uint32_t rows[] = {fetch(first[0], Row(lane, 0)), fetch(first[1], Row(lane, 1))};
      MUSTER_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t column = fetch(second[i / 2], Column(lane, i));
        AddProducts(rows[0], column, sums[0][i]);
        AddProducts(rows[1], column, sums[1][i]);
      }
    }
  }
};

}  // namespace muster::kernels::hip

#endif  // MUSTER_KERNELS_HIP_GENERIC_PLATFORM_H_
