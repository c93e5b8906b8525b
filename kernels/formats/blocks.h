// Block-scaled formats, as data. The references, the cases and the kernels all follow from this
// and from the table in elements.h.

#ifndef MUSTER_KERNELS_FORMATS_BLOCKS_H_
#define MUSTER_KERNELS_FORMATS_BLOCKS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/formats/elements.h"
#include "kernels/matrix.h"

namespace muster::kernels {

enum class ScaleFormat : uint8_t { kF32, kE8m0fnu, kE4m3fn };

constexpr int64_t SizeOf(ScaleFormat format) { return format == ScaleFormat::kF32 ? 4 : 1; }

// Not for f32.
constexpr Fp8Format AsFp8(ScaleFormat format) {
  return format == ScaleFormat::kE8m0fnu ? Fp8Format::kE8m0fnu : Fp8Format::kE4m3fn;
}

constexpr std::string_view NameOf(ScaleFormat format) {
  if (format == ScaleFormat::kF32) return "f32";
  return format == ScaleFormat::kE8m0fnu ? "e8m0fnu" : "e4m3fn";
}

// A block's rows are a power of two up to kLargestBlock, and its columns one in this range.
inline constexpr int64_t kNarrowestBlock = 16;
inline constexpr int64_t kLargestBlock = 256;

// The elements of a block share a scale. Blocks start at row 0 and column 0, and those at the last
// row or column may be cut short.
struct BlockFormat {
  ElementFormat element;
  int64_t block_rows;
  int64_t block_cols;
  ScaleFormat scale;

  // The sizes of the codes and of the scales of a matrix of that many rows or columns.
  constexpr int64_t CodeBytes(int64_t cols) const {
    return CeilDiv(cols, Spec(element).codes_per_byte());
  }
  constexpr int64_t ScaleRows(int64_t rows) const { return CeilDiv(rows, block_rows); }
  constexpr int64_t ScaleCols(int64_t cols) const { return CeilDiv(cols, block_cols); }
  constexpr int64_t ScaleBytes(int64_t cols) const { return ScaleCols(cols) * SizeOf(scale); }

  friend constexpr bool operator==(const BlockFormat&, const BlockFormat&) = default;
};

// How a quantiser finds a block's scale from `most`, its greatest magnitude, and `largest`, the
// element format's largest value. Under each rule, a NaN or an infinity makes the scale NaN.
enum class ScaleRounding : uint8_t {
  // For f32: most / largest, but at least 2^-126. For e4m3fn: the saturating cast of most /
  // largest / the tensor's scale, but at least 2^-6. These are f32 divisions.
  kNearest,
  // For e8m0fnu: 2^(floor(log2(most)) - floor(log2(largest))), but at least 2^-127. This is the MX
  // standard's rule, under which the greatest values of a block may saturate.
  kFloor,
  // For e8m0fnu: the least power of two, from 2^-127, under which nothing exceeds `largest`.
  kRceil,
};

// A format, and the way to quantise to it.
struct BlockRecipe {
  std::string_view name;
  BlockFormat format;
  ScaleRounding rounding = ScaleRounding::kNearest;
};

// The recipes that are validated. The operations take any other combination too.
inline constexpr auto kBlockRecipes = [] {
  using E = ElementFormat;
  using S = ScaleFormat;
  using enum ScaleRounding;
  return std::to_array<BlockRecipe>({
      {"e4m3fn_1x128", {E::kE4m3fn, 1, 128, S::kF32}},
      {"e4m3fn_128x128", {E::kE4m3fn, 128, 128, S::kF32}},
      {"e5m2_1x128", {E::kE5m2, 1, 128, S::kF32}},
      {"e4m3fnuz_1x128", {E::kE4m3fnuz, 1, 128, S::kF32}},
      {"e4m3fnuz_128x128", {E::kE4m3fnuz, 128, 128, S::kF32}},
      {"e5m2fnuz_1x128", {E::kE5m2fnuz, 1, 128, S::kF32}},
      {"mxfp8_e4m3", {E::kE4m3fn, 1, 32, S::kE8m0fnu}, kFloor},
      {"mxfp8_e4m3_rceil", {E::kE4m3fn, 1, 32, S::kE8m0fnu}, kRceil},
      {"mxfp8_e5m2", {E::kE5m2, 1, 32, S::kE8m0fnu}, kFloor},
      {"mxfp8_e5m2_rceil", {E::kE5m2, 1, 32, S::kE8m0fnu}, kRceil},
      {"mxfp6_e2m3", {E::kE2m3, 1, 32, S::kE8m0fnu}, kFloor},
      {"mxfp6_e3m2", {E::kE3m2, 1, 32, S::kE8m0fnu}, kFloor},
      {"mxfp4", {E::kE2m1, 1, 32, S::kE8m0fnu}, kFloor},
      {"mxfp4_rceil", {E::kE2m1, 1, 32, S::kE8m0fnu}, kRceil},
      {"nvfp4", {E::kE2m1, 1, 16, S::kE4m3fn}},
  });
}();

constexpr std::optional<BlockRecipe> FindBlockRecipe(std::string_view name) {
  for (const BlockRecipe& recipe : kBlockRecipes) {
    if (recipe.name == name) return recipe;
  }
  return std::nullopt;
}

// e4m3fn scales span too little by themselves. The others take no scale for the tensor.
constexpr bool TakesTensorScale(ScaleFormat format) { return format == ScaleFormat::kE4m3fn; }

}  // namespace muster::kernels

#endif  // MUSTER_KERNELS_FORMATS_BLOCKS_H_
