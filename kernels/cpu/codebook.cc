#include "kernels/cpu/codebook.h"

#include <algorithm>
#include <vector>

#include "kernels/concat.h"
#include "kernels/cpu/routines.h"
#include "kernels/operations/codebook.h"

namespace muster::kernels::cpu {
namespace {

// Finds the nearest entry by a binary search without branches, among the entries' midpoints.
class Encoder {
 public:
  explicit Encoder(std::span<const float> codebook) : starts_(codebook.size()) {
    for (size_t code = 1; code < codebook.size(); ++code) {
      starts_[code] = (double{codebook[code - 1]} + codebook[code]) / 2;
    }
  }

  uint8_t CodeOf(float value) const {
    size_t code = 0;
    for (size_t step = starts_.size() / 2; step > 0; step /= 2) {
      code += value >= starts_[code + step] ? step : 0;
    }
    return code;
  }

 private:
  std::vector<double> starts_;  // The least value that gets each code but the first.
};

// A search in entries that are out of order would give wrong codes without a word.
Status CheckEntries(std::span<const float> codebook) {
  for (size_t code = 0; code < codebook.size(); ++code) {
    const float entry = codebook[code];
    if (entry >= -1 && entry <= 1 && (code == 0 || entry > codebook[code - 1])) continue;
    return {Status::Code::kInvalidArgument,
            Concat("out.codebook: entry ", code, " is ", entry,
                   "; each must be from -1 to 1, and above the one before it")};
  }
  return {};
}

// Calls body(row, block, first column, count) for each block of a matrix with these columns.
template <typename Body>
void ForEachBlock(const CodebookIn& matrix, int64_t cols, const Threads& threads, Body body) {
  if (matrix.scales.empty()) return;
  const int64_t blocks = matrix.scales.cols;
  const int64_t size = std::min(matrix.block_size, cols);
  threads.For({matrix.scales.rows * blocks, size}, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % blocks * size;
      body(i / blocks, i % blocks, first, std::min(size, cols - first));
    }
  });
}

}  // namespace

Status QuantizeCodebook(const QuantizeCodebookArgs& args, const Threads& threads) {
  const CodebookOut& out = args.out;
  if (Status status = CheckEntries(out.codebook); !status.ok()) return status;
  const Encoder encoder(out.codebook);
  const auto quantize = [&](int64_t row, int64_t block, int64_t first, int64_t count) {
    const FloatsIn in = {args.in.type, args.in.At(row, first), 1, count};
    const int32_t most = PortableRoutines().greatest_magnitude_bits(in);
    const float scale = std::bit_cast<float>(
        most < kF32Infinity ? std::max(most, MagnitudeBits(kLeastCodebookScale)) : kF32Nan);
    out.scales(row, block) = scale;
    const auto code_at = [&](int64_t i) { return encoder.CodeOf(in.Get(0, i) / scale); };
    uint8_t* codes = &out.codes(row, out.CodeBytes(first));
    if (out.packed()) {
      for (int64_t i = 0; i < count; i += 2) {
        codes[i / 2] = code_at(i) << 4 | (i + 1 < count ? code_at(i + 1) : 0);
      }
    } else {
      for (int64_t i = 0; i < count; ++i) codes[i] = code_at(i);
    }
  };
  ForEachBlock(out.AsConst(), args.in.cols, threads, quantize);
  return {};
}

Status DequantizeCodebook(const DequantizeCodebookArgs& args, const Threads& threads) {
  const CodebookIn& in = args.in;
  const auto dequantize = [&](int64_t row, int64_t block, int64_t first, int64_t count) {
    const float scale = in.scales(row, block);
    const uint8_t* codes = &in.codes(row, in.CodeBytes(first));
    for (int64_t i = 0; i < count; ++i) {
      const int code = in.packed() ? codes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 0xf : codes[i];
      args.out.Set(row, first + i, in.codebook[code] * scale);
    }
  };
  ForEachBlock(in, args.out.cols, threads, dequantize);
  return {};
}

}  // namespace muster::kernels::cpu
