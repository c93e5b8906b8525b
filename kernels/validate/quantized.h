// Holds a quantiser to what every recipe must keep, whichever one chose its scales:
//
// - Each scale is finite and positive.
// - It suits its block. The block spans at least half of the codes' range, and passes its end by at
//   most half a step and the scale's own rounding. With a scale that is a power of two, the block
//   spans at least a quarter, and at most sqrt(2) times the range.
// - Each code is the nearest to input / scale, or either neighbour within rounding of a tie.
//   A symmetric grid may leave out its least code, such as -128, if it does so throughout.
// - A NaN or an infinity does not come back as a number. Its block may have any scale, but what
//   does come back as a number must have the nearest code.

#ifndef MUSTER_KERNELS_VALIDATE_QUANTIZED_H_
#define MUSTER_KERNELS_VALIDATE_QUANTIZED_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/formats/elements.h"
#include "kernels/validate/trial.h"

namespace muster::kernels::validate {

// An element stands for (code - zero point) * scale.
struct Quantized {
  using At = std::function<double(int64_t row, int64_t col)>;

  int64_t rows;
  int64_t cols;
  // At least 1. The blocks at the last row or column may be cut short.
  int64_t block_rows;
  int64_t block_cols;
  std::vector<double> levels;  // The finite values of the codes, ascending; at least two.

  At input;
  At code;             // Its value.
  At scale;            // By a block's row and column, with the tensor's scale if there is one.
  At zero_point = {};  // Likewise, and it need not be whole. Without it, the grid is symmetric.

  // The narrowest type in which the quantiser may have rounded input / scale.
  FloatType arithmetic = FloatType::kF32;
  // The relative error of a stored scale. This is bf16's, twice; e4m3fn's is 2^-4.
  double scale_rounding = 0x1p-7;
  // Recipes keep scales away from zero. So a block may be scaled as if it reached this magnitude,
  // which is vLLM's floor and above the others', or have any scale up to `least_scale`. A block of
  // zeros may have any scale at all.
  double least_magnitude = 0x1p-9;
  double least_scale = 0;
};

// The buffer must outlive this.
Quantized::At ValuesOf(const GuardedBytes& buffer);

std::vector<double> LevelsOf(ElementFormat format);
std::vector<double> LevelsOf(Fp8Format format);
std::vector<double> IntegerLevels(int least, int greatest);

// A failure names the worst block or element. The metrics are `elements`, `mismatches` and
// `end_to_end_sqnr_db`.
Result CheckQuantized(const Quantized& quantized);
// The same as part of a trial.
void ExpectQuantized(Trial& trial, const Quantized& quantized);

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_QUANTIZED_H_
