// Casts, quantisation and packing, over the routines of any path.

#include <algorithm>
#include <atomic>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/float_mode.h"
#include "kernels/cpu/routines.h"
#include "kernels/formats/fp8_codec.h"

namespace muster::kernels::cpu {
namespace {

// The f32 values of a run stay in L1 from one step to the next. It holds whole groups and blocks.
constexpr int64_t kRun = 1024;
// A routine that needs no steps gets more at once.
constexpr int64_t kLongRun = 64 * kRun;
// Outputs of this many bytes would only push everything else out of the caches.
constexpr int64_t kStreamBytes = 16 << 20;

// Consecutive elements of one row.
struct Stretch {
  int64_t row;
  int64_t first;
  int64_t count;

  template <typename Byte>
  FloatMatrix<Byte> Of(FloatMatrix<Byte> matrix) const {
    return {matrix.type, matrix.At(row, first), 1, count};
  }
  template <typename T>
  T* Of(Matrix<T> matrix) const {
    return &matrix(row, first);
  }
};

template <typename AnyMatrix, typename Body>
void ForEachStretch(const Threads& threads, const AnyMatrix& matrix, int64_t most, Body body) {
  const int64_t per_row = CeilDiv(matrix.cols, most);
  threads.For({matrix.rows * per_row, std::min(most, matrix.cols)},
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) {
                  const int64_t first = i % per_row * most;
                  body(Stretch{i / per_row, first, std::min(most, matrix.cols - first)});
                }
              });
}

// Up to kRun values in f32.
class Values {
 public:
  Values(const Routines& routines, FloatsIn row)
      : routines_(routines), count_(row.cols), data_(reinterpret_cast<const float*>(row.data)) {
    if (row.type == FloatType::kF32) return;
    routines.widen(row.type, row.data, count_, own_);
    data_ = own_;
  }

  const float* data() const { return data_; }

  // Divides each `size` values by scale_of(their index, the values), and casts them all.
  template <typename ScaleOf>
  void Quantize(Fp8Format format, int64_t size, ScaleOf scale_of, uint8_t* codes) {
    for (int64_t i = 0; i < count_; i += size) {
      routines_.divide(data_ + i, size, scale_of(i / size, data_ + i), own_ + i);
    }
    routines_.to_fp8(format, Overflow::kSaturate, In(own_, 1, count_), codes);
  }

 private:
  const Routines& routines_;
  int64_t count_;
  const float* data_;
  alignas(kCacheLine) float own_[kRun];
};

void Quantize(const Routines& routines, Fp8Format format, FloatsIn row, float scale,
              uint8_t* codes) {
  if (routines.quantize_fp8 != nullptr) return routines.quantize_fp8(format, row, scale, codes);
  for (int64_t first = 0; first < row.cols; first += kRun) {
    const Stretch run = {0, first, std::min(kRun, row.cols - first)};
    const auto same = [scale](int64_t, const float*) { return scale; };
    Values(routines, run.Of(row)).Quantize(format, run.count, same, codes + first);
  }
}

void QuantizeRow(const Routines& routines, const QuantizeFp8Args& args, int64_t row) {
  const Stretch all = {row, 0, args.in.cols};
  args.scales[row] =
      ScaleFor(Fp8Codec(args.format), routines.greatest_magnitude_bits(all.Of(args.in)));
  Quantize(routines, args.format, all.Of(args.in), args.scales[row], args.codes.Row(row));
}

void QuantizeGroups(const Routines& routines, FloatsIn run, int64_t size, bool with_zero_points,
                    Int4Grid* grids, uint8_t* codes) {
  if (routines.quantize_int4 != nullptr) {
    return routines.quantize_int4(run, size, with_zero_points, grids, codes);
  }
  const Values values(routines, run);
  for (int64_t i = 0; i < run.cols; i += size) {
    *grids++ = routines.quantize_group(values.data() + i, size, with_zero_points, codes + i);
  }
}

}  // namespace

Status CpuBackend::Execute(const CastToFp8Args& args) const {
  if (args.in.type == FloatType::kF32 || routines_->encodes_any_type) {
    ForEachStretch(threads_, args.in, kLongRun, [&](Stretch run) {
      routines_->to_fp8(args.format, args.overflow, run.Of(args.in), run.Of(args.out));
    });
    return {};
  }
  ForEachStretch(threads_, args.in, kRun, [&](Stretch run) {
    const Values values(*routines_, run.Of(args.in));
    routines_->to_fp8(args.format, args.overflow, In(values.data(), 1, run.count),
                      run.Of(args.out));
  });
  return {};
}

