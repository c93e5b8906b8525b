// How matrix units add, after the models of MMA-Sim. Products are exact, and are aligned by the
// exponent fields of their factors.

#ifndef MUSTER_KERNELS_EMULATED_MATRIX_UNIT_H_
#define MUSTER_KERNELS_EMULATED_MATRIX_UNIT_H_

#include <cstdint>
#include <span>

#include "kernels/formats/floats.h"
#include "kernels/formats/fp8.h"

namespace muster::kernels::emulated {

struct Factor {
  float value;
  // The power of two of its exponent field, which is above a subnormal's own. Zero for zero.
  float power;
};

Factor FactorOf(FloatType type, uint16_t bits);
// By code.
std::span<const Factor, 256> FactorsOf(Fp8Format format);

// Gives the factor of the lowest byte of a register.
inline auto Fp8Decoder(Fp8Format format) {
  return [factors = FactorsOf(format)](uint64_t bits) { return factors[bits & 0xff]; };
}

// NVIDIA's. The products and the sum so far are aligned to the greatest exponent among them, cut to
// so many fraction bits, and added; the result is cut again.
float AddProducts(float sum, const Factor* a, const Factor* b, int count, int fraction_bits);

// CDNA 3's. The products are aligned, cut to 24 fraction bits and added without the sum so far; on
// fp8, the even and the odd ones apart. The parts are then aligned to each other, which rounds them
// down, and their total is rounded to nearest.
float AddProductsOnCdna(float sum, const Factor* a, const Factor* b, int count, bool fp8);

}  // namespace muster::kernels::emulated

#endif  // MUSTER_KERNELS_EMULATED_MATRIX_UNIT_H_
