#include "kernels/cpu/sparse.h"

#include <array>
#include <vector>

#include "kernels/cpu/fp8_tables.h"
#include "kernels/operations/sparse.h"

namespace muster::kernels::cpu {
namespace {

using Values = std::array<float, 256>;

const Values& ValuesOf(Fp8Format format) { return kFp8Values[static_cast<size_t>(format)]; }

// Writes the two codes that it keeps, and returns their nibble.
int CompressQuad(const Values& values, const uint8_t* quad, uint8_t* kept) {
  std::array<int32_t, 4> sizes;
  for (int place = 0; place < 4; ++place) sizes[place] = MagnitudeBits(values[quad[place]]);
  int nibble = 0;
  int count = 0;
  for (int place = 0; place < 4; ++place) {
    int ahead = 0;
    for (int other = 0; other < 4; ++other) {
      ahead += other < place ? sizes[other] >= sizes[place] : sizes[other] > sizes[place];
    }
    if (ahead >= 2) continue;
    nibble |= place << 2 * count;
    kept[count++] = quad[place];
  }
  return nibble;
}

// The weights that one row of B keeps.
class KeptWeights {
 public:
  explicit KeptWeights(int64_t count) : values_(count), columns_(count) {}

  void Load(const SparseMatrix<const uint8_t>& b, int64_t row) {
    const Values& table = ValuesOf(b.format);
    for (int32_t i = 0; i < std::ssize(values_); ++i) {
      values_[i] = table[b.values(row, i)];
      columns_[i] = i / 2 * 4 + (b.positions(row, i / 4) >> i % 4 * 2 & 3);
    }
  }

  // With a dense row. Four sums, one for each weight of a byte of positions, hide the adder's
  // delay.
  float Dot(const float* a) const {
    std::array<float, 4> sums = {};
    for (size_t first = 0; first < values_.size(); first += sums.size()) {
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] += a[columns_[first + i]] * values_[first + i];
      }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

 private:
  std::vector<float> values_;
  std::vector<int32_t> columns_;
};

}  // namespace

Status CompressSparse(const CompressSparseArgs& args, const Threads& threads) {
  if (args.dense.empty()) return {};
  const Values& values = ValuesOf(args.out.format);
  threads.For({args.dense.rows, args.dense.cols}, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t byte = 0; byte < args.out.positions.cols; ++byte) {
        const uint8_t* quads = &args.dense(row, 8 * byte);
        uint8_t* kept = &args.out.values(row, 4 * byte);
        args.out.positions(row, byte) =
            CompressQuad(values, quads, kept) | CompressQuad(values, quads + 4, kept + 2) << 4;
      }
    }
  });
  return {};
}

Status SparseMatmul(const SparseMatmulArgs& args, const Threads& threads) {
  if (args.out.empty()) return {};
  const int64_t m = args.out.rows;
  const int64_t k = args.a.codes.cols;
  const Values& table = ValuesOf(args.a.format);
  std::vector<float> a(m * k);
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t i = 0; i < k; ++i) a[row * k + i] = table[args.a.codes(row, i)];
  }
  threads.For({args.out.cols, m * (k / 2 + 1)}, [&](int64_t begin, int64_t end) {
    KeptWeights b(k / 2);
    for (int64_t col = begin; col < end; ++col) {
      b.Load(args.b, col);
      const double addend = args.bias ? args.bias->Get(0, col) : 0;
      for (int64_t row = 0; row < m; ++row) {
        // In f64, so that nothing overflows or underflows unless the result does.
        const double scale =
            double{ScaleOfRow(args.a.scales, row)} * ScaleOfRow(args.b_scales, col);
        args.out.Set(row, col, static_cast<float>(b.Dot(a.data() + row * k) * scale + addend));
      }
    }
  });
  return {};
}

}  // namespace muster::kernels::cpu
