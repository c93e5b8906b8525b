#ifndef MUSTER_KERNELS_BACKEND_H_
#define MUSTER_KERNELS_BACKEND_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/accumulation.h"
#include "kernels/arguments.h"
#include "kernels/device.h"
#include "kernels/limits.h"
#include "kernels/needs.h"
#include "kernels/operations.h"
#include "kernels/status.h"

namespace muster::kernels {

struct QuantizeBlocksArgs;
struct BlockMatmulArgs;
struct GroupedMatmulArgs;
struct QuantizeInt8Args;
struct Int8MatmulArgs;
struct QuantizeAffineInt4Args;
struct AffineInt4MatmulArgs;
struct CompressSparseArgs;
struct SparseMatmulArgs;
struct QuantizeCodebookArgs;
struct DequantizeCodebookArgs;

// One implementation of the operations: a CPU path, a GPU, or a kernel under test.
class Backend {
 public:
  virtual ~Backend() = default;

  // Runs the operation whose arguments these are. On a device, that only queues it.
  template <typename Args>
  Status Run(const Args& args) const {
    if (Status status = CheckArguments(args, Demands()); !status.ok()) return status;
    if (auto reason = Lacks(NeedsOf(args))) return {Status::Code::kUnimplemented, *reason};
    return Execute(args);
  }

  // The first part of the names of this backend's cases.
  virtual std::string Name() const = 0;

  // The validation has no cases for an operation that a backend does not set out to do. The
  // default is a fixed set, so that a new operation brings an existing backend no failures.
  virtual bool Implements(Operation operation) const { return operation <= Operation::kW4a8Matmul; }

  // Why this backend cannot do that on this hardware, or nothing if it can.
  virtual std::optional<std::string> Lacks(const Needs& /*needs*/) const { return std::nullopt; }

  // What the validation's cases are fitted to.
  virtual Limits limits() const { return {}; }

  // How the operation adds up its products, from which the bound on its error follows.
  virtual Accumulation accumulation(Operation /*operation*/) const { return kF32Accumulation; }
  // The accumulation's share. Override this for a kernel that no named accumulation describes.
  virtual double AccumulationError(Operation operation, int64_t k) const;

  // Where arguments point. Null for the host's memory.
  virtual const Device* device() const { return nullptr; }
  virtual Alignments alignments() const { return {}; }
  // If so, it is spared large cases, and its speed is not reported.
  virtual bool emulated() const { return false; }

 protected:
  // These get checked arguments, which may be empty. Override all that it Implements.
  virtual Status Execute(const CastToFp8Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const CastFromFp8Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeFp8Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeMxArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const CastTransposeArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeInt4Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const PackInt4Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const UnpackInt4Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const Fp8MatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const W4a16MatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const W4a8MatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeBlocksArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const BlockMatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const GroupedMatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeInt8Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const Int8MatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeAffineInt4Args& /*args*/) const { return Missing(); }
  virtual Status Execute(const AffineInt4MatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const CompressSparseArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const SparseMatmulArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const QuantizeCodebookArgs& /*args*/) const { return Missing(); }
  virtual Status Execute(const DequantizeCodebookArgs& /*args*/) const { return Missing(); }

 private:
  Alignments Demands() const;
  Status Missing() const;
};

using Backends = std::vector<std::unique_ptr<Backend>>;

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_BACKEND_H_
