// 2:4 sparse fp8.

#include "kernels/reference/sparse.h"

#include <algorithm>
#include <array>

#include "kernels/reference/casts.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/epilogue_buffers.h"

namespace muster::kernels::validate {
namespace {

using enum FloatType;
using enum Fp8Format;

// Every two places in order, as a quad's nibble.
constexpr std::array kNibbles = {0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110};
// Every way in which at most two weights of a quad are left, as a bit for each.
constexpr std::array kSparseMasks = {0, 1, 2, 4, 8, 3, 5, 6, 9, 10, 12};

struct SparseBuffers {
  SparseBuffers(Fp8Format format, int64_t n, int64_t k, int64_t alignment)
      : values("values", format, n, k / 2, alignment),
        positions("positions", n, k / kSparseColumnsPerByte) {}

  SparseMatrix<const uint8_t> In(Stage& on) const {
    return {values.format(), on.In(values), on.In(positions)};
  }
  SparseMatrix<uint8_t> Out(Stage& on) {
    return {values.format(), on.Out(values), on.Out(positions)};
  }

  Fp8Buffer values;
  Buffer<uint8_t> positions;
};

// The magnitudes that a quad keeps, the lesser first, as bits in which NaN is the greatest.
std::pair<int32_t, int32_t> KeptMagnitudes(const Fp8Buffer& values, int64_t row, int64_t quad) {
  const auto magnitude = [&](int64_t col) {
    const float value = reference::FromFp8(values.format(), values.Read()(row, col));
    return std::isnan(value) ? kF32Nan : MagnitudeBits(value);
  };
  return std::minmax({magnitude(2 * quad), magnitude(2 * quad + 1)});
}

// Libraries differ in which of several equals they keep, zeros above all. So this asks only that
// the places are in order, that the values are from those places, and that they are the greatest.
void ExpectGreatestKept(Trial& trial, const Fp8Buffer& dense, const SparseBuffers& expected,
                        const SparseBuffers& actual) {
  Stage host;
  const SparseMatrix<const uint8_t> kept = actual.In(host);
  Fp8Buffer placed("placed", dense.format(), dense.rows(), dense.cols() / 2);
  placed.Fill([&](int64_t row, int64_t index) {
    return dense.Read()(row, reference::ColumnOf(kept, row, index));
  });
  const auto quad_at = [&](int64_t row, int64_t index) {
    std::string text = "the quad";
    for (int place = 0; place < 4; ++place) text += " " + dense.Show(row, index / 2 * 4 + place);
    return Concat(text, ", at place ", reference::ColumnOf(kept, row, index) % 4);
  };
  ExpectSameBits(trial, placed, actual.values, quad_at);
  for (int64_t row = 0; row < dense.rows() && !trial.failed(); ++row) {
    for (int64_t quad = 0; quad < dense.cols() / 4; ++quad) {
      const int64_t first = reference::ColumnOf(kept, row, 2 * quad) % 4;
      const int64_t second = reference::ColumnOf(kept, row, 2 * quad + 1) % 4;
      const bool greatest =
          KeptMagnitudes(actual.values, row, quad) == KeptMagnitudes(expected.values, row, quad);
      if (first < second && greatest) continue;
      trial.Fail(Concat("positions(", row, ", ", quad / 2, "): ", quad_at(row, 2 * quad), " and ",
                        second, ": these are not ", greatest ? "in order" : "its two greatest"));
    }
  }
}

uint8_t AnyCode(Trial& trial, Fp8Format format) {
  while (true) {
    const uint8_t code = trial.random().Int(0, 255);
    if (trial.limits().non_finite || std::isfinite(reference::FromFp8(format, code))) return code;
  }
}

void AddCompressCases(std::vector<Case>& cases) {
  const auto add = [&](Fp8Format format, bool pruned, int64_t rows, int64_t cols) {
    const auto check = [=](Trial& trial) {
      const auto [n, k] = trial.Fit(rows, cols, kSparseColumnsPerByte);
      Random& random = trial.random();
      for (const int64_t alignment : kAlignments) {
        Fp8Buffer dense("dense", format, n, k, alignment);
        int left = 0;
        dense.Fill([&](int64_t, int64_t col) {
          if (col % 4 == 0) left = random.AnyOf(kSparseMasks);
          return pruned && (left >> col % 4 & 1) == 0 ? 0 : AnyCode(trial, format);
        });
        SparseBuffers expected(format, n, k, alignment);
        SparseBuffers actual(format, n, k, alignment);
        Stage host;
        reference::CompressSparse({dense.Read(), expected.Out(host)});
        const auto args = [&](Stage& on) {
          return CompressSparseArgs{on.In(dense), actual.Out(on)};
        };
        if (trial.Run(args)) ExpectGreatestKept(trial, dense, expected, actual);
      }
    };
    cases.push_back(
        {Concat("compress_sparse/", Spec(format).name, pruned ? "/two_of_four/" : "/any_codes/",
                rows, "x", cols),
         {.operation = Operation::kCompressSparse, .formats = {format}, .empty = rows * cols == 0},
         check});
  };
  for (const Fp8Format format : kSignedFp8Formats) {
    add(format, true, 32, 256);
    add(format, false, 13, 1048);
  }
  add(kE4m3fn, true, 1, 8);
  add(kE4m3fn, true, 0, 8);
  add(kE4m3fn, true, 3, 0);
  add(kE4m3fn, true, 7, 72);
  RepeatUnderAllConditions(cases);
}

enum class Pattern : uint8_t { kExact, kNonFinite, kBell, kPositive };
constexpr std::array kPatternNames = {"exact", "non_finite", "bell", "positive"};

// Magnitudes stay low enough for any output type, and for exact sums where those are wanted.
void FillCodes(Random& random, Pattern pattern, int64_t k, Fp8Buffer& codes) {
  const int most = k / 2 * 9 < kExactSumLimit ? 3 : 1;
  std::array<uint8_t, 256> choices;
  for (uint8_t& code : choices) {
    const float value = pattern == Pattern::kBell ? 200 * random.Bell()
                        : pattern == Pattern::kPositive
                            ? random.Uniform(0, 100)
                            : static_cast<float>(random.Int(-most, most));
    code = reference::ToFp8(codes.format(), Overflow::kSaturate, value);
  }
  codes.Fill([&](int64_t, int64_t) { return random.AnyOf(choices); });
}

void CheckMatmul(Trial& trial, Pattern pattern, const Needs& wanted) {
  Needs needs = trial.Fit(wanted);
  needs.shape.k = trial.limits().FitCols(wanted.shape.k, kSparseColumnsPerByte);
  Random& random = trial.random();
  const auto [m, n, k] = needs.shape;
  const int64_t alignment = trial.backend().alignments().operands;
  const bool exact = pattern <= Pattern::kNonFinite;
  Fp8Buffer a("a", needs.formats[0], m, k, alignment);
  SparseBuffers b(needs.formats[1], n, k, alignment);
  EpilogueBuffers epilogue(trial, needs, exact);
  FillCodes(random, pattern, k, a);
  FillCodes(random, pattern, k, b.values);
  b.positions.Fill([&](int64_t, int64_t) {
    const int low = random.AnyOf(kNibbles);
    return low | random.AnyOf(kNibbles) << 4;
  });
  if (pattern == Pattern::kNonFinite) {
    epilogue.PlantOddScales();
    b.values.Write()(n / 2, k / 2 - 1) = Spec(b.values.format()).nan;
    // A whole quad, so that it meets a kept weight in every row of B.
    std::fill_n(&a.Write()(m / 2, 4), 4, Spec(a.format()).nan);
  }
  const auto args = [&](Stage& on) {
    return SparseMatmulArgs{{a.format(), on.In(a), epilogue.AScales(on)},
                            b.In(on),
                            epilogue.BScales(on),
                            epilogue.Out(on),
                            epilogue.Bias(on)};
  };
  Stage host;
  const std::vector<reference::Dot> expected =
      reference::Matmul(args(host), trial.backend().accumulation(needs.operation).subnormals);
  if (!trial.Run(args)) return;
  if (exact) return ExpectExact(trial, expected, epilogue.out());
  ExpectWithinBound(trial, needs.operation, k, expected, epilogue.out());
}

void AddMatmulCases(std::vector<Case>& cases) {
  using enum Pattern;
  const auto add = [&](Pattern pattern, Shape shape, const std::vector<Fp8Format>& formats,
                       FloatType out, bool with_bias = false, bool by_row = true) {
    Needs needs = {Operation::kSparseMatmul, formats, shape, out, by_row, by_row};
    if (with_bias) needs.bias = out;
    needs.non_finite = pattern == kNonFinite;
    cases.push_back({Concat("sparse_matmul/", Spec(formats[0]).name, "-", Spec(formats[1]).name,
                            "_", EpilogueBuffers::NameFor(needs), "/",
                            kPatternNames[static_cast<size_t>(pattern)], "/", NameOf(shape)),
                     needs, [=](Trial& trial) { CheckMatmul(trial, pattern, needs); },
                     TierOf(shape)});
  };
  const std::vector<Fp8Format> pairs[] = {{kE4m3fn, kE4m3fn},
                                          {kE5m2, kE4m3fn},
                                          {kE4m3fn, kE5m2},
                                          {kE4m3fnuz, kE5m2fnuz},
                                          {kE4m3fnuz, kE4m3fnuz}};
  for (const std::vector<Fp8Format>& formats : pairs) {
    add(kExact, {19, 23, 136}, formats, kF32, true);
    add(kExact, {83, 64, 640}, formats, kBf16, false, false);
    add(kNonFinite, {16, 32, 128}, formats, kBf16);
    add(kBell, {32, 32, 512}, formats, kF16, true);
    add(kPositive, {3, 32, 4096}, formats, kF32);
    add(kPositive, {16, 32, 256}, formats, kBf16, true);
  }
  constexpr Shape kShapes[] = {{0, 5, 8},    {5, 0, 8},     {5, 7, 0},      {1, 1, 8},
                               {1, 64, 256}, {2, 32, 5248}, {259, 131, 24}, {8, 1024, 4096}};
  for (const Shape& shape : kShapes) add(kExact, shape, pairs[0], kBf16, true);
  add(kExact, {21, 13, 72}, pairs[0], kBf16, true);
  RepeatUnderAllConditions(cases);
}

}  // namespace

void AddSparseCases(std::vector<Case>& cases) {
  AddCompressCases(cases);
  AddMatmulCases(cases);
}

}  // namespace muster::kernels::validate
