// Applies one reference to dense arrays on standard input, and writes arrays to standard output.
//
//   to_fp8 FORMAT saturate|non_finite COUNT    f32 -> codes
//   from_fp8 FORMAT COUNT                      codes -> f32
//   quantize N K GROUP_SIZE WITH_ZERO_POINTS   f32 -> packed codes, scales, any zero points
//   scaled FORMAT M K SCALES                   f32 -> codes, scales
//   mx FORMAT M K                              f32 -> codes, e8m0fnu scales
//   transpose FORMAT M K                       f32, a scale -> the transposed codes
//   wide bf16|f16 COUNT                        f32 -> the nearest, as f32
//   fp8_matmul A_FORMAT B_FORMAT M N K         a, its row scales, b, its row scales, bias -> Dots
//   w4a16_matmul M N K GROUP_SIZE              a, packed codes, scales, zero points -> Dots
//   w4a8_matmul M N K GROUP_SIZE               the same, and then the row scales of a -> Dots
//   to_element FORMAT COUNT                    f32 -> codes, a byte to each
//   from_element FORMAT COUNT                  codes -> f32
//   recipes                                    nothing -> a line of text for each
//   blocks RECIPE M K                          f32, any tensor scale -> codes, scales
//   block_matmul A_RECIPE B_RECIPE M N K       codes, scales, any tensor scale, of a and b -> Dots
//   grouped_matmul A_RECIPE B_RECIPE M N K G   the same, with G of each for b, and ends -> Dots

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "kernels/reference/block_scaled.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/int4.h"
#include "kernels/reference/matmul.h"
#include "kernels/reference/quantize.h"

namespace muster::kernels {
namespace {

[[noreturn]] void Die(const char* message) {
  std::cerr << message << "\n";
  std::exit(2);
}

class Words {
 public:
  explicit Words(char** argv) : next_(argv + 1) {}

  std::string Text() {
    if (*next_ == nullptr) Die("too few arguments");
    return *next_++;
  }
  int64_t Number() { return std::atoll(Text().c_str()); }
  Fp8Format Format() { return Known(ParseFp8Format(Text())); }
  ElementFormat Element() { return Known(ParseElementFormat(Text())); }
  BlockRecipe Recipe() { return Known(FindBlockRecipe(Text())); }

 private:
  template <typename T>
  static T Known(const std::optional<T>& found) {
    if (!found) Die("unknown format");
    return *found;
  }

