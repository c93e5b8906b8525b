#include "kernels/reference/casts.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/concat.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

using Limits = std::numeric_limits<float>;
using Patterns = std::vector<uint32_t>;  // The bits of each input.

// Every length up to this is tried: it passes two rounds of the widest vector loop.
constexpr int64_t kLongestRagged = 131;

struct Encoding {
  Fp8Format format;
  Overflow overflow;

  uint8_t operator()(FloatType type, uint32_t bits) const {
    return reference::ToFp8(format, overflow, FromBits(type, bits));
  }
};

void CheckToFp8(Trial& trial, Encoding encoding, const FloatBuffer& in, const Fp8Buffer& expected,
                int64_t alignment) {
  Fp8Buffer out("out", encoding.format, in.rows(), in.cols(), alignment);
  const auto args = [&](Stage& on) {
    return CastToFp8Args{encoding.format, encoding.overflow, on.In(in), on.Out(out)};
  };
  if (!trial.Run(args)) return;
  ExpectSameBits(trial, expected, out, [&](int64_t row, int64_t col) { return in.Show(row, col); });
}

void CheckToFp8(Trial& trial, Encoding encoding, FloatType type, const Patterns& inputs,
                int64_t least_rows = 1) {
  const auto [rows, cols] = trial.Fit(least_rows, std::ssize(inputs) / least_rows);
  // A fitted shape holds the inputs more than once.
  const auto input = [&](int64_t i) { return inputs.empty() ? 0 : inputs[i % inputs.size()]; };
  Fp8Buffer expected("expected", encoding.format, rows, cols);
  expected.Fill(
      [&](int64_t row, int64_t col) { return encoding(type, input(row * expected.cols() + col)); });
  for (const int64_t alignment : kAlignments) {
    FloatBuffer in("in", type, rows, cols, alignment);
    for (int64_t i = 0; i < rows * cols; ++i) in.SetBits(i / cols, i % cols, input(i));
    CheckToFp8(trial, encoding, in, expected, alignment);
  }
}

// The reference's codes for a run of f32 bit patterns that is too short to hold a code twice with
// another in between. Bisection spares it nearly all of them.
void FillRun(Encoding encoding, uint32_t first, std::span<uint8_t> codes) {
  const uint8_t code = encoding(FloatType::kF32, first);
  if (code == encoding(FloatType::kF32, first + codes.size() - 1)) {
    std::ranges::fill(codes, code);
    return;
  }
  const size_t half = codes.size() / 2;
  FillRun(encoding, first, codes.first(half));
  FillRun(encoding, first + half, codes.subspan(half));
}

// The 2^28 values whose top hexadecimal digit is `digit`.
void CheckEveryF32(Trial& trial, Encoding encoding, uint32_t digit) {
  constexpr uint32_t kRun = 1 << 18;
  if (trial.limits().FitRows(1) != 1 || trial.limits().FitCols(kRun) != kRun) {
    return trial.Skip("it does not take one row of 2^18 values");
  }
  FloatBuffer in("in", FloatType::kF32, 1, kRun, kVectorAlignment);
  Fp8Buffer expected("expected", encoding.format, 1, kRun);
  auto* bits = reinterpret_cast<uint32_t*>(in.Write().data);
  for (uint32_t low = 0; low < 1 << 28 && !trial.failed(); low += kRun) {
    std::iota(bits, bits + kRun, digit << 28 | low);
    FillRun(encoding, bits[0], FirstRow(expected.Write()));
    CheckToFp8(trial, encoding, in, expected, kVectorAlignment);
  }
}

// Codes run upwards from `first`, and each row starts one further.
void CheckFromFp8(Trial& trial, Fp8Format format, FloatType type, int first, int64_t least_rows,
                  int64_t least_cols) {
  const auto [rows, cols] = trial.Fit(least_rows, least_cols);
  const auto code_at = [=](int64_t row, int64_t col) {
    return static_cast<uint8_t>(first + row + col);
  };
  std::array<float, 256> values;
  for (int code = 0; code < 256; ++code) values[code] = reference::FromFp8(format, code);
  FloatBuffer expected("expected", type, rows, cols);
  expected.Fill([&](int64_t row, int64_t col) { return values[code_at(row, col)]; });
  for (const int64_t alignment : kAlignments) {
    Fp8Buffer in("in", format, rows, cols, alignment);
    FloatBuffer out("out", type, rows, cols, alignment);
    in.Fill(code_at);
    const auto args = [&](Stage& on) { return CastFromFp8Args{format, on.In(in), on.Out(out)}; };
    if (!trial.Run(args)) return;
    ExpectSameBits(trial, expected, out,
                   [&](int64_t row, int64_t col) { return in.Show(row, col); });
  }
}

// Each code's value and each tie, with the f32 on either side, in both signs.
Patterns Boundaries(Fp8Format format) {
  Patterns inputs;
  for (int code = 0; code <= Spec(format).largest; ++code) {
    const double value = reference::Magnitude(format, code);
    const double tie = (value + reference::Magnitude(format, code + 1)) / 2;
    for (const float point : {static_cast<float>(value), static_cast<float>(tie)}) {
      for (const float near :
           {std::nextafter(point, 0.0F), point, std::nextafter(point, Limits::infinity())}) {
        inputs.insert(inputs.end(),
                      {std::bit_cast<uint32_t>(near), std::bit_cast<uint32_t>(-near)});
      }
    }
  }
  return inputs;
}

