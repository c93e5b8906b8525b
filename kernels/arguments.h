// The checks that stand before every backend.

#ifndef MUSTER_KERNELS_ARGUMENTS_H_
#define MUSTER_KERNELS_ARGUMENTS_H_

#include "kernels/operations.h"
#include "kernels/status.h"

namespace muster::kernels {

// What a backend demands, in bytes, of where each row of a matmul's arguments starts: a power of
// two, up to 256. Everything else needs only the alignment of its own type.
struct Alignments {
  int64_t operands = 1;       // The values or codes of A and B.
  int64_t epilogue = 1;       // The output, the bias, and f32 scales.
  bool column_major = false;  // Backend::Run sets this from the Limits.
};

Status CheckArguments(const CastToFp8Args& args, Alignments alignments);
Status CheckArguments(const CastFromFp8Args& args, Alignments alignments);
Status CheckArguments(const QuantizeFp8Args& args, Alignments alignments);
Status CheckArguments(const QuantizeMxArgs& args, Alignments alignments);
Status CheckArguments(const CastTransposeArgs& args, Alignments alignments);
Status CheckArguments(const QuantizeInt4Args& args, Alignments alignments);
Status CheckArguments(const PackInt4Args& args, Alignments alignments);
Status CheckArguments(const UnpackInt4Args& args, Alignments alignments);
Status CheckArguments(const Fp8MatmulArgs& args, Alignments alignments);
Status CheckArguments(const W4a16MatmulArgs& args, Alignments alignments);
Status CheckArguments(const W4a8MatmulArgs& args, Alignments alignments);

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_ARGUMENTS_H_
