// The codebook quantiser from its definition, an element at a time. Arguments must be valid.

#ifndef MUSTER_KERNELS_REFERENCE_CODEBOOK_H_
#define MUSTER_KERNELS_REFERENCE_CODEBOOK_H_

#include "kernels/operations/codebook.h"

namespace muster::kernels::reference {

// By an element's row and column.
uint8_t CodeAt(const CodebookIn& matrix, int64_t row, int64_t col);

// Of two entries that are as near, the greater.
uint8_t NearestEntry(std::span<const float> codebook, double value);

// The codes of a block whose scale is NaN are 0.
void QuantizeCodebook(const QuantizeCodebookArgs& args);
void DequantizeCodebook(const DequantizeCodebookArgs& args);

}  // namespace muster::kernels::reference

#endif  // MUSTER_KERNELS_REFERENCE_CODEBOOK_H_
