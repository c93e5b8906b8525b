#include "kernels/validate/quantized.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <numbers>
#include <numeric>

#include "kernels/concat.h"
#include "kernels/reference/block_scaled.h"
#include "kernels/validate/compare.h"

namespace muster::kernels::validate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Enough for a product with a rounded reciprocal, in that type, of a scale rounded in f32.
// Where an offset cancels most of the quotient, a narrow type's error on all of it would let any
// code pass. So that error counts only on as much as the codes' `range`.
double QuotientError(FloatType type, double magnitude, double range) {
  const double narrow = type == FloatType::kF32 ? 0 : type == FloatType::kF16 ? 0x1p-11 : 0x1p-8;
  return narrow * (2 + narrow) * std::min(magnitude, range) + RoundingError(8) * magnitude;
}

// Leaves out a symmetric grid's least level if it has no opposite, and no code takes it.
std::vector<double> LevelsInUse(const Quantized& quantized) {
  const std::vector<double>& levels = quantized.levels;
  if (quantized.zero_point || levels.size() < 3 || levels[1] != -levels.back()) return levels;
  for (int64_t row = 0; row < quantized.rows; ++row) {
    for (int64_t col = 0; col < quantized.cols; ++col) {
      if (quantized.code(row, col) == levels.front()) return levels;
    }
  }
  return {levels.begin() + 1, levels.end()};
}

// Whoever restores a value does so in f32 at best, where 448 x 2^127 is an infinity.
bool IsNumber(double restored) { return std::abs(restored) <= std::numeric_limits<float>::max(); }

// Counts faults, and describes only those that are the worst so far.
struct Worst {
  template <typename Describe>
  void Add(double severity, Describe describe) {
    if (std::isnan(severity)) severity = kInfinity;
    if (count++ != 0 && severity <= worst) return;
    worst = severity;
    description = describe();
  }

  int64_t count = 0;
  double worst = 0;
  std::string description;
};

struct Block {
  int64_t row;  // Among the blocks.
  int64_t col;
  double scale;
  double zero_point;
  bool finite = true;
  double low = kInfinity;
  double high = -kInfinity;
};

class Inspection {
 public:
  explicit Inspection(const Quantized& quantized)
      : q_(quantized), levels_(LevelsInUse(quantized)) {}

  void CheckBlock(int64_t block_row, int64_t block_col) {
    Block block = {block_row, block_col, q_.scale(block_row, block_col),
                   q_.zero_point ? q_.zero_point(block_row, block_col) : 0};
    ForEachElement(block, [&](int64_t, int64_t, double value) {
      block.finite = block.finite && std::isfinite(value);
      block.low = std::min(block.low, value);
      block.high = std::max(block.high, value);
    });
    ++blocks_;
    if (block.finite && !CheckScale(block)) return;
    ForEachElement(block, [&](int64_t row, int64_t col, double value) {
      if (!std::isfinite(value)) {
        CheckStillNotFinite(block, row, col, value);
      } else if (block.finite || IsNumber(Restored(block, row, col))) {
        CheckCode(block, row, col, value);
      }
    });
  }

  Result Conclude() const {
    const int64_t elements = q_.rows * q_.cols;
    Result result = {Outcome::kFailed,
                     "",
                     {{"elements", static_cast<double>(elements)},
                      {"mismatches", static_cast<double>(scales_.count + codes_.count)},
                      {"end_to_end_sqnr_db", sqnr_.Decibels()}}};
    if (scales_.count != 0) {
      result.message = Concat(scales_.count, " of ", blocks_, " scales are wrong; the worst is ",
                              scales_.description);
    } else if (codes_.count != 0) {
      result.message = Concat(codes_.count, " of ", elements, " codes are wrong; the worst is ",
                              codes_.description);
    } else {
      result.outcome = Outcome::kPassed;
    }
    return result;
  }

 private:
  template <typename Visit>
  void ForEachElement(const Block& block, Visit visit) const {
    const int64_t end_row = std::min(q_.rows, (block.row + 1) * q_.block_rows);
    const int64_t end_col = std::min(q_.cols, (block.col + 1) * q_.block_cols);
    for (int64_t row = block.row * q_.block_rows; row < end_row; ++row) {
      for (int64_t col = block.col * q_.block_cols; col < end_col; ++col) {
        visit(row, col, q_.input(row, col));
      }
    }
  }

