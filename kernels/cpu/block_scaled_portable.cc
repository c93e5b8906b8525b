// The block-scaled routines for any CPU.

#include <algorithm>
#include <array>

#include "kernels/cpu/block_scaled_routines.h"
#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu {
namespace {

// For each format, the value of the low bits of each byte.
constexpr auto kElementValues = [] {
  std::array<std::array<float, 256>, kElementFormats.size()> tables = {};
  for (const ElementFormat format : kElementFormats) {
    const ElementCodec codec(format);
    for (int code = 0; code < 256; ++code) {
      tables[static_cast<size_t>(format)][code] = codec.Decode(code);
    }
  }
  return tables;
}();

void Decode(const BlockOperand& matrix, int64_t row, int64_t first, int64_t count, float* values) {
  const auto& table = kElementValues[static_cast<size_t>(matrix.format.element)];
  const bool packed = Spec(matrix.format.element).codes_per_byte() == 2;
  const uint8_t* codes = matrix.codes.Row(row);
  const ScalesOfRow scales(matrix, row);
  for (int64_t col = first; col < first + count;) {
    const float scale = scales.At(col);
    const int64_t end = std::min(col + matrix.format.block_cols, first + count);
    for (; packed && col + 2 <= end; col += 2) {
      *values++ = table[codes[col / 2]] * scale;
      *values++ = table[codes[col / 2] >> 4] * scale;
    }
    for (; col < end; ++col) *values++ = table[codes[packed ? col / 2 : col]] * scale;
  }
}

// The codec is a copy, or else every store of a byte might change it.
void Encode(ElementCodec codec, FloatsIn row, float divisor, uint8_t* out) {
  const Routines& routines = PortableRoutines();
  float values[kLargestBlock];
  uint8_t unpacked[kLargestBlock];
  uint8_t* codes = codec.packed() ? unpacked : out;
  routines.widen(row.type, row.data, row.cols, values);
  for (int64_t i = 0; i < row.cols; ++i) codes[i] = codec.Encode(values[i] / divisor);
  if (codec.packed()) routines.pack(codes, row.cols, out);
}

}  // namespace

void PortableQuantizeBlocks(const QuantizeBlocksArgs& args, BlockRun run) {
  const BlockFormat& format = args.out.format;
  const ElementCodec codec(format.element);
  const float tensor_scale = TensorScaleOf(args.out);
  const int64_t top = run.block_row * format.block_rows;
  const int64_t bottom = std::min(top + format.block_rows, args.in.rows);
  for (int64_t col = run.first_col; col < run.end_col; col += format.block_cols) {
    const auto part_of = [&](int64_t row) -> FloatsIn {
      return {args.in.type, args.in.At(row, col), 1,
              std::min(format.block_cols, run.end_col - col)};
    };
    int32_t most = 0;
    for (int64_t row = top; row < bottom; ++row) {
      most = std::max(most, PortableRoutines().greatest_magnitude_bits(part_of(row)));
    }
    const uint32_t scale = BlockScaleFor(codec, format.scale, args.rounding, most, tensor_scale);
    StoreScale(format.scale, scale, args.out.scales.Row(run.block_row), col / format.block_cols);
    const float divisor = DecodeScale(format.scale, scale) * tensor_scale;
    for (int64_t row = top; row < bottom; ++row) {
      Encode(codec, part_of(row), divisor, &args.out.codes(row, format.CodeBytes(col)));
    }
  }
}

void PortableBlockMatmul(const BlockProduct& product, const StoreSums& store,
                         const Threads& threads) {
  GemmByDots(BlockGemm(product, Decode, Decode, store), PortableDot, threads);
}

}  // namespace muster::kernels::cpu
