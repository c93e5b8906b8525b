// The codebooks in which low-bit optimisers keep their moments. `bits` is 4 or 8.

#ifndef MUSTER_KERNELS_FORMATS_CODEBOOK_H_
#define MUSTER_KERNELS_FORMATS_CODEBOOK_H_

#include <algorithm>
#include <cmath>
#include <vector>

namespace muster::kernels {

// The dynamic type of Dettmers et al., "8-bit Optimizers via Block-wise Quantization": 0, 1, and
// the middles of equal parts of each decade under 1. Each decade has half as many as the one above
// it.
inline std::vector<float> DynamicCodebook(int bits, bool is_signed) {
  std::vector<float> entries = {0, 1};
  for (int decade = 0; decade < bits - 1; ++decade) {
    const int parts = 1 << (bits - decade - (is_signed ? 2 : 1));
    for (int part = 0; part < parts; ++part) {
      const double entry = (0.1 + 0.9 * (part + 0.5) / parts) / std::pow(10, decade);
      entries.push_back(static_cast<float>(entry));
      if (is_signed) entries.push_back(-entries.back());
    }
  }
  std::ranges::sort(entries);
  return entries;
}

// Equal steps up to 1, for a second moment. It has no zero, since the optimiser divides by it.
inline std::vector<float> LinearCodebook(int bits) {
  std::vector<float> entries;
  for (int step = 1; step <= 1 << bits; ++step) {
    entries.push_back(std::ldexp(static_cast<float>(step), -bits));
  }
  return entries;
}

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FORMATS_CODEBOOK_H_