// An odd number of values, repeated until each has been in every lane of a vector.
Patterns Specials() {
  Patterns specials = {std::bit_cast<uint32_t>(1.0F)};
  for (const uint32_t bits : {0U, 1U, 0x00800000U, std::bit_cast<uint32_t>(5e-22F), 0x7f7fffffU,
                              0x7f800000U, 0x7f800001U, 0x7fc00000U, 0x7fffffffU}) {
    specials.insert(specials.end(), {bits, bits | 0x80000000});
  }
  Patterns inputs;
  for (int i = 0; i < 65; ++i) inputs.insert(inputs.end(), specials.begin(), specials.end());
  return inputs;
}

Patterns EverySixteenBits() {
  Patterns inputs(1 << 16);
  std::iota(inputs.begin(), inputs.end(), 0);
  return inputs;
}

// Full mantissas, from below the format's least value to above its largest.
Patterns RandomInputs(Random& random, Fp8Format format, FloatType type, int64_t count) {
  const int reach = std::min(Spec(format).bias + 5, 127);
  Patterns inputs(count);
  for (uint32_t& bits : inputs) {
    const int exponent = 127 + random.Int(-reach, reach);
    bits = ToBits(type, std::bit_cast<float>((random.Bits() & 0x807fffff) | exponent << 23));
  }
  return inputs;
}

// In the backend's own type, if it does not take this one.
void CheckRandom(Trial& trial, Encoding encoding, FloatType type, int64_t rows, int64_t cols) {
  type = trial.Fit({.operation = Operation::kCastToFp8, .type = type}).type.value_or(type);
  CheckToFp8(trial, encoding, type,
             RandomInputs(trial.random(), encoding.format, type, rows * cols), rows);
}

void AddToFp8Cases(std::vector<Case>& cases, Encoding encoding) {
  using enum FloatType;
  const Fp8Format format = encoding.format;
  const auto add = [&](const std::string& name, std::optional<FloatType> type,
                       std::function<void(Trial&)> body, Tier tier = Tier::kSmall) {
    const char* mode = encoding.overflow == Overflow::kSaturate ? "/saturate/" : "/non_finite/";
    cases.push_back({Concat("cast_to_fp8/", Spec(format).name, mode, name),
                     {.operation = Operation::kCastToFp8,
                      .formats = {format},
                      .type = type,
                      .overflow = encoding.overflow},
                     std::move(body),
                     tier});
  };
  add("f32_boundaries", kF32,
      [=](Trial& trial) { CheckToFp8(trial, encoding, kF32, Boundaries(format)); });
  add("f32_specials", kF32, [=](Trial& trial) { CheckToFp8(trial, encoding, kF32, Specials()); });
  add("f32_random", kF32, [=](Trial& trial) {
    CheckToFp8(trial, encoding, kF32, RandomInputs(trial.random(), format, kF32, 60'009), 3);
  });
  for (const FloatType type : {kBf16, kF16}) {
    add(Concat("every_", NameOf(type)), type,
        [=](Trial& trial) { CheckToFp8(trial, encoding, type, EverySixteenBits()); });
  }
  add("ragged", {}, [=](Trial& trial) {
    for (int64_t cols = 0; cols <= kLongestRagged; ++cols) {
      CheckRandom(trial, encoding, kFloatTypes[cols % kFloatTypes.size()], 2, cols);
    }
  });
  if (Spec(format).mantissa_bits == 3) {
    add("7x131", {}, [=](Trial& trial) { CheckRandom(trial, encoding, kBf16, 7, 131); });
    RepeatUnderAllConditions(cases);
  }
  for (uint32_t digit = 0; digit < 16; ++digit) {
    add(
        Concat("every_f32/", std::hex, digit), kF32,
        [=](Trial& trial) { CheckEveryF32(trial, encoding, digit); }, Tier::kExhaustive);
  }
}

void AddFromFp8Cases(std::vector<Case>& cases, Fp8Format format, FloatType type) {
  const std::string prefix = Concat("cast_from_fp8/", Spec(format).name, "/", NameOf(type), "/");
  const Needs needs = {.operation = Operation::kCastFromFp8, .formats = {format}, .type = type};
  cases.push_back({prefix + "every_code", needs,
                   [=](Trial& trial) { CheckFromFp8(trial, format, type, 0, 64, 256); }});
  cases.push_back({prefix + "ragged", needs, [=](Trial& trial) {
                     CheckFromFp8(trial, format, type, 0, 0, 5);
                     for (int64_t cols = 0; cols <= kLongestRagged; ++cols) {
                       CheckFromFp8(trial, format, type, trial.random().Int(0, 255), 1, cols);
                     }
                   }});
  if (Spec(format).mantissa_bits == 3) {
    cases.push_back({prefix + "7x131", needs,
                     [=](Trial& trial) { CheckFromFp8(trial, format, type, 0, 7, 131); }});
    RepeatUnderAllConditions(cases);
  }
  if (format != Fp8Format::kE4m3fn) return;
  // Enough for a kernel to write past its caches.
  cases.push_back({prefix + "large", needs,
                   [=](Trial& trial) { CheckFromFp8(trial, format, type, 0, 67, 130'003); },
                   Tier::kLarge});
}

}  // namespace

void AddCastCases(std::vector<Case>& cases) {
  for (const Fp8Format format : kFp8Formats) {
    AddToFp8Cases(cases, {format, Overflow::kSaturate});
    AddToFp8Cases(cases, {format, Overflow::kNonFinite});
  }
  for (const Fp8Format format : kFp8Formats) {
    for (const FloatType type : kFloatTypes) AddFromFp8Cases(cases, format, type);
  }
}

}  // namespace muster::kernels::validate
