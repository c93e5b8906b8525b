// The choice of a path. elementwise.cc and matmul.cc hold the operations.

#include "kernels/cpu/backend.h"

#include "kernels/cpu/affine_int4.h"
#include "kernels/cpu/block_scaled.h"
#include "kernels/cpu/codebook.h"
#include "kernels/cpu/float_mode.h"
#include "kernels/cpu/int8.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/sparse.h"

namespace muster::kernels::cpu {
namespace {

struct PathFacts {
  const char* name;
  const char* needs;
};
constexpr std::array<PathFacts, kPaths.size()> kFacts = {{
    {"portable", ""},
    {"avx2", "needs an x86-64 CPU with AVX2, FMA and F16C"},
    {"avx512", "needs an x86-64 CPU with AVX-512 VNNI and VBMI"},
}};

const Routines* RoutinesOf(Path path) {
  if (path == Path::kPortable) return &PortableRoutines();
  return path == Path::kAvx2 ? Avx2Routines() : Avx512Routines();
}

}  // namespace

Path FastestPath() {
  Path fastest = Path::kPortable;
  for (const Path path : kPaths) fastest = RoutinesOf(path) != nullptr ? path : fastest;
  return fastest;
}

CpuBackend::CpuBackend(Path path, Threads threads)
    : path_(path), routines_(RoutinesOf(path)), threads_(threads) {}

std::string CpuBackend::Name() const {
  const std::string path = kFacts[static_cast<size_t>(path_)].name;
  return threads_.count > 1 ? path + "-" + std::to_string(threads_.count) + "t" : path;
}

bool CpuBackend::Implements(Operation operation) const {
  // The rest have only portable kernels, which the other paths run but do not validate again.
  return path_ == Path::kPortable || operation <= Operation::kGroupedMatmul;
}

std::optional<std::string> CpuBackend::Lacks(const Needs& /*needs*/) const {
  if (routines_ != nullptr) return std::nullopt;
  return kFacts[static_cast<size_t>(path_)].needs;
}

Status CpuBackend::Execute(const QuantizeBlocksArgs& args) const {
  const DefaultFloatMode mode;
  return QuantizeBlocks(args, path_, threads_);
}

Status CpuBackend::Execute(const BlockMatmulArgs& args) const {
  const DefaultFloatMode mode;
  return BlockMatmul(args, path_, threads_);
}

Status CpuBackend::Execute(const GroupedMatmulArgs& args) const {
  const DefaultFloatMode mode;
  return GroupedMatmul(args, path_, threads_);
}

Status CpuBackend::Execute(const QuantizeInt8Args& args) const {
  const DefaultFloatMode mode;
  return QuantizeInt8(args, threads_);
}

Status CpuBackend::Execute(const Int8MatmulArgs& args) const {
  const DefaultFloatMode mode;
  return Int8Matmul(args, threads_);
}

Status CpuBackend::Execute(const QuantizeAffineInt4Args& args) const {
  const DefaultFloatMode mode;
  return QuantizeAffineInt4(args, threads_);
}

Status CpuBackend::Execute(const AffineInt4MatmulArgs& args) const {
  const DefaultFloatMode mode;
  return AffineInt4Matmul(args, threads_);
}

Status CpuBackend::Execute(const CompressSparseArgs& args) const {
  const DefaultFloatMode mode;
  return CompressSparse(args, threads_);
}

Status CpuBackend::Execute(const SparseMatmulArgs& args) const {
  const DefaultFloatMode mode;
  return SparseMatmul(args, threads_);
}

Status CpuBackend::Execute(const QuantizeCodebookArgs& args) const {
  const DefaultFloatMode mode;
  return QuantizeCodebook(args, threads_);
}

Status CpuBackend::Execute(const DequantizeCodebookArgs& args) const {
  const DefaultFloatMode mode;
  return DequantizeCodebook(args, threads_);
}

}  // namespace muster::kernels::cpu
