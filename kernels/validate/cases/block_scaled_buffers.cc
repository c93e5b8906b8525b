#include "kernels/validate/cases/block_scaled_buffers.h"

#include <type_traits>

namespace muster::kernels::validate {
namespace {

std::variant<Buffer<float>, Fp8Buffer> MakeScales(ScaleFormat format, int64_t rows, int64_t cols) {
  if (format == ScaleFormat::kF32) return Buffer<float>("scales", rows, cols);
  return Fp8Buffer("scales", AsFp8(format), rows, cols);
}

template <typename T>
auto AsBytes(Matrix<T> matrix) {
  using Byte = std::conditional_t<std::is_const_v<T>, const uint8_t, uint8_t>;
  constexpr int64_t kSize = sizeof(T);
  return Matrix<Byte>{reinterpret_cast<Byte*>(matrix.data), matrix.rows, matrix.cols * kSize,
                      matrix.stride * kSize, matrix.column_major};
}

}  // namespace

BlockBuffers::BlockBuffers(const BlockFormat& format, int64_t matrices, int64_t rows, int64_t cols,
                           int64_t alignment, std::span<const float> tensor_scale)
    : format_(format),
      cols_(cols),
      codes_(format.element, matrices * rows, format.CodeBytes(cols), alignment),
      scales_(MakeScales(format.scale, matrices * format.ScaleRows(rows), format.ScaleCols(cols))),
      tensor_scale_("tensor_scale", 1, std::ssize(tensor_scale)) {
  tensor_scale_.Fill([&](int64_t, int64_t i) { return tensor_scale[i]; });
}

std::span<const float> BlockBuffers::TensorScale(Stage& on) const {
  if (tensor_scale_.cols() == 0) return {};
  return FirstRow(on.In(tensor_scale_));
}

BlockOperand BlockBuffers::In(Stage& on) const {
  const auto place = [&](const auto& scales) { return AsBytes(on.In(scales)); };
  return {format_, cols_, on.In(codes_), std::visit(place, scales_), TensorScale(on)};
}

BlockMatrix<uint8_t> BlockBuffers::Out(Stage& on) {
  const auto place = [&](auto& scales) { return AsBytes(on.Out(scales)); };
  return {format_, cols_, on.Out(codes_), std::visit(place, scales_), TensorScale(on)};
}

BlockOperand BlockBuffers::Read() const {
  const auto view = [](const auto& scales) { return AsBytes(scales.Read()); };
  return {format_, cols_, codes_.Read(), std::visit(view, scales_), FirstRow(tensor_scale_.Read())};
}

BlockMatrix<uint8_t> BlockBuffers::Write() {
  const auto view = [](auto& scales) { return AsBytes(scales.Write()); };
  return {format_, cols_, codes_.Write(), std::visit(view, scales_),
          FirstRow(tensor_scale_.Read())};
}

const GuardedBytes& BlockBuffers::scales() const {
  return std::visit([](const auto& scales) -> const GuardedBytes& { return scales; }, scales_);
}

}  // namespace muster::kernels::validate
