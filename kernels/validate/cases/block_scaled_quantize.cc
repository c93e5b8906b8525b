// The block-scaled quantiser, for every recipe.

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "kernels/concat.h"
#include "kernels/formats/block_codec.h"
#include "kernels/reference/block_scaled.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/block_scaled_buffers.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/compare.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::validate {
namespace {

using reference::Largest;

// Its reciprocal is not exact, and its products with ties are.
constexpr float kTensorScale = 0x1.dp-7F;

struct Setup {
  BlockRecipe recipe;
  FloatType type;
  int64_t rows;
  int64_t cols;
  std::vector<float> tensor_scale;
  bool non_finite = false;
};

// Halfway between two neighbouring codes.
float AnyTie(Random& random, ElementFormat format) {
  const int code = random.Int(0, Spec(format).largest - 1);
  return (reference::FromElement(format, code) + reference::FromElement(format, code + 1)) / 2;
}

// The value, or the f32 on either side of it.
float Nudged(Random& random, float value) {
  return std::nextafter(value, value * static_cast<float>(random.Int(0, 2)));
}

// Ties of the codes, times a scale that the first value pins down. Multiplying by the scale's
// reciprocal, instead of dividing, moves some of them.
FillScope Ties(const BlockFormat& format) {
  return [format](Random& random, std::span<float> scope) {
    float scale = std::ldexp(1.0F, random.Int(-5, 3));
    if (format.scale != ScaleFormat::kE8m0fnu) scale *= static_cast<float>(random.Int(8, 15));
    if (TakesTensorScale(format.scale)) scale *= kTensorScale;
    for (float& value : scope) {
      const float sign = random.Sign();
      value = Nudged(random, sign * scale * AnyTie(random, format.element));
    }
    scope.front() = scale * Largest(format.element);
  };
}

// A greatest magnitude, in any place, at which a rule moves from one scale to the next.
FillScope ScaleSteps(const BlockFormat& format) {
  return [format](Random& random, std::span<float> scope) {
    const float largest = Largest(format.element);
    float step = 0;
    if (format.scale == ScaleFormat::kE4m3fn) {
      step = largest * kTensorScale * AnyTie(random, ElementFormat::kE4m3fn);
    } else {
      // Half of them are near the least scale, or the greatest.
      const int top = std::ilogb(largest);
      const std::array exponents = {random.Int(-129, -124), random.Int(125, 127) - top,
                                    random.Int(-20, 20), random.Int(-124, 124 - top)};
      const float significand = random.Int(0, 1) == 0 ? largest : std::ldexp(1.0F, top);
      step = std::ldexp(significand, random.AnyOf(exponents));
    }
    for (float& value : scope) value = step * random.Uniform(-0.4F, 0.4F);
    const float sign = random.Sign();
    const float most = sign * Nudged(random, step);
    random.AnyOf(scope) = most;
  };
}

void FillBlocks(Random& random, const BlockFormat& format, const FillScope& fill, FloatsOut in) {
  std::vector<float> block;
  for (int64_t top = 0; top < in.rows; top += format.block_rows) {
    for (int64_t left = 0; left < in.cols; left += format.block_cols) {
      const int64_t width = std::min(format.block_cols, in.cols - left);
      block.resize(std::min(format.block_rows, in.rows - top) * width);
      fill(random, block);
      const float* value = block.data();
      for (int64_t row = top; value != block.data() + block.size(); ++row) {
        for (int64_t col = left; col < left + width; ++col) in.Set(row, col, *value++);
      }
    }
  }
}

bool HasNanScale(const BlockOperand& matrix, int64_t row, int64_t col) {
  const BlockFormat& format = matrix.format;
  return std::isnan(reference::ScaleAt(matrix, row / format.block_rows, col / format.block_cols));
}

// A matrix's codes, a byte to each, so that a failure names an element and its value. The spare
// half of a row's last byte is a column too. Unspecified codes are zeros.
class SpecifiedCodes : public Buffer<uint8_t> {
 public:
  explicit SpecifiedCodes(const BlockOperand& matrix)
      : Buffer("codes", matrix.rows(),
               matrix.codes.cols * Spec(matrix.format.element).codes_per_byte()),
        format_(matrix.format.element) {
    bool unspecified = false;
    Fill([&](int64_t row, int64_t col) -> uint8_t {
      if (col % kNarrowestBlock == 0) unspecified = HasNanScale(matrix, row, col);
      return unspecified ? 0 : reference::CodeAt(matrix, row, col);
    });
  }

