#include "kernels/validate/cases.h"

#include "kernels/concat.h"

namespace muster::kernels::validate {

std::vector<Case> AllCases() {
  std::vector<Case> cases;
  AddCastCases(cases);
  AddQuantizeCases(cases);
  AddInt4Cases(cases);
  AddFp8MatmulCases(cases);
  AddInt4MatmulCases(cases);
  AddQuantizeBlocksCases(cases);
  AddBlockMatmulCases(cases);
  AddInt8Cases(cases);
  AddAffineInt4Cases(cases);
  AddSparseCases(cases);
  AddCodebookCases(cases);
  AddHugeCases(cases);
  return cases;
}

void RepeatUnderAllConditions(std::vector<Case>& cases) {
  constexpr std::pair<const char*, Conditions> kOthers[] = {
      {"contiguous", {Layout::kContiguous}},
      {"guard_page", {Layout::kGuardPage}},
      {"far_rows", {Layout::kFarRows}},
      {"transposed", {Layout::kTransposed}},
      {"other_stream", {Layout::kPadded, Launch::kOtherStream}},
      {"graph", {Layout::kPadded, Launch::kGraph}}};
  const Case plain = cases.back();
  for (const auto& [name, conditions] : kOthers) {
    cases.push_back(
        {Concat(plain.name, "/", name), plain.needs, plain.body, plain.tier, conditions});
  }
}

std::string NameOf(const Shape& shape) { return Concat(shape.m, "x", shape.n, "x", shape.k); }

Tier TierOf(const Shape& shape) {
  return shape.m * shape.n * shape.k > 1 << 24 ? Tier::kLarge : Tier::kSmall;
}

}  // namespace muster::kernels::validate
