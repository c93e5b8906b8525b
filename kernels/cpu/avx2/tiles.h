// The arithmetic inside the blocked matmul. A tile is a panel of A times a strip of B.

#ifndef MUSTER_KERNELS_CPU_AVX2_TILES_H_
#define MUSTER_KERNELS_CPU_AVX2_TILES_H_

#include <cstdint>
#include <memory>

#include "kernels/cpu/gemm.h"

namespace muster::kernels::cpu::avx2 {

// Twelve vectors of sums, two of A, a broadcast of B and a product fill the sixteen registers.
inline constexpr int64_t kPanel = 16;
inline constexpr int64_t kStrip = 6;
inline constexpr int64_t kPanelFloats = kPanel * kDepthBlock;

// Holds some panels of A in the form that it multiplies. Panels and strips arrive as aligned rows
// of kDepthBlock floats, zero beyond `depth`. A function returns false if it cannot take the
// values.
class Tiles {
 public:
  // Where to add the products of one strip with consecutive panels.
  struct Target {
    int64_t first_panel;
    int64_t panels;
    float* sums;     // For the first panel: kPanel floats for each row of the strip.
    int64_t stride;  // From one panel's sums to the next's.
  };

  virtual ~Tiles() = default;

  // Threads may pack different panels at once.
  virtual bool PackPanel(int64_t index, const float* rows, int64_t depth) = 0;
  virtual bool MultiplyStrip(const float* strip, int64_t depth, const Target& target) const = 0;
};

using MakeTiles = std::unique_ptr<Tiles> (*)(int64_t panels);

// For tiles that take any values.
void MultiplyBy(MakeTiles make_tiles, const Gemm& gemm, const Threads& threads);

// Takes any values.
std::unique_ptr<Tiles> MakeFloatTiles(int64_t panels);

// Takes finite fp8 values, and is the faster where SuitsIntegerTiles says so.
std::unique_ptr<Tiles> MakeIntegerTiles(int64_t panels);
bool SuitsIntegerTiles(const Gemm& gemm);

}  // namespace muster::kernels::cpu::avx2

#endif  // MUSTER_KERNELS_CPU_AVX2_TILES_H_
