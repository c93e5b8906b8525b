// What the cases of the block-scaled quantiser and matmuls share.

#ifndef MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_BUFFERS_H_
#define MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_BUFFERS_H_

#include <array>
#include <span>
#include <variant>

#include "kernels/operations/block_scaled.h"
#include "kernels/validate/buffer.h"
#include "kernels/validate/stage.h"

namespace muster::kernels::validate {

// Combinations that are in no table, for the claim that the operations take any.
inline constexpr auto kUnlistedRecipes = [] {
  using E = ElementFormat;
  using S = ScaleFormat;
  return std::to_array<BlockRecipe>({
      {"e2m1_16x16_e4m3fn", {E::kE2m1, 16, 16, S::kE4m3fn}},
      {"e5m2_2x16_f32", {E::kE5m2, 2, 16, S::kF32}},
      {"e2m3_4x64_e4m3fn", {E::kE2m3, 4, 64, S::kE4m3fn}},
      {"e2m1_1x64_f32", {E::kE2m1, 1, 64, S::kF32}},
      {"e2m1_256x256_e8m0fnu", {E::kE2m1, 256, 256, S::kE8m0fnu}, ScaleRounding::kRceil},
  });
}();

// Shapes, groups and layouts depend little on the element, so these stand for their kinds.
constexpr bool IsRepresentative(const BlockRecipe& recipe) {
  return recipe.name == "e4m3fn_128x128" || recipe.name == "e4m3fnuz_128x128" ||
         recipe.name == "mxfp8_e4m3" || recipe.name == "nvfp4";
}

// The memory of a BlockMatrix, or of several that lie one below the other.
class BlockBuffers {
 public:
  // `rows` is that of each matrix, and `alignment` is for the codes.
  BlockBuffers(const BlockFormat& format, int64_t matrices, int64_t rows, int64_t cols,
               int64_t alignment, std::span<const float> tensor_scale);

  BlockOperand In(Stage& on) const;
  BlockMatrix<uint8_t> Out(Stage& on);

  // In the host's memory.
  BlockOperand Read() const;
  BlockMatrix<uint8_t> Write();
  const GuardedBytes& scales() const;

 private:
  class CodeBuffer : public Buffer<uint8_t> {
   public:
    CodeBuffer(ElementFormat format, int64_t rows, int64_t bytes, int64_t alignment)
        : Buffer("codes", rows, bytes, alignment), fp8_(Spec(format).fp8) {}
    uint8_t NanByte() const override { return fp8_ ? Spec(*fp8_).nan : Buffer::NanByte(); }

   private:
    std::optional<Fp8Format> fp8_;
  };

  std::span<const float> TensorScale(Stage& on) const;

  BlockFormat format_;
  int64_t cols_;
  CodeBuffer codes_;
  std::variant<Buffer<float>, Fp8Buffer> scales_;
  Buffer<float> tensor_scale_;
};

}  // namespace muster::kernels::validate

#endif  // MUSTER_KERNELS_VALIDATE_CASES_BLOCK_SCALED_BUFFERS_H_
