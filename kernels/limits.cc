#include "kernels/limits.h"

#include <algorithm>
#include <numeric>

#include "kernels/concat.h"

namespace muster::kernels {
namespace {

// Rounding every size up to more than this would make the cases too large to run.
constexpr int64_t kLargestMultiple = 4096;

template <typename T>
bool Accepts(const std::vector<T>& accepted, T value) {
  return accepted.empty() || std::ranges::count(accepted, value) != 0;
}

FloatType FitType(const std::vector<FloatType>& accepted, FloatType type) {
  return Accepts(accepted, type) ? type : accepted.front();
}

int64_t FitSize(int64_t size, int64_t multiple, bool may_be_zero) {
  return RoundUp(std::max<int64_t>(size, may_be_zero ? 0 : 1), multiple);
}

bool IsMatmul(const Needs& needs) { return needs.shape != Shape{}; }

}  // namespace

Status Limits::Check() const {
  for (const int64_t multiple : {multiples.m, multiples.n, multiples.k}) {
    if (multiple >= 1 && multiple <= kLargestMultiple) continue;
    return {Status::Code::kInvalidArgument,
            Concat("limits.multiples: ", multiple, " is not from 1 to ", kLargestMultiple)};
  }
  return {};
}

std::optional<std::string> Limits::Excludes(const Needs& needs) const {
  for (const Fp8Format format : needs.formats) {
    if (!Accepts(formats, format)) return Concat("it does not take ", Spec(format).name);
  }
  for (const BlockFormat& format : needs.blocks) {
    const auto fits = [&](const BlockRecipe& recipe) {
      return recipe.format == format && recipe.rounding == needs.rounding.value_or(recipe.rounding);
    };
    if (!recipes.empty() && std::ranges::none_of(recipes, fits)) return "it takes other recipes";
  }
  if (needs.group_size && !Accepts(group_sizes, *needs.group_size)) {
    return Concat("it does not take groups of ", *needs.group_size);
  }
  if (overflow && needs.overflow && overflow != needs.overflow) {
    return overflow == Overflow::kSaturate ? "it always saturates" : "it never saturates";
  }
  if (needs.type && needs.operation == Operation::kCastToFp8 && !Accepts(inputs, *needs.type)) {
    return Concat("it does not take ", NameOf(*needs.type));
  }
  if (needs.type && needs.operation == Operation::kCastFromFp8 && !Accepts(outputs, *needs.type)) {
    return Concat("it does not give ", NameOf(*needs.type));
  }
  const auto [m, n, k] = needs.shape;
  if (!empty && (needs.empty || (IsMatmul(needs) && m * n * k == 0))) {
    return "it takes no empty operand";
  }
  if (!non_finite && needs.non_finite) return "it takes no NaN or infinity";
  return std::nullopt;
}

Needs Limits::Fit(Needs needs) const {
  if (needs.type && needs.operation != Operation::kCastFromFp8) {
    needs.type = FitType(inputs, *needs.type);
  }
  if (needs.zero_points && zero_points) needs.zero_points = zero_points;
  if (row_scales != RowScales::kAny) {
    const bool by_row = row_scales == RowScales::kBothOrNeither ? needs.a_by_row || needs.b_by_row
                                                                : row_scales == RowScales::kBoth;
    // Only where the operation has the choice.
    using enum Operation;
    const Operation operation = needs.operation;
    const bool both =
        operation == kFp8Matmul || operation == kInt8Matmul || operation == kSparseMatmul;
    if (both || operation == kW4a8Matmul || operation == kQuantizeInt8) needs.a_by_row = by_row;
    if (both) needs.b_by_row = by_row;
  }
  if (!IsMatmul(needs)) return needs;
  needs.shape = {FitRows(needs.shape.m), FitSize(needs.shape.n, multiples.n, empty),
                 FitCols(needs.shape.k, needs.group_size.value_or(1))};
  needs.out = FitType(outputs, needs.out);
  if (bias == BiasTypes::kNone) needs.bias.reset();
  if (bias == BiasTypes::kOutputType && needs.bias) needs.bias = needs.out;
  return needs;
}

int64_t Limits::FitRows(int64_t rows) const { return FitSize(rows, multiples.m, empty); }

int64_t Limits::FitCols(int64_t cols, int64_t step) const {
  // A last group may be cut short, if the case means it to be.
  return FitSize(cols, cols % step == 0 ? std::lcm(multiples.k, step) : multiples.k, empty);
}

std::string DescribeFit(const Needs& before, const Needs& after) {
  std::string text;
  const auto add = [&](const auto&... parts) {
    text += Concat(text.empty() ? "" : ", ", parts...);
  };
  if (before.shape != after.shape) add(after.shape.m, "x", after.shape.n, "x", after.shape.k);
  if (after.type && before.type != after.type) add(NameOf(*after.type), " input");
  if (before.out != after.out) add(NameOf(after.out), " output");
  if (before.a_by_row != after.a_by_row || before.b_by_row != after.b_by_row) {
    add(after.a_by_row ? "scales by row" : "scales by tensor");
  }
  if (before.bias != after.bias) add(after.bias ? NameOf(*after.bias) : "no", " bias");
  if (before.zero_points != after.zero_points) {
    add(after.zero_points == true ? "zero points" : "no zero points");
  }
  return text;
}

}  // namespace muster::kernels
