// The block-scaled matmul and its grouped form, for the pairs of formats that the recipes give.

#include <algorithm>

#include "kernels/concat.h"
#include "kernels/reference/block_scaled.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/block_scaled_operands.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

using enum BlockPattern;
using enum FloatType;

struct Pair {
  BlockRecipe a;
  BlockRecipe b;
};

struct Groups {
  const char* name;
  std::vector<int32_t> ends;
  int64_t rows = ends.empty() ? 0 : ends.back();
  bool share_tensor_scale = false;
};

struct Output {
  FloatType type = kF32;
  bool aligned = false;  // More than the backend asks for.
};

void Compare(Trial& trial, Operation operation, const OperandsSetup& setup,
             std::span<const reference::Dot> expected, const FloatBuffer& out) {
  if (IsExact(setup.pattern)) return ExpectExact(trial, expected, out);
  ExpectWithinBound(trial, operation, setup.shape.k, expected, out);
}

void CheckPlain(Trial& trial, const OperandsSetup& setup, const BlockOperands& operands,
                FloatBuffer& out) {
  constexpr Operation kOperation = Operation::kBlockMatmul;
  const auto args = [&](Stage& on) {
    return BlockMatmulArgs{operands.a.In(on), operands.b.In(on), on.Out(out)};
  };
  Stage host;
  const std::vector<reference::Dot> expected =
      reference::Matmul(args(host), trial.backend().accumulation(kOperation).subnormals);
  if (trial.Run(args)) Compare(trial, kOperation, setup, expected, out);
}

void CheckGrouped(Trial& trial, const OperandsSetup& setup, const BlockOperands& operands,
                  const Groups& groups, FloatBuffer& out) {
  constexpr Operation kOperation = Operation::kGroupedMatmul;
  // The multiple that a backend wants of M holds for each group.
  Buffer<int32_t> ends("ends", 1, setup.groups);
  int64_t used = 0;
  ends.Fill([&](int64_t, int64_t group) {
    int64_t end = groups.ends[group];
    if (end > 0 && end <= groups.rows) end = RoundUp(end, trial.limits().multiples.m);
    used = std::clamp(end, used, out.rows());
    return static_cast<int32_t>(end);
  });
  out.set_specified_rows(used);
  const auto args = [&](Stage& on) {
    return GroupedMatmulArgs{operands.a.In(on), operands.b.In(on), FirstRow(on.In(ends)),
                             on.Out(out)};
  };
  Stage host;
  const std::vector<reference::Dot> expected =
      reference::Matmul(args(host), trial.backend().accumulation(kOperation).subnormals);
  if (!trial.Run(args)) return;
  FloatBuffer specified("out", out.type(), used, out.cols());
  for (int64_t row = 0; row < used; ++row) {
    std::ranges::copy(out.RowBytes(row), specified.RowBytes(row).begin());
  }
  Compare(trial, kOperation, setup, expected, specified);
}

void Check(Trial& trial, BlockPattern pattern, const Needs& needs, bool aligned,
           const std::optional<Groups>& groups) {
  OperandsSetup setup = {pattern, needs.blocks[0], needs.blocks[1], needs.shape};
  if (groups) {
    setup.groups = std::ssize(groups->ends);
    setup.share_tensor_scale = groups->share_tensor_scale;
  }
  const Alignments alignments = trial.backend().alignments();
  const BlockOperands operands = MakeOperands(trial.random(), setup, alignments.operands);
  FloatBuffer out("out", needs.out, needs.shape.m, needs.shape.n,
                  std::max(alignments.epilogue, aligned ? kVectorAlignment : 1));
  if (groups) return CheckGrouped(trial, setup, operands, *groups, out);
  CheckPlain(trial, setup, operands, out);
}