  double ValueOf(uint32_t bits) const override { return reference::FromElement(format_, bits); }

 private:
  ElementFormat format_;
};

// What quantisation itself costs. It is reported, and never checked.
double EndToEndSqnr(FloatsIn in, const BlockOperand& out) {
  Sqnr sqnr;
  std::vector<double> values(in.cols);
  for (int64_t row = 0; row < in.rows; ++row) {
    reference::DequantizeRow(out, row, values.data());
    for (int64_t col = 0; col < in.cols; ++col) sqnr.Add(in.Get(row, col), values[col]);
  }
  return sqnr.Decibels();
}

// For a quantiser that chooses scales in its own way.
Quantized Describe(FloatsIn in, const BlockOperand& out) {
  const BlockFormat& format = out.format;
  const double tensor_scale = out.tensor_scale.empty() ? 1 : out.tensor_scale[0];
  Quantized quantized = {
      .rows = in.rows,
      .cols = in.cols,
      .block_rows = format.block_rows,
      .block_cols = format.block_cols,
      .levels = LevelsOf(format.element),
      .input = [in](int64_t row, int64_t col) { return in.Get(row, col); },
      .code =
          [out](int64_t row, int64_t col) {
            return reference::FromElement(out.format.element, reference::CodeAt(out, row, col));
          },
      .scale = [=](int64_t row,
                   int64_t col) { return tensor_scale * reference::ScaleAt(out, row, col); },
      .arithmetic = in.type};
  if (!TakesTensorScale(format.scale)) return quantized;
  quantized.scale_rounding = 0x1p-4;
  quantized.least_scale = kLeastE4m3Scale * tensor_scale;
  // No recipe can avoid clipping what the given tensor's scale puts out of reach.
  const double reach = tensor_scale * Largest(ElementFormat::kE4m3fn) * Largest(format.element);
  quantized.input = [in, reach](int64_t row, int64_t col) -> double {
    const double value = in.Get(row, col);
    if (std::isnan(reach)) return reach;
    return std::isfinite(value) ? std::clamp(value, -reach, reach) : value;
  };
  return quantized;
}

void Check(Trial& trial, const Setup& setup, const FillScope& fill) {
  const BlockRecipe& recipe = setup.recipe;
  for (const int64_t alignment : kAlignments) {
    FloatBuffer in("in", setup.type, setup.rows, setup.cols, alignment);
    FillBlocks(trial.random(), recipe.format, fill, in.Write());
    BlockBuffers expected(recipe.format, 1, setup.rows, setup.cols, alignment, setup.tensor_scale);
    BlockBuffers actual(recipe.format, 1, setup.rows, setup.cols, alignment, setup.tensor_scale);
    reference::QuantizeBlocks({in.Read(), expected.Write(), recipe.rounding});
    const auto args = [&](Stage& on) {
      return QuantizeBlocksArgs{on.In(in), actual.Out(on), recipe.rounding};
    };
    if (!trial.Run(args)) return;
    if (trial.limits().own_recipe) {
      ExpectQuantized(trial, Describe(in.Read(), actual.Read()));
      continue;
    }
    ExpectSameBits(trial, expected.scales(), actual.scales(),
                   [](int64_t, int64_t) { return "its block's greatest magnitude"; });
    ExpectSameBits(trial, SpecifiedCodes(expected.Read()), SpecifiedCodes(actual.Read()),
                   [&](int64_t row, int64_t col) {
                     return col < in.cols() ? in.Show(row, col) : "the spare half of a byte";
                   });
    if (alignment == kAlignments.back()) {
      trial.Metric("end_to_end_sqnr_db") = EndToEndSqnr(in.Read(), actual.Read());
    }
  }
}

void Add(std::vector<Case>& cases, const std::string& name, const FillScope& fill,
         const Setup& setup) {
  Needs needs = BlockNeeds(Operation::kQuantizeBlocks, std::array{setup.recipe.format});
  needs.type = setup.type;
  needs.rounding = setup.recipe.rounding;
  needs.empty = setup.rows * setup.cols == 0;
  needs.non_finite = setup.non_finite;
  const auto body = [=](Trial& trial) {
    Setup fitted = setup;
    fitted.type = trial.Fit(needs).type.value_or(setup.type);
    std::tie(fitted.rows, fitted.cols) = trial.Fit(setup.rows, setup.cols);
    Check(trial, fitted, fill);
  };
  cases.push_back({Concat("quantize_blocks/", setup.recipe.name, "/", NameOf(setup.type), "/", name,
                          "/", setup.rows, "x", setup.cols),
                   needs, body});
}

void AddRecipe(std::vector<Case>& cases, const BlockRecipe& recipe, bool listed) {
  using enum FloatType;
  const BlockFormat& format = recipe.format;
  const std::vector<float> usual(TakesTensorScale(format.scale) ? 1 : 0, kTensorScale);
  const auto add = [&](const char* name, const FillScope& fill, FloatType type, int64_t rows,
                       int64_t cols) {
    Add(cases, name, fill, {recipe, type, rows, cols, usual});
  };
  // With few rows, so that even tall blocks are many and cheap.
  const int64_t wide = 19 * format.block_cols + 5;
  add("edges", EdgeScope, kBf16, format.block_rows + 6, format.block_cols + 51);
  add("ties", Ties(format), kF32, 2, wide);
  add("scale_steps", ScaleSteps(format), kF32, 3, wide);
  add("zeros", ZerosScope, kBf16, 2, wide);
  Add(cases, "extremes", ExtremeScope, {recipe, kF32, 2, wide, usual, /*non_finite=*/true});
  if (!listed) return;
  for (const FloatType type : kFloatTypes) add("bell", BellScope, type, 5, 1111);
  for (const FloatType type : {kBf16, kF16}) {
    Add(cases, "extremes", ExtremeScope, {recipe, type, 2, wide, usual, /*non_finite=*/true});
  }
  // Production kernels take only whole blocks.
  add("bell", BellScope, kBf16, std::max<int64_t>(format.block_rows, 32), 256);
  add("bell", BellScope, kF32, 1, 1);
  add("empty", BellScope, kF32, 0, 32);
  add("empty", BellScope, kF32, 3, 0);
  if (IsRepresentative(recipe)) {
    add("bell", BellScope, kBf16, format.block_rows + 6, format.block_cols + 39);
    RepeatUnderAllConditions(cases);
  }
  if (usual.empty()) return;
  Add(cases, "no_tensor_scale", BellScope, {recipe, kBf16, 7, wide, {}});
  Add(cases, "least_tensor_scale", ExtremeScope, {recipe, kF32, 7, wide, {0x1p-120F}, true});
  Add(cases, "greatest_tensor_scale", ExtremeScope, {recipe, kF32, 7, wide, {0x1p119F}, true});
  const float nan = std::numeric_limits<float>::quiet_NaN();
  Add(cases, "nan_tensor_scale", BellScope, {recipe, kF32, 2, wide, {nan}, true});
}

}  // namespace

void AddQuantizeBlocksCases(std::vector<Case>& cases) {
  for (const BlockRecipe& recipe : kBlockRecipes) AddRecipe(cases, recipe, /*listed=*/true);
  for (const BlockRecipe& recipe : kUnlistedRecipes) AddRecipe(cases, recipe, /*listed=*/false);
}

}  // namespace muster::kernels::validate
