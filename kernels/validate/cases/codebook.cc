// The codebook quantiser of low-bit optimisers.

#include "kernels/formats/codebook.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/concat.h"
#include "kernels/reference/codebook.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/scopes.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

using enum FloatType;

struct Blocking {
  const char* name;
  std::vector<float> entries;
  int64_t size;
};

struct State {
  State(const Blocking& blocking, int64_t m, int64_t k, int64_t alignment)
      : block_size(blocking.size),
        codebook("codebook", 1, std::ssize(blocking.entries)),
        codes("codes", m, blocking.entries.size() == 16 ? CeilDiv(k, 2) : k, alignment),
        scales("scales", m, CeilDiv(k, block_size)) {
    codebook.Fill([&](int64_t, int64_t code) { return blocking.entries[code]; });
  }

  CodebookIn In(Stage& on) const {
    return {FirstRow(on.In(codebook)), block_size, on.In(codes), on.In(scales)};
  }
  CodebookOut Out(Stage& on) {
    return {FirstRow(on.In(codebook)), block_size, on.Out(codes), on.Out(scales)};
  }

  int64_t block_size;
  Buffer<float> codebook;
  Buffer<uint8_t> codes;
  Buffer<float> scales;
};

// Spread over as many decades as an optimiser's moments are.
void DecadeScope(Random& random, std::span<float> block) {
  for (float& value : block) {
    const int exponent = random.Int(-30, -3);
    value = std::ldexp(random.Uniform(-1, 1), exponent);
  }
}

// Each entry, and values just far enough to either side of each tie for the nearest to be plain.
FillScope Boundaries(const std::vector<float>& entries) {
  return [=](Random& random, std::span<float> block) {
    constexpr std::array kShares = {0.0F, 0.499F, 0.5F, 0.501F};
    const float scale = random.Uniform(0.5F, 2);
    for (float& value : block) {
      const int code = random.Int(0, static_cast<int>(entries.size()) - 2);
      value = scale * std::lerp(entries[code], entries[code + 1], random.AnyOf(kShares));
    }
    random.AnyOf(block) = scale;
  };
}

// The nearest code; or the kernel's own, if that is on the other side of a tie or any code will do.
uint8_t Acceptable(std::span<const float> codebook, float value, float scale, uint8_t got) {
  if (!std::isfinite(scale) || scale == 0) return got;
  const double quotient = double{value} / scale;
  const uint8_t want = reference::NearestEntry(codebook, quotient);
  const double near = codebook[want];
  const double other = codebook[got];
  // A reciprocal, a product and a midpoint are each rounded to f32, and each counts twice here.
  const double slack = 0x1p-21 * std::max(std::abs(near), std::abs(other));
  return std::abs(other - quotient) <= std::abs(near - quotient) + slack ? got : want;
}

// Any recipe scales a block by its greatest magnitude. It is free to choose the floor under that,
// and to give infinity for NaN.
void AllowOwnScales(const FloatBuffer& in, const State& actual, State& expected) {
  expected.scales.Fill([&](int64_t row, int64_t block) {
    const float want = expected.scales.Read()(row, block);
    const float got = actual.scales.Read()(row, block);
    if (std::isnan(want)) return std::isfinite(got) ? want : got;
    float most = 0;
    const int64_t end = std::min((block + 1) * expected.block_size, in.cols());
    for (int64_t col = block * expected.block_size; col < end; ++col) {
      most = std::max(most, std::abs(in.Read().Get(row, col)));
    }
    return got >= most && got <= want ? got : want;
  });
}

void CheckQuantize(Trial& trial, const FloatBuffer& in, const Blocking& blocking,
                   int64_t alignment) {
  const int64_t m = in.rows();
  const int64_t k = in.cols();
  State expected(blocking, m, k, alignment);
  State actual(blocking, m, k, alignment);
  Stage host;
  reference::QuantizeCodebook({in.Read(), expected.Out(host)});
  if (!trial.Run([&](Stage& on) { return QuantizeCodebookArgs{on.In(in), actual.Out(on)}; })) {
    return;
  }
  if (trial.limits().own_recipe) AllowOwnScales(in, actual, expected);
  ExpectSameBits(trial, expected.scales, actual.scales, [&](int64_t, int64_t block) {
    return Concat("the block at column ", block * blocking.size);
  });

  // One code to a byte, with the nibble that pads an odd row as one more column.
  const CodebookIn want = expected.In(host);
  const CodebookIn got = actual.In(host);
  const int64_t cols = want.packed() ? RoundUp(k, 2) : k;
  Buffer<uint8_t> codes("codes", m, cols);
  Buffer<uint8_t> acceptable("acceptable", m, cols);
  codes.Fill([&](int64_t row, int64_t col) { return reference::CodeAt(got, row, col); });
  acceptable.Fill([&](int64_t row, int64_t col) -> uint8_t {
    if (col == k) return 0;
    return Acceptable(want.codebook, in.Read().Get(row, col), want.scales(row, col / blocking.size),
                      codes.Read()(row, col));
  });
  ExpectSameBits(trial, acceptable, codes, [&](int64_t row, int64_t col) -> std::string {
    if (col == k) return "the padding of an odd row";
    return Concat(in.Show(row, col), " over ", expected.scales.Show(row, col / blocking.size));
  });
}

