#include "kernels/binding/stated_limits.h"

#include <bit>
#include <tuple>
#include <utility>

#include "kernels/binding/errors.h"

namespace muster::kernels::binding {
namespace {

template <typename T>
using Choices = std::vector<std::pair<std::string_view, T>>;

template <typename T>
std::vector<T> Chosen(const Request& request, const char* option, const Choices<T>& choices) {
  std::vector<T> chosen;
  for (const std::string& given : request.List(option)) {
    const size_t before = chosen.size();
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == given) chosen.push_back(value);
      names += Concat(names.empty() ? "" : ", ", name);
    }
    if (chosen.size() == before) {
      throw ValueError(option, ": \"", given, "\" is not one of ", names);
    }
  }
  return chosen;
}

template <typename T>
T OneOf(const Request& request, const char* option, const Choices<T>& choices) {
  request.Text(option);
  return Chosen(request, option, choices)[0];
}

std::optional<bool> OptionalFlag(const Request& request, const char* option) {
  if (request.List(option).empty()) return std::nullopt;
  return request.Flag(option);
}

}  // namespace

Limits StatedLimits(const Request& request) {
  Choices<FloatType> types;
  for (const FloatType type : kFloatTypes) types.emplace_back(NameOf(type), type);
  Choices<Fp8Format> formats;
  for (const Fp8Format format : kFp8Formats) formats.emplace_back(Spec(format).name, format);
  Choices<BlockRecipe> recipes;
  for (const BlockRecipe& recipe : kBlockRecipes) recipes.emplace_back(recipe.name, recipe);
  const std::vector<int64_t> multiples = request.Integers("multiples");
  if (multiples.size() != 3) throw ValueError("multiples: those of m, n and k are needed");

  Limits limits;
  limits.multiples = {multiples[0], multiples[1], multiples[2]};
  limits.inputs = Chosen(request, "inputs", types);
  limits.outputs = Chosen(request, "outputs", types);
  limits.row_scales = OneOf<RowScales>(request, "scales",
                                       {{"any", RowScales::kAny},
                                        {"tensor", RowScales::kNeither},
                                        {"row", RowScales::kBoth},
                                        {"alike", RowScales::kBothOrNeither}});
  limits.bias = OneOf<BiasTypes>(
      request, "bias",
      {{"any", BiasTypes::kAny}, {"none", BiasTypes::kNone}, {"as_out", BiasTypes::kOutputType}});
  limits.zero_points = OptionalFlag(request, "zero_points");
  limits.formats = Chosen(request, "formats", formats);
  limits.recipes = Chosen(request, "recipes", recipes);
  limits.group_sizes = request.Integers("group_sizes");
  if (const std::optional<bool> saturate = OptionalFlag(request, "saturate")) {
    limits.overflow = *saturate ? Overflow::kSaturate : Overflow::kNonFinite;
  }
  limits.empty = request.Flag("empty");
  limits.non_finite = request.Flag("non_finite");
  std::tie(limits.contiguous, limits.column_major) = OneOf<std::pair<bool, bool>>(
      request, "strides",
      {{"any", {false, true}}, {"rows", {false, false}}, {"contiguous", {true, false}}});
  limits.deterministic = request.Flag("deterministic");
  limits.own_recipe = request.Flag("own_recipe");
  ThrowUnlessOk(limits.Check());
  return limits;
}

Alignments StatedAlignments(const Request& request) {
  const std::vector<int64_t> bytes = request.Integers("alignment");
  if (bytes.size() != 1 || bytes[0] > 256 ||
      !std::has_single_bit(static_cast<uint64_t>(bytes[0]))) {
    throw ValueError("alignment: it must be a power of two, up to 256");
  }
  return {bytes[0], bytes[0]};
}

}  // namespace muster::kernels::binding
