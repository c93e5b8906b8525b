// Scaled quantisation to fp8, and the fused cast and transpose.

#include "kernels/reference/quantize.h"

#include <tuple>

#include "kernels/concat.h"
#include "kernels/reference/casts.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/compare.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::validate {
namespace {

enum class Scaling : uint8_t { kTensor, kRow, kMx, kGiven };

struct Setup {
  Scaling scaling;
  Fp8Format format;
  FloatType type;
  int64_t rows;
  int64_t cols;
};

// For Scaling::kGiven. Its reciprocal is not exact, and its products with ties are.
constexpr float kGivenScale = 0x1.dp-7F;

// Ties of the codes, times a scale that the first value pins down. Multiplying by the scale's
// reciprocal, instead of dividing, moves some of them.
FillScope Ties(const Setup& setup) {
  return [setup](Random& random, std::span<float> scope) {
    const int largest = Spec(setup.format).largest;
    const float scale = setup.scaling == Scaling::kMx ? 0x1p-5F
                        : setup.scaling == Scaling::kGiven
                            ? kGivenScale
                            : static_cast<float>(random.Int(8, 31)) / 64;
    for (float& value : scope) {
      const int code = random.Int(0, largest - 1);
      const double sum =
          reference::Magnitude(setup.format, code) + reference::Magnitude(setup.format, code + 1);
      value = random.Sign() * scale * static_cast<float>(sum / 2);
    }
    scope.front() = scale * reference::FromFp8(setup.format, largest);
  };
}

// What one call writes.
struct Outputs {
  Outputs(const Setup& setup, int64_t alignment)
      : codes("codes", setup.format, setup.rows, setup.cols, alignment),
        transposed("transposed", setup.format, setup.cols, setup.rows, alignment),
        scales("scales", 1, setup.scaling == Scaling::kRow ? setup.rows : 1),
        mx_scales("scales", Fp8Format::kE8m0fnu, setup.rows, setup.cols / kMxBlock) {}

