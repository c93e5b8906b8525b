#ifndef MUSTER_TESTS_KERNELS_LIMITED_BACKEND_H_
#define MUSTER_TESTS_KERNELS_LIMITED_BACKEND_H_

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/validate/cases.h"
#include "tests/kernels/altered_backend.h"

namespace muster::kernels::validate {

// An AlteredBackend that states limits.
template <typename Args>
class LimitedBackend : public AlteredBackend<Args> {
 public:
  explicit LimitedBackend(
      Limits limits, typename AlteredBackend<Args>::Replacement replacement =
                         [](auto args, const auto& real) { real(args); })
      : AlteredBackend<Args>(std::move(replacement)), limits_(std::move(limits)) {}

  Limits limits() const override { return limits_; }

 private:
  Limits limits_;
};

inline Result RunNamed(const std::string& name, const Backend& backend) {
  static const std::vector<Case> cases = AllCases();
  return RunCase(cases.at(std::ranges::find(cases, name, &Case::name) - cases.begin()), backend);
}

}  // namespace muster::kernels::validate

#endif  // MUSTER_TESTS_KERNELS_LIMITED_BACKEND_H_