void Add(std::vector<Case>& cases, const Pair& pair, BlockPattern pattern, Shape shape,
         Output output = {}, const std::optional<Groups>& groups = {}) {
  const Operation operation = groups ? Operation::kGroupedMatmul : Operation::kBlockMatmul;
  Needs needs = BlockNeeds(operation, std::array{pair.a.format, pair.b.format}, shape, output.type);
  needs.non_finite = pattern == kNonFinite || pattern == kNanScales;
  // There are many formats, so emulation gets less of each than TierOf would give it.
  const int64_t tiled_rows = std::max(shape.m, 16 * (groups ? std::ssize(groups->ends) : 1));
  const bool large = tiled_rows * shape.n * shape.k > 1 << 22;
  cases.push_back(
      {Concat(groups ? "grouped_matmul/" : "block_matmul/", pair.a.name, "-", pair.b.name, "/",
              NameOf(output.type), output.aligned ? "_aligned/" : "/", NameOf(pattern), "/",
              groups ? Concat(groups->name, "/") : "", NameOf(shape)),
       needs,
       [=](Trial& trial) { Check(trial, pattern, trial.Fit(needs), output.aligned, groups); },
       large ? Tier::kLarge : Tier::kSmall});
}

// The first recipe of each format, since a matmul does not care how scales were rounded.
std::vector<BlockRecipe> DistinctFormats() {
  std::vector<BlockRecipe> distinct;
  for (const BlockRecipe& recipe : kBlockRecipes) {
    if (std::ranges::count(distinct, recipe.format, &BlockRecipe::format) == 0) {
      distinct.push_back(recipe);
    }
  }
  return distinct;
}

// Weights in a format meet activations in the same, but with blocks of one row if there are such.
Pair UsualPair(const BlockRecipe& weights) {
  BlockFormat format = weights.format;
  format.block_rows = 1;
  const auto* found = std::ranges::find(kBlockRecipes, format, &BlockRecipe::format);
  return {found == kBlockRecipes.end() ? weights : *found, weights};
}

// No hardware mixes an fnuz format with another kind.
bool GoTogether(const BlockFormat& a, const BlockFormat& b) {
  const auto is_fnuz = [](const BlockFormat& format) {
    const std::optional<Fp8Format> fp8 = Spec(format.element).fp8;
    return fp8 && IsFnuz(*fp8);
  };
  return a.block_cols == b.block_cols && is_fnuz(a) == is_fnuz(b);
}

// Enough rows for a second block, which is cut short.
int64_t RaggedRows(const BlockRecipe& recipe) { return recipe.format.block_rows + 18; }

// Odd, and with a last block that is cut short whatever the format.
constexpr int64_t kRaggedDepth = 301;

void AddUsualPair(std::vector<Case>& cases, const Pair& pair) {
  const BlockFormat& format = pair.b.format;
  const int64_t n = RaggedRows(pair.b);
  std::vector patterns = {kFarScales, kNonFinite, kBell, kPositive, kAnyFinite, kSubnormal};
  patterns.push_back(format.scale == ScaleFormat::kE8m0fnu ? kNanScales : kSignedScales);
  if (Spec(format.element).bits < 8) patterns.push_back(kSpareBits);
  // Kernels change strategy with M, so each pattern meets few rows and several.
  for (const BlockPattern pattern : patterns) {
    Add(cases, pair, pattern, {3, pattern == kNonFinite ? n : 13, kRaggedDepth});
    Add(cases, pair, pattern, {14, 15, kRaggedDepth});
  }
  for (const int64_t m : {1, 2, 4, 37}) Add(cases, pair, kExact, {m, n, kRaggedDepth});
  // Production kernels take only whole blocks, and give 16 bits.
  const Shape round = {16, std::max<int64_t>(format.block_rows, 32), 256};
  Add(cases, pair, kExact, round, {kBf16, /*aligned=*/true});
  Add(cases, pair, kPositive, round, {kF16, /*aligned=*/true});

  const Groups ragged = {"ragged", {5, 5, 6, 25, 25, 25, 28}};
  Add(cases, pair, kExact, {ragged.rows, n, format.block_cols + 21}, {}, ragged);
}

void AddShapes(std::vector<Case>& cases, const Pair& pair) {
  constexpr Shape kEdges[] = {{0, 5, 7},    {5, 0, 7},     {5, 7, 0},     {1, 1, 1},    {5, 7, 2},
                              {2, 9, 8191}, {259, 25, 33}, {17, 390, 17}, {70, 67, 531}};
  for (const Shape& shape : kEdges) Add(cases, pair, kExact, shape);
  Add(cases, pair, kBell, {21, 19, 150}, {kBf16});
  Add(cases, pair, kExact, {9, RaggedRows(pair.b), 165});
  RepeatUnderAllConditions(cases);
  // A kernel for few rows is often another kernel.
  Add(cases, pair, kExact, {3, 7, 165});
  RepeatUnderAllConditions(cases);
  // Long sums of one sign, which an accumulator that is narrower than f32 cannot hold.
  for (const int64_t m : {1, 16}) Add(cases, pair, kPositive, {m, 16, 4096});
  // Many tiles and a deep K, in which a stale stage of a pipeline shows.
  Add(cases, pair, kExact, {272, 272, 1024}, {kF32, /*aligned=*/true});
  // DeepSeek-V3's projection to its latent keys, whose N is no multiple of 128.
  Add(cases, pair, kExact, {1, 576, 7168}, {kBf16, /*aligned=*/true});
}