  Fp8Buffer codes;
  Fp8Buffer transposed;
  Buffer<float> scales;
  Fp8Buffer mx_scales;
};

Quantized Describe(const Setup& setup, const FloatBuffer& in, const Outputs& outputs) {
  const bool mx = setup.scaling == Scaling::kMx;
  const auto scale_of_row = [&outputs](int64_t row, int64_t) {
    return outputs.scales.Read()(0, row);
  };
  return {.rows = setup.rows,
          .cols = setup.cols,
          .block_rows = setup.scaling == Scaling::kTensor ? std::max<int64_t>(setup.rows, 1) : 1,
          .block_cols = mx ? kMxBlock : std::max<int64_t>(setup.cols, 1),
          .levels = LevelsOf(setup.format),
          .input = ValuesOf(in),
          .code = ValuesOf(outputs.codes),
          .scale = mx ? ValuesOf(outputs.mx_scales) : scale_of_row,
          .arithmetic = setup.type};
}

// What quantisation itself costs. It is reported, and never checked.
double EndToEndSqnr(const Quantized& q) {
  Sqnr sqnr;
  for (int64_t row = 0; row < q.rows; ++row) {
    for (int64_t col = 0; col < q.cols; ++col) {
      sqnr.Add(q.input(row, col),
               q.code(row, col) * q.scale(row / q.block_rows, col / q.block_cols));
    }
  }
  return sqnr.Decibels();
}

void CheckOnce(Trial& trial, const Setup& setup, const FloatBuffer& in, int64_t alignment) {
  Outputs expected(setup, alignment);
  Outputs actual(setup, alignment);
  const auto run_both = [&](auto reference, auto args) {
    Stage host;
    reference(args(host, expected));
    return trial.Run([&](Stage& on) { return args(on, actual); });
  };
  const auto scope_at = [](int64_t, int64_t) { return "its scope's greatest magnitude"; };

  if (setup.scaling == Scaling::kGiven) {
    Buffer<float> scale("scale", 1, 1);
    scale.Write()(0, 0) = kGivenScale;
    const auto args = [&](Stage& on, Outputs& to) {
      return CastTransposeArgs{setup.format, on.In(in), FirstRow(on.In(scale)), on.Out(to.codes),
                               on.Out(to.transposed)};
    };
    if (!run_both(reference::CastTranspose, args)) return;
    ExpectSameBits(trial, expected.transposed, actual.transposed,
                   [&](int64_t col, int64_t row) { return in.Show(row, col); });
  } else if (setup.scaling == Scaling::kMx) {
    const auto args = [&](Stage& on, Outputs& to) {
      return QuantizeMxArgs{setup.format, on.In(in), on.Out(to.codes), on.Out(to.mx_scales)};
    };
    if (!run_both(reference::QuantizeMx, args)) return;
  } else {
    const auto args = [&](Stage& on, Outputs& to) {
      return QuantizeFp8Args{setup.format, on.In(in), on.Out(to.codes),
                             FirstRow(on.Out(to.scales))};
    };
    if (!run_both(reference::QuantizeFp8, args)) return;
  }
  if (setup.scaling != Scaling::kGiven) {
    const Quantized quantized = Describe(setup, in, actual);
    if (trial.limits().own_recipe) return ExpectQuantized(trial, quantized);
    if (setup.scaling == Scaling::kMx) {
      ExpectSameBits(trial, expected.mx_scales, actual.mx_scales, scope_at);
    } else {
      ExpectSameBits(trial, expected.scales, actual.scales, scope_at);
    }
    trial.Metric("end_to_end_sqnr_db") = EndToEndSqnr(quantized);
  }
  ExpectSameBits(trial, expected.codes, actual.codes,
                 [&](int64_t row, int64_t col) { return in.Show(row, col); });
}

void Check(Trial& trial, Setup setup, const Needs& needs, const FillScope& fill) {
  const bool whole = setup.scaling == Scaling::kTensor;
  const bool mx = setup.scaling == Scaling::kMx;
  // A small tensor is one scope, so it takes several to meet each kind.
  const int rounds = whole && setup.rows * setup.cols < 1000 ? 24 : 2;
  setup.type = trial.Fit(needs).type.value_or(setup.type);
  std::tie(setup.rows, setup.cols) = trial.Fit(setup.rows, setup.cols, mx ? kMxBlock : 1);
  const int64_t scope = whole ? setup.rows * setup.cols : mx ? kMxBlock : setup.cols;
  for (int round = 0; round < rounds; ++round) {
    const int64_t alignment = kAlignments[round % kAlignments.size()];
    FloatBuffer in("in", setup.type, setup.rows, setup.cols, alignment);
    FillScopes(trial.random(), scope, fill, in);
    CheckOnce(trial, setup, in, alignment);
  }
}

// Outputs of over 16 MiB whose rows are whole cache lines, which a kernel writes past its caches.
// The inputs are the codes' own values, since the reference would take seconds.
void CheckLargeTranspose(Trial& trial, const Needs& needs) {
  const Fp8Format format = needs.formats[0];
  const FloatType type = trial.Fit(needs).type.value_or(FloatType::kBf16);
  const auto [rows, cols] = trial.Fit(4160, 4035);
  constexpr int kCodes = 127;
  const auto code_at = [](int64_t row, int64_t col) -> uint8_t {
    return static_cast<uint32_t>(row * 5 + col * 3 + (row >> 6) * (col >> 4)) % kCodes;
  };
  std::array<float, kCodes> values;
  for (int code = 0; code < kCodes; ++code) values[code] = 2 * reference::FromFp8(format, code);
  FloatBuffer in("in", type, rows, cols);
  in.Fill([&](int64_t row, int64_t col) { return values[code_at(row, col)]; });
  Buffer<float> scale("scale", 1, 1);
  scale.Write()(0, 0) = 2;
  Fp8Buffer out("out", format, rows, cols);
  Fp8Buffer transposed("transposed", format, cols, rows);
  const auto args = [&](Stage& on) {
    return CastTransposeArgs{format, on.In(in), FirstRow(on.In(scale)), on.Out(out),
                             on.Out(transposed)};
  };
  if (!trial.Run(args)) return;
  for (const Fp8Buffer* actual : {&out, &transposed}) {
    const bool flip = actual == &transposed;
    Fp8Buffer expected("expected", format, actual->rows(), actual->cols());
    expected.Fill([&](int64_t i, int64_t j) { return flip ? code_at(j, i) : code_at(i, j); });
    ExpectSameBits(trial, expected, *actual,
                   [&](int64_t i, int64_t j) { return flip ? in.Show(j, i) : in.Show(i, j); });
  }
}

void AddCases(std::vector<Case>& cases, const char* prefix, Operation operation, Scaling scaling) {
  using enum FloatType;
  const bool mx = scaling == Scaling::kMx;
  for (const Fp8Format format : kSignedFp8Formats) {
    const auto add = [&](const char* name, const FillScope& fill, FloatType type, int64_t rows,
                         int64_t cols) {
      const Setup setup = {scaling, format, type, rows, mx ? RoundUp(cols, kMxBlock) : cols};
      const Needs needs = {.operation = operation,
                           .formats = {format},
                           .type = type,
                           .empty = rows * cols == 0,
                           .non_finite = name == std::string_view("extremes")};
      cases.push_back({Concat(prefix, Spec(format).name, "/", NameOf(type), "/", name, "/", rows,
                              "x", setup.cols),
                       needs, [=](Trial& trial) { Check(trial, setup, needs, fill); }});
    };
    for (const FloatType type : kFloatTypes) add("bell", BellScope, type, 67, 131);
    add("ties", Ties({scaling, format, kF32, 0, 0}), kF32, 9, 77);
    add("extremes", ExtremeScope, kF32, 29, 33);
    add("extremes", ExtremeScope, kF16, 23, 41);
    add("zeros", ZerosScope, kBf16, 13, 67);
    if (Spec(format).mantissa_bits == 3) {
      add("bell", BellScope, kBf16, 9, 131);
      RepeatUnderAllConditions(cases);
    }
    if (format != Fp8Format::kE4m3fn) continue;
    add("edges", EdgeScope, kBf16, 7, 61);
    add("edges", EdgeScope, kF32, 5, 14339);
    add("bell", BellScope, kBf16, 192, 256);
    add("bell", BellScope, kF32, 19, 2500);
    add("bell", BellScope, kF32, 1, 1);
    add("empty", BellScope, kF32, 0, 32);
    add("empty", BellScope, kF32, 3, 0);
  }
}

}  // namespace

void AddQuantizeCases(std::vector<Case>& cases) {
  AddCases(cases, "quantize_fp8/tensor/", Operation::kQuantizeFp8, Scaling::kTensor);
  AddCases(cases, "quantize_fp8/row/", Operation::kQuantizeFp8, Scaling::kRow);
  AddCases(cases, "quantize_mx/", Operation::kQuantizeMx, Scaling::kMx);
  AddCases(cases, "cast_transpose/", Operation::kCastTranspose, Scaling::kGiven);
  const Needs needs = {.operation = Operation::kCastTranspose,
                       .formats = {Fp8Format::kE4m3fn},
                       .type = FloatType::kBf16};
  cases.push_back({"cast_transpose/e4m3fn/bf16/large/4160x4035",
                   needs,
                   [=](Trial& trial) { CheckLargeTranspose(trial, needs); },
                   Tier::kLarge,
                   {Layout::kContiguous}});
}

}  // namespace muster::kernels::validate
