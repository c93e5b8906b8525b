#include "kernels/backend.h"

namespace muster::kernels {

double Backend::AccumulationError(Operation operation, int64_t k) const {
  return accumulation(operation).share(k);
}

Alignments Backend::Demands() const {
  Alignments demands = alignments();
  demands.column_major = limits().column_major;
  return demands;
}

Status Backend::Missing() const {
  return {Status::Code::kUnimplemented, Name() + " does not implement this operation"};
}

}  // namespace muster::kernels