Status CpuBackend::Execute(const CastFromFp8Args& args) const {
  const bool stream = args.out.rows * args.out.cols * SizeOf(args.out.type) >= kStreamBytes;
  ForEachStretch(threads_, args.in, kLongRun, [&](Stretch run) {
    routines_->from_fp8(args.format, run.Of(args.in), run.Of(args.out), stream);
  });
  return {};
}

Status CpuBackend::Execute(const QuantizeFp8Args& args) const {
  if (args.scales.size() != 1) {
    threads_.For({args.in.rows, args.in.cols}, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) QuantizeRow(*routines_, args, row);
    });
    return {};
  }
  std::atomic<int32_t> most = 0;
  ForEachStretch(threads_, args.in, kLongRun, [&](Stretch run) {
    const int32_t own = routines_->greatest_magnitude_bits(run.Of(args.in));
    for (int32_t seen = most; seen < own && !most.compare_exchange_weak(seen, own);) {
    }
  });
  const DefaultFloatMode mode;
  const float scale = args.scales[0] = ScaleFor(Fp8Codec(args.format), most);
  ForEachStretch(threads_, args.in, kLongRun, [&](Stretch run) {
    Quantize(*routines_, args.format, run.Of(args.in), scale, run.Of(args.codes));
  });
  return {};
}

Status CpuBackend::Execute(const QuantizeMxArgs& args) const {
  const Fp8Codec codec(args.format);
  ForEachStretch(threads_, args.in, kRun, [&](Stretch run) {
    uint8_t* scales = &args.scales(run.row, run.first / kMxBlock);
    if (routines_->quantize_mx != nullptr) {
      return routines_->quantize_mx(args.format, run.Of(args.in), scales, run.Of(args.codes));
    }
    const auto scale_of = [&](int64_t block, const float* values) {
      scales[block] =
          MxScaleFor(codec, routines_->greatest_magnitude_bits(In(values, 1, kMxBlock)));
      return FromE8m0(scales[block]);
    };
    Values(*routines_, run.Of(args.in))
        .Quantize(args.format, kMxBlock, scale_of, run.Of(args.codes));
  });
  return {};
}

Status CpuBackend::Execute(const CastTransposeArgs& args) const {
  // Each column of a tile is a cache line of the transpose.
  constexpr int64_t kRows = kCacheLine;
  constexpr int64_t kCols = kRun;
  constexpr int64_t kStride = kCols + kCacheLine;
  const Matrix<uint8_t> bands = {nullptr, CeilDiv(args.in.rows, kRows), args.in.cols};
  ForEachStretch(threads_, bands, kCols, [&](Stretch band) {
    const int64_t top = band.row * kRows;
    const int64_t rows = std::min(kRows, args.in.rows - top);
    alignas(kCacheLine) uint8_t tile[kRows][kStride] = {};
    for (int64_t i = 0; i < rows; ++i) {
      const Stretch run = {top + i, band.first, band.count};
      Quantize(*routines_, args.format, run.Of(args.in), args.scale[0], tile[i]);
      std::copy_n(tile[i], run.count, run.Of(args.out));
    }
    routines_->transpose(
        {&tile[0][0], rows, band.count, kStride},
        {&args.transposed(band.first, top), band.count, rows, args.transposed.stride},
        /*stream=*/args.in.rows * args.in.cols >= kStreamBytes);
  });
  return {};
}

Status CpuBackend::Execute(const QuantizeInt4Args& args) const {
  ForEachStretch(threads_, args.weights, kRun, [&](Stretch run) {
    Int4Grid grids[kRun / 32];  // The smallest group.
    QuantizeGroups(*routines_, run.Of(args.weights), args.group_size, args.zero_points.has_value(),
                   grids, run.Of(args.codes));
    const int64_t first = run.first / args.group_size;
    for (int64_t i = 0; i * args.group_size < run.count; ++i) {
      args.scales(run.row, first + i) = grids[i].scale;
      if (args.zero_points) (*args.zero_points)(run.row, first + i) = grids[i].zero_point;
    }
  });
  return {};
}

Status CpuBackend::Execute(const PackInt4Args& args) const {
  ForEachStretch(threads_, args.codes, kLongRun, [&](Stretch run) {
    routines_->pack(run.Of(args.codes), run.count, &args.packed(run.row, run.first / 2));
  });
  return {};
}

Status CpuBackend::Execute(const UnpackInt4Args& args) const {
  ForEachStretch(threads_, args.codes, kLongRun, [&](Stretch run) {
    routines_->unpack(&args.packed(run.row, run.first / 2), run.count, run.Of(args.codes));
  });
  return {};
}

}  // namespace muster::kernels::cpu
