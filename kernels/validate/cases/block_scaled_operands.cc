#include "kernels/validate/cases/block_scaled_operands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/reference/block_scaled.h"

namespace muster::kernels::validate {
namespace {

using enum BlockPattern;
using reference::Largest;

uint8_t DrawCode(Random& random, BlockPattern pattern, ElementFormat format) {
  if (IsExact(pattern)) {
    const int integer = random.Int(pattern == kNanScales ? 1 : -4, 4);
    return reference::ToElement(format, static_cast<float>(integer));
  }
  if (pattern == kBell) return reference::ToElement(format, Largest(format) * random.Bell());
  if (pattern == kPositive) {
    return reference::ToElement(format, Largest(format) * random.Uniform(0, 1));
  }
  const ElementSpec& spec = Spec(format);
  const int last = pattern == kSubnormal ? (1 << spec.mantissa_bits) - 1 : spec.largest;
  const int code = random.Int(0, last);
  // Zero stays positive: with a sign it is the NaN of the fnuz formats.
  return code != 0 && random.Int(0, 1) == 0 ? code | spec.sign_bit() : code;
}

uint8_t DrawByte(Random& random, BlockPattern pattern, ElementFormat format) {
  const ElementSpec& spec = Spec(format);
  int byte = 0;
  for (int i = 0; i < spec.codes_per_byte(); ++i) {
    byte |= DrawCode(random, pattern, format) << (i * spec.bits);
  }
  if (pattern == kSpareBits) byte |= random.Int(0, 3) << (spec.codes_per_byte() * spec.bits);
  return byte;
}

void FillCodes(Random& random, BlockPattern pattern, const BlockMatrix<uint8_t>& matrix) {
  const ElementFormat format = matrix.format.element;
  const Matrix<uint8_t>& codes = matrix.codes;
  if (codes.empty()) return;
  // The reference's cast is slow, so the codes are drawn from a sample.
  std::array<uint8_t, 1024> sample = {};
  for (uint8_t& byte : sample) byte = DrawByte(random, pattern, format);
  const bool half_spare = matrix.cols % Spec(format).codes_per_byte() != 0;
  for (int64_t row = 0; row < codes.rows; ++row) {
    for (uint8_t& byte : std::span(codes.Row(row), codes.cols)) byte = random.AnyOf(sample);
    if (half_spare && pattern != kSpareBits) codes(row, codes.cols - 1) &= 0xf;
  }
}

// Scaled values are near 1, so that a sum fits f16.
float DrawScale(Random& random, BlockPattern pattern, const BlockFormat& format) {
  if (!IsExact(pattern)) {
    if (TakesTensorScale(format.scale)) return random.Uniform(20, 448);
    return random.Uniform(0.1F, 2) / Largest(format.element);
  }
  const float scale = std::ldexp(1.0F, random.Int(-2, 1));
  if (pattern != kSignedScales || format.scale == ScaleFormat::kE8m0fnu) return scale;
  return random.Int(0, 4) == 0 ? 0 : random.Sign() * scale;
}

std::vector<float> DrawTensorScales(Random& random, BlockPattern pattern, const BlockFormat& format,
                                    int64_t count) {
  if (!TakesTensorScale(format.scale) || pattern == kFarScales) return {};
  std::vector<float> scales(count);
  for (int64_t i = 0; i < count; ++i) {
    // Never 1, and never that of the group before.
    scales[i] = IsExact(pattern) ? std::ldexp(1.0F, -1 - static_cast<int>(i % 3))
                                 : random.Uniform(0.5F, 1) / 256 / Largest(format.element);
    if (pattern == kSignedScales) scales[i] *= random.Sign();
  }
  return scales;
}

// For each column of blocks, the power of two by which A's scales grow and B's shrink.
std::vector<int> DrawShifts(Random& random, const OperandsSetup& setup) {
  std::vector<int> shifts(setup.a.ScaleCols(setup.shape.k));
  if (setup.pattern != kFarScales) return shifts;
  const bool narrow =
      setup.a.scale == ScaleFormat::kE4m3fn || setup.b.scale == ScaleFormat::kE4m3fn;
  // At these limits an e4m3fn scale is still exact, and any other times an element is normal.
  const int most = narrow ? 7 : 124;
  for (int& shift : shifts) shift = random.Int(-most, most);
  if (shifts.size() > 1) std::ranges::copy(std::array{most, -most}, shifts.begin());
  return shifts;
}

int64_t AnyBelow(Random& random, int64_t end) { return random.Int(0, static_cast<int>(end) - 1); }

// These go in a few rows only, since they must reach those rows' outputs and no others.
void PlantNanScales(Random& random, const BlockMatrix<uint8_t>& matrix) {
  for (int64_t row = 1; row < matrix.scales.rows && matrix.cols > 0; row += 7) {
    const int64_t col = AnyBelow(random, matrix.format.ScaleCols(matrix.cols));
    reference::SetScale(matrix, row, col, std::numeric_limits<float>::quiet_NaN());
  }
}

void PlantNonFiniteElements(Random& random, const BlockMatrix<uint8_t>& matrix) {
  const std::optional<Fp8Format> fp8 = Spec(matrix.format.element).fp8;
  if (!fp8 || matrix.cols == 0) return;
  const uint8_t beyond = OverflowCode(*fp8, Overflow::kNonFinite);
  const std::array<uint8_t, 3> strays = {beyond, static_cast<uint8_t>(beyond | kFp8SignBit),
                                         Spec(*fp8).nan};
  for (int64_t row = 2; row < matrix.rows(); row += 5) {
    reference::SetCode(matrix, row, AnyBelow(random, matrix.cols), strays[row % strays.size()]);
  }
}

}  // namespace

std::string_view NameOf(BlockPattern pattern) {
  constexpr std::string_view kNames[] = {"exact",      "far_scales", "signed_scales", "spare_bits",
                                         "non_finite", "nan_scales", "bell",          "positive",
                                         "any_finite", "subnormal"};
  return kNames[static_cast<size_t>(pattern)];
}

BlockOperands MakeOperands(Random& random, const OperandsSetup& setup, int64_t alignment) {
  const BlockPattern pattern = setup.pattern;
  const std::vector<int> shifts = DrawShifts(random, setup);
  const auto make = [&](const BlockFormat& format, int64_t matrices, int64_t rows, int direction) {
    const int64_t count = setup.share_tensor_scale ? 1 : matrices;
    BlockBuffers buffers(format, matrices, rows, setup.shape.k, alignment,
                         DrawTensorScales(random, pattern, format, count));
    const BlockMatrix<uint8_t> matrix = buffers.Write();
    FillCodes(random, pattern, matrix);
    for (int64_t row = 0; row < matrix.scales.rows; ++row) {
      for (int64_t col = 0; col < std::ssize(shifts); ++col) {
        const float scale = DrawScale(random, pattern, format);
        reference::SetScale(matrix, row, col, std::ldexp(scale, direction * shifts[col]));
      }
    }
    if (pattern == kNonFinite || pattern == kNanScales) PlantNanScales(random, matrix);
    if (pattern == kNonFinite) PlantNonFiniteElements(random, matrix);
    return buffers;
  };
  return {make(setup.a, 1, setup.shape.m, 1), make(setup.b, setup.groups, setup.shape.n, -1)};
}

}  // namespace muster::kernels::validate