void CheckDequantize(Trial& trial, const Blocking& blocking, FloatType type, int64_t m, int64_t k) {
  // An optimiser's state starts with scales of zero.
  constexpr std::array kScales = {
      0.0F, kLeastCodebookScale, 1e-3F, 1.0F, 3.0F, 1e5F, std::numeric_limits<float>::quiet_NaN()};
  Random& random = trial.random();
  for (const int64_t alignment : kAlignments) {
    State state(blocking, m, k, alignment);
    state.codes.Fill([&](int64_t, int64_t) { return random.Int(0, 255); });
    state.scales.Fill([&](int64_t row, int64_t block) {
      const size_t kinds = kScales.size() - (trial.limits().non_finite ? 0 : 1);
      return kScales[(row + block) % kinds] * random.Uniform(1, 2);
    });
    FloatBuffer expected("expected", type, m, k);
    FloatBuffer out("out", type, m, k, alignment);
    Stage host;
    const CodebookIn in = state.In(host);
    reference::DequantizeCodebook({in, expected.Write()});
    const auto args = [&](Stage& on) { return DequantizeCodebookArgs{state.In(on), on.Out(out)}; };
    if (!trial.Run(args)) return;
    ExpectSameBits(trial, expected, out, [&](int64_t row, int64_t col) {
      return Concat("entry ", state.codebook.Show(0, reference::CodeAt(in, row, col)), " times ",
                    state.scales.Show(row, col / blocking.size));
    });
  }
}

std::string DetailsOf(const Blocking& blocking, FloatType type, const char* pattern, int64_t m,
                      int64_t k) {
  return Concat(blocking.name, "_b", blocking.size, "/", NameOf(type), "/", pattern, "/", m, "x",
                k);
}

void AddQuantize(std::vector<Case>& cases, const Blocking& blocking, const char* pattern,
                 const FillScope& fill, FloatType type, int64_t rows, int64_t cols) {
  const Needs needs = {.operation = Operation::kQuantizeCodebook,
                       .type = type,
                       .group_size = blocking.size,
                       .empty = rows * cols == 0,
                       .non_finite = pattern == std::string_view("extremes")};
  const auto check = [=](Trial& trial) {
    const FloatType fitted = trial.Fit(needs).type.value_or(type);
    const auto [m, k] = trial.Fit(rows, cols, blocking.size);
    for (const int64_t alignment : kAlignments) {
      std::vector<float> values(k);
      FloatBuffer in("in", fitted, m, k, alignment);
      in.Fill([&](int64_t, int64_t col) {
        const std::span rest = std::span(values).subspan(col);
        if (col % blocking.size == 0) {
          fill(trial.random(), rest.first(std::min(blocking.size, std::ssize(rest))));
        }
        return values[col];
      });
      CheckQuantize(trial, in, blocking, alignment);
    }
  };
  cases.push_back(
      {"quantize_codebook/" + DetailsOf(blocking, type, pattern, rows, cols), needs, check});
}

void AddDequantize(std::vector<Case>& cases, const Blocking& blocking, FloatType type, int64_t m,
                   int64_t k) {
  const Needs needs = {.operation = Operation::kDequantizeCodebook,
                       .out = type,
                       .group_size = blocking.size,
                       .empty = m * k == 0};
  const auto check = [=](Trial& trial) {
    const std::vector<FloatType>& outputs = trial.limits().outputs;
    if (!outputs.empty() && std::ranges::count(outputs, type) == 0) {
      return trial.Skip(Concat("it does not give ", NameOf(type)));
    }
    const auto [rows, cols] = trial.Fit(m, k, blocking.size);
    CheckDequantize(trial, blocking, type, rows, cols);
  };
  cases.push_back(
      {"dequantize_codebook/" + DetailsOf(blocking, type, "any_codes", m, k), needs, check});
}

}  // namespace

void AddCodebookCases(std::vector<Case>& cases) {
  // The two moments of torchao's 8-bit and 4-bit Adam, and then other sizes of block.
  const Blocking blockings[] = {
      {"signed8", DynamicCodebook(8, true), 256},  {"unsigned8", DynamicCodebook(8, false), 256},
      {"signed4", DynamicCodebook(4, true), 128},  {"linear4", LinearCodebook(4), 128},
      {"signed8", DynamicCodebook(8, true), 2048}, {"signed4", DynamicCodebook(4, true), 6}};
  for (const Blocking& blocking : blockings) {
    const int64_t size = blocking.size;
    const int64_t many = RoundUp(8192, size);
    const int64_t ragged = 2 * size + (size / 2 | 1);  // A short block, of odd length.
    AddQuantize(cases, blocking, "bell", BellScope, kBf16, 3, 2 * size);
    AddQuantize(cases, blocking, "zeros", ZerosScope, kF32, 1, 8 * size);
    AddQuantize(cases, blocking, "edges", EdgeScope, kF16, 3, ragged);
    AddQuantize(cases, blocking, "decades", DecadeScope, kF32, 1, many);
    AddQuantize(cases, blocking, "boundaries", Boundaries(blocking.entries), kF32, 1, many);
    AddQuantize(cases, blocking, "extremes", ExtremeScope, kF32, 1, many);
    for (const FloatType type : kFloatTypes) AddDequantize(cases, blocking, type, 1, 8 * size);
    AddDequantize(cases, blocking, kF32, 5, ragged);
  }
  for (const auto& [m, k] : {std::pair{0, 8}, {3, 0}, {1, 1}}) {
    AddQuantize(cases, blockings[2], "bell", BellScope, kF32, m, k);
    AddDequantize(cases, blockings[2], kF32, m, k);
  }
  AddQuantize(cases, blockings[0], "bell", BellScope, kF32, 7, 291);
  RepeatUnderAllConditions(cases);
  AddDequantize(cases, blockings[0], kF32, 7, 291);
  RepeatUnderAllConditions(cases);
}

}  // namespace muster::kernels::validate
