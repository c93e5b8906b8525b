#include "kernels/emulated/blackwell.h"

#include <bit>
#include <vector>

namespace muster::kernels::emulated {
namespace {

constexpr int kRows = 128;
constexpr uint32_t kColumns = 512;
constexpr int kFractionBits = 25;

// A block gets the last columns, so that a kernel cannot take its address to be zero.
thread_local std::vector<float> memory;
thread_local uint32_t first_column = kColumns;

void RequireColumns(uint32_t first, uint32_t count) {
  if (first < first_column || first + count > kColumns) {
    Fault("an address is outside the block's tensor memory");
  }
}

Fp8Format FormatOf(uint32_t field) {
  if (field > 1) Fault("only e4m3 and e5m2 are emulated");
  return field == 0 ? Fp8Format::kE4m3fn : Fp8Format::kE5m2;
}

}  // namespace

void Blackwell::TakeColumns(uint32_t& address, uint32_t columns) {
  if (!std::has_single_bit(columns) || columns < 32 || columns > kColumns) {
    Fault("tensor memory is taken in powers of two, from 32 to 512 columns");
  }
  SyncWarp();
  if (ThreadIndex() % 32 != 0) return;
  memory.assign(size_t{kRows} * kColumns, NAN);
  address = first_column = kColumns - columns;
}

void Blackwell::GiveUpColumns(uint32_t address, uint32_t columns) {
  if (address != first_column || address + columns != kColumns) {
    Fault("the tensor memory that is given up is not what was taken");
  }
  SyncWarp();
  if (ThreadIndex() % 32 == 0) first_column = kColumns;
}

void Blackwell::Multiply(uint32_t sums, uint64_t a, uint64_t b, uint32_t instruction, bool add) {
  // All but the formats and N.
  if ((instruction & ~(0x3f << 7 | 0x3f << 17)) != (1 << 4 | kRows / 16 << 24)) {
    Fault("only dense operands along K are emulated, with 128 rows of f32 sums");
  }
  if (a >> 46 != (2 << 15 | 1) || b >> 46 != a >> 46) {
    Fault("a tile's descriptor is not of version 1, with the 128-byte swizzle");
  }
  const Fp8Format of_a = FormatOf(instruction >> 7 & 7);
  const Fp8Format of_b = FormatOf(instruction >> 10 & 7);
  const uint32_t columns = (instruction >> 17 & 0x3f) * 8;
  RequireColumns(sums, columns);
  Defer([=] {
    Factor rows[kRows][kDepth];
    for (int row = 0; row < kRows; ++row) ReadRow(a, of_a, row, rows[row]);
    for (uint32_t col = 0; col < columns; ++col) {
      Factor column[kDepth];
      ReadRow(b, of_b, static_cast<int>(col), column);
      for (int row = 0; row < kRows; ++row) {
        float& sum = memory[row * kColumns + sums + col];
        sum = AddProducts(add ? sum : 0, rows[row], column, kDepth, kFractionBits);
      }
    }
  });
}

Words<8> Blackwell::LoadColumns(uint32_t address) {
  if (FromAllLanes(address)[0] != address) Fault("a warp's lanes load from different addresses");
  const int row = ThreadIndex() % kRows;
  if (static_cast<int>(address >> 16) != row / 32 * 32) {
    Fault("a warp loads rows of tensor memory that are another's");
  }
  RequireColumns(address & 0xffff, 8);
  Words<8> sums;
  std::memcpy(&sums, &memory[row * kColumns + (address & 0xffff)], sizeof sums);
  return sums;
}

}  // namespace muster::kernels::emulated
