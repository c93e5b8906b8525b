#include "kernels/emulated/hopper.h"

#include <vector>

namespace muster::kernels::emulated {
namespace {

constexpr int kSwizzleBytes = 128;
constexpr int kDepth = Hopper::kDepth;

// Each thread's instructions that have not been awaited.
thread_local std::vector<Hopper::Instruction> issued[1024];

struct TileStore {
  Hopper::TensorMap map;
  int row;
  int col;
  uint32_t from;
};
thread_local std::vector<TileStore> stores[1024];

// The 128-byte swizzle acts on addresses: bits 7 to 9 flip bits 4 to 6.
std::byte& Swizzled(uint32_t address) { return SharedMemory()[address ^ (address >> 7 & 7) << 4]; }

void CompleteIfDue(Hopper::Barrier& barrier) {
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  barrier.parity ^= 1;
  barrier.missing_arrivals = barrier.arrivals;
}

// Thread t of the warpgroup has rows 16 * (t / 32) + t % 32 / 4 + 8 * (i / 2 % 2), and columns
// 8 * (i / 4) + 2 * (t % 4) + i % 2.
void Execute(const Hopper::Instruction& instruction, float (&d)[64]) {
  const int thread = ThreadIndex() % 128;
  if (!instruction.add) std::ranges::fill(d, 0.0F);
  Factor rows[2][kDepth];
  for (int r = 0; r < 2; ++r) {
    Hopper::ReadRow(instruction.a, instruction.a_format, thread / 32 * 16 + thread % 32 / 4 + 8 * r,
                    rows[r]);
  }
  for (int c = 0; c < 32; ++c) {
    Factor column[kDepth];
    Hopper::ReadRow(instruction.b, instruction.b_format, c / 2 * 8 + thread % 4 * 2 + c % 2,
                    column);
    for (int r = 0; r < 2; ++r) {
      float& sum = d[c / 2 * 4 + 2 * r + c % 2];
      sum = AddProducts(sum, rows[r], column, kDepth, kWgmmaFractionBits);
    }
  }
}

}  // namespace

void Hopper::ReadRow(uint64_t descriptor, Fp8Format format, int row, Factor (&factors)[kDepth]) {
  if (descriptor >> 62 != 1) Fault("only the 128-byte swizzle is emulated");
  const uint32_t start = (descriptor & 0x3fff) << 4;
  const uint32_t eight_rows = (descriptor >> 32 & 0x3fff) << 4;
  const uint32_t address = start + row / 8 * eight_rows + row % 8 * kSwizzleBytes;
  const auto table = FactorsOf(format);
  uint8_t codes[kDepth];
  for (int k = 0; k < kDepth; k += 16) std::memcpy(codes + k, &Swizzled(address + k), 16);
  for (int k = 0; k < kDepth; ++k) factors[k] = table[codes[k]];
}

Status Hopper::MapTiles(Matrix<const uint8_t> matrix, int rows, int cols, TensorMap& map) {
  map = {matrix, rows, cols};
  if (!matrix.empty() && rows <= 256 && cols == kSwizzleBytes) return {};
  return {Status::Code::kDevice, "the driver would refuse that tensor map"};
}

void Hopper::ArriveExpecting(Barrier& barrier, uint32_t bytes) {
  barrier.missing_bytes += bytes;
  if (--barrier.missing_arrivals < 0) Fault("a barrier has had too many arrivals");
  CompleteIfDue(barrier);
}

void Hopper::CopyTile(void* to, const TensorMap& map, int row, int col, Barrier& barrier) {
  const uint32_t start = SharedAddress(to);
  if (start % (8 * kSwizzleBytes) != 0) Fault("a swizzled tile is not aligned to its pattern");
  std::memset(to, 0xff, map.rows * map.cols);
  Defer([=, &barrier] {
    for (int i = 0; i < map.rows; ++i) {
      for (int j = 0; j < map.cols; ++j) {
        const bool inside = row + i < map.matrix.rows && col + j < map.matrix.cols;
        Swizzled(start + i * map.cols + j) =
            inside ? std::byte{map.matrix(row + i, col + j)} : std::byte{};
      }
    }
    barrier.missing_bytes -= map.rows * map.cols;
    CompleteIfDue(barrier);
  });
}

void Hopper::StoreTile(const TensorMap& map, int row, int col, const void* from) {
  stores[ThreadIndex()].push_back({map, row, col, SharedAddress(from)});
}

void Hopper::CompleteStores(size_t pending) {
  for (auto& own = stores[ThreadIndex()]; own.size() > pending; own.erase(own.begin())) {
    const auto& [map, row, col, from] = own.front();
    for (int i = 0; i < map.rows && row + i < map.matrix.rows; ++i) {
      for (int j = 0; j < map.cols && col + j < map.matrix.cols; ++j) {
        const_cast<uint8_t&>(map.matrix(row + i, col + j)) =
            static_cast<uint8_t>(Swizzled(from + i * map.cols + j));
      }
    }
  }
}

void Hopper::Issue(const Instruction& instruction) { issued[ThreadIndex()].push_back(instruction); }

void Hopper::CommitAndAwait(float (&d)[64]) {
  for (const Instruction& instruction : issued[ThreadIndex()]) Execute(instruction, d);
  issued[ThreadIndex()].clear();
  FromAllLanes(0);
}

}  // namespace muster::kernels::emulated
