#include "kernels/binding/scaled_tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "kernels/binding/errors.h"
#include "kernels/matrix.h"

namespace muster::kernels::binding {
namespace {

bool IsSingle(const Tensor& tensor) { return tensor.rows() == 1 && tensor.cols() == 1; }

// The length of a block, if `count` of them cover `size`.
std::optional<int64_t> BlockLength(int64_t size, int64_t count, Reading reading) {
  if (size == 0 && count <= 1) return 1;
  if (count == 0 || count > size) return std::nullopt;
  const int64_t least = CeilDiv(size, count);
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
  const bool by_power = count > 1 && CeilDiv(size, power) == count;
  if (size % count == 0 && (reading == Reading::kEqualBlocks || !by_power)) return least;
  return by_power ? std::optional(power) : std::nullopt;
}

double OfBlock(const std::optional<Tensor>& tensor, int64_t row, int64_t col, double otherwise) {
  if (!tensor) return otherwise;
  return IsSingle(*tensor) ? tensor->At(0, 0) : tensor->At(row, col);
}

}  // namespace

ScaledTensor::ScaledTensor(const Request& request, const Names& names, Reading reading)
    : codes_(request.Get(names.codes)),
      scale_(request.Find(names.scale)),
      zero_point_(request.Find(names.zero_point)),
      offset_(request.Find(names.offset)),
      block_rows_(std::max<int64_t>(codes_.rows(), 1)),
      block_cols_(std::max<int64_t>(codes_.cols(), 1)) {
  if (const std::optional<Tensor> tensor = request.Find(names.tensor_scale)) {
    tensor->RequireShape(1, 1, "since it is for the whole tensor");
    tensor_scale_ = tensor->At(0, 0);
  }
  if (!scale_) return;
  scale_->RequireType(!scale_->type().integer,
                      "of a floating-point type; view e8m0 codes as torch.float8_e8m0fnu");
  FindBlocks(request.Integers(names.block), names.block, reading);
  for (const std::optional<Tensor>& other : {zero_point_, offset_}) {
    if (!other || IsSingle(*other)) continue;
    other->RequireShape(scale_->rows(), scale_->cols(), "as its scale is, or have one element");
  }
}

void ScaledTensor::FindBlocks(std::span<const int64_t> stated, const char* option,
                              Reading reading) {
  if (!stated.empty()) {
    if (stated.size() != 2) throw ValueError(option, ": it must be (rows, columns)");
    block_rows_ = stated[0];
    block_cols_ = stated[1];
    scale_->RequireShape(CeilDiv(codes_.rows(), block_rows_), CeilDiv(codes_.cols(), block_cols_),
                         Concat("for blocks of ", block_rows_, " x ", block_cols_));
    return;
  }
  const std::optional<int64_t> rows = BlockLength(codes_.rows(), scale_->rows(), reading);
  const std::optional<int64_t> cols = BlockLength(codes_.cols(), scale_->cols(), reading);
  if (!rows || !cols) {
    throw ValueError(scale_->name(), ": ", scale_->Shape(), " scales give no blocks of ",
                     codes_.name(), ", which is ", codes_.Shape(),
                     "; there must be one scale, (rows, 1), or (rows / r, K / c), rounded up if r "
                     "and c are powers of two");
  }
  block_rows_ = *rows;
  block_cols_ = *cols;
}

ScaledTensor::Grid ScaledTensor::GridOf(int64_t block_row, int64_t block_col) const {
  return {OfBlock(scale_, block_row, block_col, 1) * tensor_scale_,
          OfBlock(zero_point_, block_row, block_col, 0), OfBlock(offset_, block_row, block_col, 0)};
}

void ScaledTensor::ReadRow(int64_t row, Subnormals subnormals, double* values,
                           double* magnitudes) const {
  codes_.ReadRow(row, values);
  const double least_normal = codes_.type().least_normal;
  for (int64_t first = 0; first < codes_.cols(); first += block_cols_) {
    const Grid grid = GridOf(row / block_rows_, first / block_cols_);
    const int64_t end = std::min(codes_.cols(), first + block_cols_);
    for (int64_t col = first; col < end; ++col) {
      const double code = values[col] - grid.zero_point;
      values[col] = code * grid.scale + grid.offset;
      magnitudes[col] = CountedMagnitude(subnormals, code, least_normal) * std::abs(grid.scale) +
                        std::abs(grid.offset);
    }
  }
}

std::string ScaledTensor::DescribeBlocks() const {
  if (!scale_) return codes_.name() + " has no scale";
  if (IsSingle(*scale_)) return scale_->name() + " is for the whole tensor";
  // torch._scaled_mm takes B's scales so, and they also fit as blocks if N divides K.
  const bool transposed = scale_->rows() == 1 && scale_->cols() == codes_.rows();
  return Concat(scale_->name(), " is for blocks of ", block_rows_, " x ", block_cols_,
                transposed ? " (transpose it if it has a scale for each row)" : "");
}

validate::Result CheckUnderEachReading(
    const Request& request, std::span<const ScaledTensor::Names> names,
    const std::function<validate::Result(std::span<const ScaledTensor>)>& check) {
  std::optional<validate::Result> best;
  std::string tried;
  for (const Reading reading : {Reading::kEqualBlocks, Reading::kPowerOfTwoBlocks}) {
    std::vector<ScaledTensor> tensors;
    std::string blocks;
    for (const ScaledTensor::Names& each : names) {
      tensors.emplace_back(request, each, reading);
      blocks += (blocks.empty() ? "" : ", and ") + tensors.back().DescribeBlocks();
    }
    if (blocks == tried) break;
    tried = blocks;
    validate::Result result = check(tensors);
    if (result.outcome == validate::Outcome::kPassed) return result;
    result.message += Concat("\nBy the shapes, ", blocks, ".");
    if (!best || result.metrics["mismatches"] < best->metrics["mismatches"]) best = result;
  }
  return best.value();
}

CodeRange RequireInt4(const Request& request) {
  const Tensor codes = request.Get("codes");
  codes.RequireType(codes.type().integer, "of an integer type, with one code in each element");
  double least = 0;
  double most = 0;
  for (int64_t row = 0; row < codes.rows(); ++row) {
    for (int64_t col = 0; col < codes.cols(); ++col) {
      least = std::min(least, codes.At(row, col));
      most = std::max(most, codes.At(row, col));
    }
  }
  if (least < -8 || most > (least < 0 ? 7 : 15)) {
    throw ValueError(codes.name(), ": they range from ", least, " to ", most,
                     ", which 4 bits cannot hold; give them unpacked");
  }
  const Tensor zero_point = request.Get("zero_point");
  if (least < 0 && IsSingle(zero_point) && zero_point.At(0, 0) == 8) {
    throw ValueError("zero_point: it is 8, which is for codes from 0 to 15, but these range from ",
                     least, " to ", most, "; give zero_point=0 for signed codes");
  }
  return {least, most};
}

}  // namespace muster::kernels::binding
