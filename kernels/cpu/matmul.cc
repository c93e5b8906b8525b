// What every path's matmuls share: empty shapes, splitting K, and all that follows the sums.

#include <algorithm>
#include <vector>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/float_mode.h"
#include "kernels/cpu/routines.h"

namespace muster::kernels::cpu {
namespace {

constexpr int64_t kRun = 256;
constexpr float kUnscaled[] = {1};

struct Epilogue {
  void operator()(int64_t row, int64_t first, int64_t count, const float* sums) const {
    for (int64_t done = 0; done < count; done += kRun) {
      const int64_t col = first + done;
      const int64_t length = std::min(kRun, count - done);
      const bool by_row = b_scales.size() != 1;
      alignas(kCacheLine) float addends[kRun];
      alignas(kCacheLine) float values[kRun];
      if (bias) routines.widen(bias->type, bias->At(0, col), length, addends);
      routines.finish(
          {sums + done, length, double{ScaleOfRow(a_scales, row)} * (by_row ? 1 : b_scales[0]),
           by_row ? &b_scales[col] : nullptr, bias ? addends : nullptr},
          values);
      routines.narrow(out.type, values, length, out.At(row, col));
    }
  }

  // Returns whether that was all there was to do.
  bool FinishIfEmpty(int64_t k) const {
    if (out.empty()) return true;
    if (k != 0) return false;
    const std::vector<float> zeros(out.cols);
    for (int64_t row = 0; row < out.rows; ++row) (*this)(row, 0, out.cols, zeros.data());
    return true;
  }

  const Routines& routines;
  FloatsOut out;
  std::span<const float> a_scales = kUnscaled;
  std::span<const float> b_scales = kUnscaled;
  std::optional<FloatsIn> bias = {};
};

// Threads share out columns, so few of them leave threads idle. The split depends on the shape
// alone, and slices are added in order, so the thread count still changes no bit.
void MultiplyInt4(const Activations& a, const Int4Weights& b, const Epilogue& epilogue,
                  const Threads& threads) {
  const DefaultFloatMode mode;
  constexpr int64_t kSlice = 2048;
  constexpr int64_t kFewColumns = 64;
  const int64_t m = epilogue.out.rows;
  const int64_t n = epilogue.out.cols;
  const int64_t k = a.cols();
  if (epilogue.FinishIfEmpty(k)) return;
  if (m > kFewRows || n > kFewColumns || k <= kSlice) {
    return epilogue.routines.int4_matmul(a, b, std::cref(epilogue), threads);
  }
  const int64_t slices = CeilDiv(k, kSlice);
  std::vector<float> sums(slices * m * n);
  threads.For({slices, m * n * kSlice}, [&](int64_t begin, int64_t end) {
    for (int64_t slice = begin; slice < end; ++slice) {
      const int64_t depth = std::min(kSlice, k - slice * kSlice);
      const auto keep = [&](int64_t row, int64_t first, int64_t count, const float* part) {
        std::copy_n(part, count, &sums[(slice * m + row) * n + first]);
      };
      epilogue.routines.int4_matmul(a.Columns(slice * kSlice, depth),
                                    b.Columns(slice * kSlice, depth), keep, {.count = 1});
    }
  });
  for (int64_t i = m * n; i < std::ssize(sums); ++i) sums[i % (m * n)] += sums[i];
  for (int64_t row = 0; row < m; ++row) epilogue(row, 0, n, &sums[row * n]);
}

}  // namespace

Status CpuBackend::Execute(const Fp8MatmulArgs& args) const {
  const DefaultFloatMode mode;
  const Epilogue epilogue = {*routines_, args.out, args.a.scales, args.b.scales, args.bias};
  if (!epilogue.FinishIfEmpty(args.a.codes.cols)) {
    routines_->fp8_matmul(args.a, args.b, std::cref(epilogue), threads_);
  }
  return {};
}

Status CpuBackend::Execute(const W4a16MatmulArgs& args) const {
  MultiplyInt4({args.a, {}}, args.b, {*routines_, args.out}, threads_);
  return {};
}

Status CpuBackend::Execute(const W4a8MatmulArgs& args) const {
  MultiplyInt4({{}, args.a}, args.b, {*routines_, args.out, args.a_scales}, threads_);
  return {};
}

}  // namespace muster::kernels::cpu