  // Returns whether it is right.
  bool CheckScale(const Block& block) {
    const auto fail = [&](double severity, const auto&... why) {
      scales_.Add(severity, [&] {
        return Concat("scale(", block.row, ", ", block.col, "): ", block.scale, " for values from ",
                      block.low, " to ", block.high, ", ", why...);
      });
      return false;
    };
    if (!std::isfinite(block.scale) || block.scale <= 0) {
      return fail(kInfinity, "but it must be finite and positive");
    }
    if (!std::isfinite(block.zero_point)) return fail(kInfinity, "with no finite zero point");

    const double range = q_.zero_point ? levels_.back() - levels_.front() : levels_.back();
    // A recipe may stretch the grid so that it includes zero.
    const double above = std::max(block.high, 0.0);
    const double below = std::max(-block.low, 0.0);
    const double span = q_.zero_point ? above + below : std::max(above, below);
    int exponent = 0;
    const bool power_of_two = std::frexp(block.scale, &exponent) == 0.5;
    const double too_large = block.scale * range / std::max(span, q_.least_magnitude);
    const double most = (power_of_two ? 4 : 2) * (1 + q_.scale_rounding);
    if (too_large > most && span > 0 && block.scale > q_.least_scale) {
      return fail(too_large, "which is ", too_large, " times the scale that they need");
    }

    const double half_step = (levels_.back() - levels_.end()[-2]) / 2;
    const double slack = std::max(half_step + (range + half_step) * q_.scale_rounding,
                                  power_of_two ? (std::numbers::sqrt2 - 1) * range : 0);
    const double beyond = std::max(Beyond(block, block.low), Beyond(block, block.high));
    if (beyond <= slack) return true;
    return fail(1 + beyond / range, "which reach ", 1 + beyond / range,
                " times as far as the codes, and are clipped");
  }

  // How far past the codes' range an extreme of the block lies.
  double Beyond(const Block& block, double extreme) const {
    const double exact = extreme / block.scale + block.zero_point;
    return std::max(exact - levels_.back(), levels_.front() - exact);
  }

  double Nearest(double value) const {
    const auto above = std::lower_bound(levels_.begin() + 1, levels_.end() - 1, value);
    return value - above[-1] < *above - value ? above[-1] : *above;
  }

  double Restored(const Block& block, int64_t row, int64_t col) const {
    return (q_.code(row, col) - block.zero_point) * block.scale;
  }

  void CheckCode(const Block& block, int64_t row, int64_t col, double value) {
    const double code = q_.code(row, col);
    const double quotient = value / block.scale;
    const double exact = quotient + block.zero_point;
    const double error = QuotientError(q_.arithmetic, std::max(std::abs(quotient), std::abs(exact)),
                                       levels_.back() - levels_.front());
    if (block.finite) sqnr_.Add(value, Restored(block, row, col));
    if (code >= Nearest(exact - error) && code <= Nearest(exact + error)) return;
    codes_.Add(std::abs(code - exact) * block.scale, [&] {
      return Concat(std::setprecision(9), "codes(", row, ", ", col, "): expected ", Nearest(exact),
                    ", actual ", code, ", for ", value, " at a scale of ", block.scale,
                    ", which is ", exact);
    });
  }

  void CheckStillNotFinite(const Block& block, int64_t row, int64_t col, double value) {
    const double restored = Restored(block, row, col);
    if (!IsNumber(restored)) return;
    codes_.Add(kInfinity, [&] {
      return Concat("codes(", row, ", ", col, "): ", value, " came back as the number ", restored);
    });
  }

  const Quantized& q_;
  std::vector<double> levels_;
  int64_t blocks_ = 0;
  Worst scales_;
  Worst codes_;
  Sqnr sqnr_;
};

}  // namespace

Quantized::At ValuesOf(const GuardedBytes& buffer) {
  return [&buffer](int64_t row, int64_t col) { return buffer.ValueOf(buffer.Bits(row, col)); };
}

std::vector<double> LevelsOf(ElementFormat format) {
  std::vector<double> levels;
  for (int code = Spec(format).largest; code > 0; --code) {
    levels.push_back(-reference::FromElement(format, code));
  }
  for (int code = 0; code <= Spec(format).largest; ++code) {
    levels.push_back(reference::FromElement(format, code));
  }
  return levels;
}

std::vector<double> LevelsOf(Fp8Format format) {
  return LevelsOf(ParseElementFormat(Spec(format).name).value_or(ElementFormat::kE4m3fn));
}

std::vector<double> IntegerLevels(int least, int greatest) {
  std::vector<double> levels(greatest - least + 1);
  std::iota(levels.begin(), levels.end(), least);
  return levels;
}

Result CheckQuantized(const Quantized& quantized) {
  Inspection inspection(quantized);
  for (int64_t row = 0; row < CeilDiv(quantized.rows, quantized.block_rows); ++row) {
    for (int64_t col = 0; col < CeilDiv(quantized.cols, quantized.block_cols); ++col) {
      inspection.CheckBlock(row, col);
    }
  }
  return inspection.Conclude();
}

void ExpectQuantized(Trial& trial, const Quantized& quantized) {
  Result result = CheckQuantized(quantized);
  trial.Metric("elements") += result.metrics["elements"];
  trial.Metric("mismatches") += result.metrics["mismatches"];
  trial.Metric("end_to_end_sqnr_db") = result.metrics["end_to_end_sqnr_db"];
  if (result.outcome == Outcome::kFailed) trial.Fail(result.message);
}

}  // namespace muster::kernels::validate
