#ifndef MUSTER_KERNELS_CPU_BACKEND_H_
#define MUSTER_KERNELS_CPU_BACKEND_H_

#include <array>

#include "kernels/backend.h"
#include "kernels/cpu/threads.h"

namespace muster::kernels::cpu {

struct Routines;

// From the slowest to the fastest.
enum class Path : uint8_t { kPortable, kAvx2, kAvx512 };
inline constexpr std::array kPaths = {Path::kPortable, Path::kAvx2, Path::kAvx512};

// The fastest path that this machine can run.
Path FastestPath();

// The operations on this machine's cores. Several threads may use one backend at once. No result
// depends on the caller's rounding mode, or on whether it flushes subnormals.
class CpuBackend : public Backend {
 public:
  // A path that this machine cannot run gives a backend that lacks every operation.
  explicit CpuBackend(Path path = FastestPath(), Threads threads = {});

  // "avx2" on one thread; "avx2-3t" on three.
  std::string Name() const override;
  bool Implements(Operation operation) const override;
  std::optional<std::string> Lacks(const Needs& needs) const override;

 protected:
  Status Execute(const CastToFp8Args& args) const override;
  Status Execute(const CastFromFp8Args& args) const override;
  Status Execute(const QuantizeFp8Args& args) const override;
  Status Execute(const QuantizeMxArgs& args) const override;
  Status Execute(const CastTransposeArgs& args) const override;
  Status Execute(const QuantizeInt4Args& args) const override;
  Status Execute(const PackInt4Args& args) const override;
  Status Execute(const UnpackInt4Args& args) const override;
  Status Execute(const Fp8MatmulArgs& args) const override;
  Status Execute(const W4a16MatmulArgs& args) const override;
  Status Execute(const W4a8MatmulArgs& args) const override;
  Status Execute(const QuantizeBlocksArgs& args) const override;
  Status Execute(const BlockMatmulArgs& args) const override;
  Status Execute(const GroupedMatmulArgs& args) const override;
  Status Execute(const QuantizeInt8Args& args) const override;
  Status Execute(const Int8MatmulArgs& args) const override;
  Status Execute(const QuantizeAffineInt4Args& args) const override;
  Status Execute(const AffineInt4MatmulArgs& args) const override;
  Status Execute(const CompressSparseArgs& args) const override;
  Status Execute(const SparseMatmulArgs& args) const override;
  Status Execute(const QuantizeCodebookArgs& args) const override;
  Status Execute(const DequantizeCodebookArgs& args) const override;

 private:
  Path path_;
  const Routines* routines_;  // Null when this machine cannot run the path.
  Threads threads_;
};

}  // namespace muster::kernels::cpu

#endif  // MUSTER_KERNELS_CPU_BACKEND_H_