  char** next_;
};

template <typename T>
std::vector<T> Read(int64_t count) {
  std::vector<T> values(count);
  if (!std::cin.read(reinterpret_cast<char*>(values.data()), count * sizeof(T))) {
    Die("too little input");
  }
  return values;
}

template <typename T>
void Write(const std::vector<T>& values) {
  std::cout.write(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

void ToFp8(Words& words) {
  const Fp8Format format = words.Format();
  const Overflow overflow = words.Text() == "saturate" ? Overflow::kSaturate : Overflow::kNonFinite;
  std::vector<uint8_t> codes;
  for (const float value : Read<float>(words.Number())) {
    codes.push_back(reference::ToFp8(format, overflow, value));
  }
  Write(codes);
}

void FromFp8(Words& words) {
  const Fp8Format format = words.Format();
  std::vector<float> values;
  for (const uint8_t code : Read<uint8_t>(words.Number())) {
    values.push_back(reference::FromFp8(format, code));
  }
  Write(values);
}

void Quantize(Words& words) {
  const auto [n, k, size] = std::array{words.Number(), words.Number(), words.Number()};
  const bool with_zero_points = words.Number() != 0;
  const auto weights = Read<float>(n * k);
  std::vector<uint8_t> codes(n * k);
  std::vector<uint8_t> packed(n * k / 2);
  std::vector<Bf16> scales(n * k / size);
  std::vector<uint8_t> zero_points(with_zero_points ? scales.size() : 0);
  QuantizeInt4Args args = {
      In(weights.data(), n, k), size, {codes.data(), n, k}, {scales.data(), n, k / size}, {}};
  if (with_zero_points) args.zero_points = {zero_points.data(), n, k / size};
  reference::QuantizeInt4(args);
  reference::PackInt4({args.codes.AsConst(), {packed.data(), n, k / 2}});
  Write(packed);
  Write(scales);
  Write(zero_points);
}

void Fp8Matmul(Words& words) {
  const auto [a_format, b_format] = std::array{words.Format(), words.Format()};
  const auto [m, n, k] = std::array{words.Number(), words.Number(), words.Number()};
  const auto a = Read<uint8_t>(m * k);
  const auto a_scales = Read<float>(m);
  const auto b = Read<uint8_t>(n * k);
  const auto b_scales = Read<float>(n);
  const auto bias = Read<float>(n);
  Write(reference::Matmul({{a_format, {a.data(), m, k}, a_scales},
                           {b_format, {b.data(), n, k}, b_scales},
                           {},
                           In(bias.data(), 1, n)}));
}

template <typename Activation>
void Int4Matmul(Words& words) {
  const auto [m, n, k, size] =
      std::array{words.Number(), words.Number(), words.Number(), words.Number()};
  const auto a = Read<Activation>(m * k);
  const auto packed = Read<uint8_t>(n * k / 2);
  const auto scales = Read<Bf16>(n * k / size);
  const auto zero_points = Read<uint8_t>(n * k / size);
  const Int4Weights b = {{packed.data(), n, k / 2},
                         {scales.data(), n, k / size},
                         {{zero_points.data(), n, k / size}},
                         size};
  if constexpr (std::is_same_v<Activation, Bf16>) {
    Write(reference::Matmul(W4a16MatmulArgs{{a.data(), m, k}, b, {}}));
  } else {
    const auto a_scales = Read<float>(m);
    Write(reference::Matmul(W4a8MatmulArgs{{a.data(), m, k}, a_scales, b, {}}));
  }
}

void Scaled(const std::string& operation, Words& words) {
  const Fp8Format format = words.Format();
  const auto [m, k] = std::array{words.Number(), words.Number()};
  const auto values = Read<float>(m * k);
  const FloatsIn in = In(values.data(), m, k);
  std::vector<uint8_t> codes(m * k);
  std::vector<uint8_t> other(operation == "mx" ? m * k / kMxBlock : m * k);
  if (operation == "scaled") {
    std::vector<float> scales(words.Number());
    reference::QuantizeFp8({format, in, {codes.data(), m, k}, scales});
    Write(codes);
    return Write(scales);
  }
  if (operation == "mx") {
    reference::QuantizeMx({format, in, {codes.data(), m, k}, {other.data(), m, k / kMxBlock}});
    Write(codes);
  } else {
    const auto scale = Read<float>(1);
    reference::CastTranspose({format, in, scale, {codes.data(), m, k}, {other.data(), k, m}});
  }
  Write(other);
}

void Wide(Words& words) {
  const FloatType type = words.Text() == "bf16" ? FloatType::kBf16 : FloatType::kF16;
  std::vector<float> values = Read<float>(words.Number());
  for (float& value : values) value = FromBits(type, ToBits(type, value));
  Write(values);
}

template <typename From, typename To>
void CastElements(Words& words, To (*cast)(ElementFormat, From)) {
  const ElementFormat format = words.Element();
  std::vector<To> out;
  for (const From value : Read<From>(words.Number())) out.push_back(cast(format, value));
  Write(out);
}

void ListRecipes() {
  constexpr const char* kRoundings[] = {"nearest", "floor", "rceil"};
  for (const auto& [name, format, rounding] : kBlockRecipes) {
    std::cout << name << " " << Spec(format.element).name << " " << format.block_rows << " "
              << format.block_cols << " " << NameOf(format.scale) << " "
              << kRoundings[static_cast<size_t>(rounding)] << "\n";
  }
}

// So many matrices of one size, one below the other.
struct Blocks {
  BlockMatrix<uint8_t> View() {
    return {format,
            cols,
            {codes.data(), count * rows, format.CodeBytes(cols)},
            {scales.data(), count * format.ScaleRows(rows), format.ScaleBytes(cols)},
            tensor_scale};
  }
  void ReadTensorScale() { tensor_scale = Read<float>(TakesTensorScale(format.scale) ? count : 0); }
  BlockOperand ReadAll() {
    codes = Read<uint8_t>(std::ssize(codes));
    scales = Read<uint8_t>(std::ssize(scales));
    ReadTensorScale();
    return View().AsConst();
  }

  BlockFormat format;
  int64_t rows;
  int64_t cols;
  int64_t count = 1;
  std::vector<uint8_t> codes = std::vector<uint8_t>(count * rows * format.CodeBytes(cols));
  std::vector<uint8_t> scales =
      std::vector<uint8_t>(count * format.ScaleRows(rows) * format.ScaleBytes(cols));
  std::vector<float> tensor_scale = {};
};

void QuantizeBlocks(Words& words) {
  const BlockRecipe recipe = words.Recipe();
  Blocks out = {recipe.format, words.Number(), words.Number()};
  const auto values = Read<float>(out.rows * out.cols);
  out.ReadTensorScale();
  reference::QuantizeBlocks({In(values.data(), out.rows, out.cols), out.View(), recipe.rounding});
  Write(out.codes);
  Write(out.scales);
}

void BlockMatmul(Words& words, bool grouped) {
  const auto [a_recipe, b_recipe] = std::array{words.Recipe(), words.Recipe()};
  const auto [m, n, k] = std::array{words.Number(), words.Number(), words.Number()};
  Blocks a = {a_recipe.format, m, k};
  Blocks b = {b_recipe.format, n, k, grouped ? words.Number() : 1};
  const BlockMatmulArgs args = {a.ReadAll(), b.ReadAll(), {FloatType::kF32, nullptr, m, n}};
  if (!grouped) return Write(reference::Matmul(args));
  const auto ends = Read<int32_t>(b.count);
  Write(reference::Matmul(GroupedMatmulArgs{args.a, args.b, ends, args.out}));
}

void Apply(Words words) {
  const std::string operation = words.Text();
  if (operation == "to_fp8") return ToFp8(words);
  if (operation == "from_fp8") return FromFp8(words);
  if (operation == "quantize") return Quantize(words);
  if (operation == "fp8_matmul") return Fp8Matmul(words);
  if (operation == "w4a16_matmul") return Int4Matmul<Bf16>(words);
  if (operation == "w4a8_matmul") return Int4Matmul<int8_t>(words);
  if (operation == "scaled" || operation == "mx" || operation == "transpose") {
    return Scaled(operation, words);
  }
  if (operation == "wide") return Wide(words);
  if (operation == "to_element") return CastElements(words, reference::ToElement);
  if (operation == "from_element") return CastElements(words, reference::FromElement);
  if (operation == "recipes") return ListRecipes();
  if (operation == "blocks") return QuantizeBlocks(words);
  if (operation == "block_matmul" || operation == "grouped_matmul") {
    return BlockMatmul(words, operation == "grouped_matmul");
  }
  Die("unknown operation");
}

}  // namespace
}  // namespace muster::kernels

int main(int /*argc*/, char** argv) { muster::kernels::Apply(muster::kernels::Words(argv)); }
