#ifndef MUSTER_KERNELS_BINDING_REQUEST_H_
#define MUSTER_KERNELS_BINDING_REQUEST_H_

#include <cfenv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/binding/interface.h"
#include "kernels/binding/tensor.h"

namespace muster::kernels::binding {

// One call of the C interface. What is missing or malformed throws. While it lasts, subnormals are
// not flushed to zero, as a caller may have chosen for its own work, except in calls back.
class Request {
 public:
  Request(const MusterArguments& arguments, MusterCallback callback);
  ~Request();
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  std::optional<Tensor> Find(std::string_view name) const;
  Tensor Get(std::string_view name) const;

  // All the values of an option, which are none if it is not given.
  std::vector<std::string> List(std::string_view name) const;
  std::vector<int64_t> Integers(std::string_view name) const;
  std::string Text(std::string_view name) const;
  double Number(std::string_view name) const;
  bool Flag(std::string_view name) const { return Number(name) != 0; }

  // Returns whether the caller did the operation.
  bool CallBack(const char* operation, std::span<MusterTensor> tensors,
                std::span<const MusterOption> options = {}) const;

 private:
  std::span<const MusterTensor> tensors_;
  std::span<const MusterOption> options_;
  MusterCallback callback_;
  mutable std::fenv_t callers_environment_ = {};
};

}  // namespace muster::kernels::binding

#endif  // MUSTER_KERNELS_BINDING_REQUEST_H_