void AddGroups(std::vector<Case>& cases, const Pair& pair) {
  // As in decoding: more groups than a warp has lanes, with no row or a few in each.
  Groups many = {"many", {}};
  for (int group = 0; group < 70; ++group) {
    many.rows += group % 5 == 3 ? group % 3 + 1 : 0;
    many.ends.push_back(static_cast<int32_t>(many.rows));
  }
  const Groups layouts[] = {
      {"none", {}},
      {"all_empty", {0, 0, 0}},
      {"one", {9}},
      {"empty_first_and_last", {0, 0, 9, 12, 12}},
      {"rows_to_spare", {4, 4, 11}, 30},
      {"only_rows_to_spare", {0, 0}, 6},
      {"tall", {131, 131, 201}},
      {"ends_out_of_order", {-3, 7, 4, 13, 1000, INT32_MAX, INT32_MIN}, 20},
      many,
  };
  const int64_t k = pair.b.format.block_cols + 21;
  for (const Groups& groups : layouts) Add(cases, pair, kExact, {groups.rows, 11, k}, {}, groups);
  Groups three = {"three", {2, 2, 13}};
  Add(cases, pair, kExact, {three.rows, 0, k}, {}, three);
  Add(cases, pair, kExact, {three.rows, 11, 0}, {}, three);
  Add(cases, pair, kNonFinite, {three.rows, 11, k}, {}, three);
  Add(cases, pair, kPositive, {three.rows, 11, kRaggedDepth}, {kF16}, three);
  Add(cases, pair, kExact, {three.rows, 11, k}, {}, three);
  RepeatUnderAllConditions(cases);
  if (TakesTensorScale(pair.b.format.scale)) {
    three.name = "one_tensor_scale";
    three.share_tensor_scale = true;
    Add(cases, pair, kBell, {three.rows, 11, k}, {}, three);
  }
  const Groups round = {"round", {128, 128, 384}};
  Add(cases, pair, kExact, {round.rows, 256, 256}, {kBf16, /*aligned=*/true}, round);
}

// Once for each pair that is not a usual one.
void AddOtherPair(std::vector<Case>& cases, const Pair& pair) {
  Add(cases, pair, kAnyFinite, {2, RaggedRows(pair.b), 2 * pair.b.format.block_cols + 21});
  const Shape shape = {RaggedRows(pair.a), 9, pair.b.format.block_cols + 21};
  Add(cases, pair, kExact, shape);
  if (pair.a.format.block_rows == 1) return;
  // A's blocks straddle the groups.
  const auto m = static_cast<int32_t>(shape.m);
  Add(cases, pair, kExact, shape, {}, Groups{"straddled", {3, m - 20, m - 17, m}});
}

}  // namespace

void AddBlockMatmulCases(std::vector<Case>& cases) {
  const std::vector<BlockRecipe> formats = DistinctFormats();
  for (const BlockRecipe& b : formats) {
    const Pair usual = UsualPair(b);
    AddUsualPair(cases, usual);
    for (const BlockRecipe& a : formats) {
      if (a.name != usual.a.name && GoTogether(a.format, b.format)) AddOtherPair(cases, {a, b});
    }
  }
  for (const BlockRecipe& a : kUnlistedRecipes) {
    for (const BlockRecipe& b : kUnlistedRecipes) {
      if (GoTogether(a.format, b.format)) AddOtherPair(cases, {a, b});
    }
  }
  for (const BlockRecipe& b : formats) {
    if (!IsRepresentative(b)) continue;
    AddShapes(cases, UsualPair(b));
    AddGroups(cases, UsualPair(b));
  }
}

}  // namespace muster::kernels::validate
