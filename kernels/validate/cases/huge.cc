// Contiguous operands of more than 2^31 elements. A kernel that takes no stride meets a wide offset
// only so. Each case gives values to the last rows alone, and checks only their results.

#include <algorithm>

#include "kernels/concat.h"
#include "kernels/host_pages.h"
#include "kernels/reference/casts.h"
#include "kernels/reference/matmul.h"
#include "kernels/validate/cases.h"
#include "kernels/validate/cases/int4_buffers.h"
#include "kernels/validate/compare.h"
#include "kernels/validate/quantized.h"

namespace muster::kernels::validate {
namespace {

constexpr int64_t kWrap = int64_t{1} << 31;
constexpr Shape kLastRows = {8, 2, 4096};

// Gives operands as many rows before their own as take the widest past 2^31 elements. Those rows
// hold anything; on the host they are zeros, which cost no memory until they are written.
class HugeCall {
 public:
  HugeCall(Trial& trial, int64_t cols)
      : trial_(trial),
        device_(trial.backend().device()),
        skipped_rows_(trial.limits().FitRows(RoundUp(CeilDiv(kWrap, cols), 256))),
        stage_({device_, {Layout::kContiguous}, /*contiguous=*/true}, 0xa5) {}

  // For the operands that stay small.
  Stage& stage() { return stage_; }

  template <typename AnyBuffer>
  auto In(const AnyBuffer& buffer) {
    return Lengthened(buffer.Read(), Map(buffer, nullptr));
  }
  template <typename AnyBuffer>
  auto Out(AnyBuffer& buffer) {
    std::ranges::fill(buffer.storage(), std::byte{0xa5});
    return Lengthened(buffer.Write(), Map(buffer, &buffer));
  }

  // Once, since it takes seconds on a CPU. Returns whether the outputs are worth checking.
  template <typename Args>
  bool Run(const Args& args) {
    status_.Update(stage_.status());
    if (status_.code() == Status::Code::kUnimplemented) {
      trial_.Skip(status_.message());
      return false;
    }
    if (status_.ok()) status_ = trial_.backend().Run(args);
    if (status_.ok() && device_ != nullptr) status_ = device_->Synchronize();
    if (status_.ok()) status_ = stage_.Fetch();
    for (const Operand& operand : operands_) {
      if (status_.ok()) Fetch(operand);
    }
    if (!status_.ok()) trial_.Fail(status_.message());
    return status_.ok();
  }

 private:
  struct Operand {
    std::string name;
    std::shared_ptr<std::byte> memory;
    std::byte* last_rows;
    GuardedBytes* output;
  };

  template <typename View>
  View Lengthened(View view, std::byte* data) const {
    view.data = reinterpret_cast<decltype(view.data)>(data);
    view.rows += skipped_rows_;
    return view;
  }

  // The buffer's rows have no gaps. Pages that fault come first, where a wrapped offset leads.
  std::byte* Map(const GuardedBytes& buffer, GuardedBytes* output) {
    const auto page =
        static_cast<int64_t>(device_ ? device_->abilities().page_bytes : HostPageBytes());
    if (page == 0) status_.Update({Status::Code::kUnimplemented, "its device cannot map pages"});
    if (!status_.ok()) return nullptr;
    const int64_t row_bytes = buffer.cols() * buffer.element_size();
    const size_t before = kWrap * buffer.element_size();
    const Device::Range backed[] = {
        {before, static_cast<size_t>(RoundUp((skipped_rows_ + buffer.rows()) * row_bytes, page))}};
    const size_t bytes = before + backed[0].bytes + page;
    std::shared_ptr<std::byte> memory;
    status_ = device_ ? device_->Map(bytes, backed, memory) : MapHostPages(bytes, backed, memory);
    if (!status_.ok()) return nullptr;
    std::byte* last_rows = memory.get() + before + skipped_rows_ * row_bytes;
    const std::span<const std::byte> own = buffer.storage().first(buffer.rows() * row_bytes);
    if (device_ != nullptr) {
      status_ = device_->CopyIn(last_rows, own.data(), own.size());
    } else {
      std::ranges::copy(own, last_rows);
    }
    operands_.push_back({buffer.name(), memory, last_rows, output});
    return memory.get() + before;
  }

  void Fetch(const Operand& operand) {
    GuardedBytes* output = operand.output;
    if (FirstStrayAccess(operand.memory.get())) {
      status_ = {
          Status::Code::kDevice,
          Concat(operand.name, ": read or wrote outside it, as an offset does that wraps at 2^31")};
    } else if (output != nullptr) {
      const size_t bytes = output->rows() * output->cols() * output->element_size();
      if (device_ != nullptr) {
        status_ = device_->CopyOut(output->storage().data(), operand.last_rows, bytes);
      } else {
        std::copy_n(operand.last_rows, bytes, output->storage().data());
      }
    }
  }

  Trial& trial_;
  const Device* device_;
  int64_t skipped_rows_;
  Stage stage_;
  Status status_;
  std::vector<Operand> operands_;
};

// Ones among so many zeros that sums are exact.
float Rare(Random& random) { return random.Int(0, 15) == 0 ? random.Sign() : 0; }

uint8_t Encode(Fp8Format format, float value) {
  return reference::ToFp8(format, Overflow::kSaturate, value);
}

// Each row reaches the format's largest value, so its scale is 1, and no code is rounded.
void CheckQuantize(Trial& trial, const Needs& needs) {
  const Fp8Format format = needs.formats[0];
  const auto [rows, cols] = trial.Fit(kLastRows.m, kLastRows.k);
  Fp8Buffer expected("expected", format, rows, cols);
  expected.Fill([&](int64_t, int64_t col) {
    return col == 0 ? Spec(format).largest : trial.random().Int(0, Spec(format).largest);
  });
  FloatBuffer in("the last rows of in", needs.type.value_or(FloatType::kBf16), rows, cols);
  in.Fill([&](int64_t row, int64_t col) {
    return reference::FromFp8(format, expected.Bits(row, col));
  });
  Fp8Buffer codes("the last rows of codes", format, rows, cols);
  Buffer<float> scales("the last scales", rows, 1);
  HugeCall call(trial, cols);
  if (needs.operation == Operation::kCastToFp8) {
    const Overflow overflow = trial.limits().overflow.value_or(Overflow::kSaturate);
    if (!call.Run(CastToFp8Args{format, overflow, call.In(in), call.Out(codes)})) return;
  } else {
    const Matrix<float> column = call.Out(scales);
    const std::span<float> by_row(column.data, column.data ? column.rows : 0);
    if (!call.Run(QuantizeFp8Args{format, call.In(in), call.Out(codes), by_row})) return;
    if (trial.limits().own_recipe) {
      return ExpectQuantized(trial, {rows,
                                     cols,
                                     1,
                                     cols,
                                     LevelsOf(format),
                                     ValuesOf(in),
                                     ValuesOf(codes),
                                     ValuesOf(scales),
                                     {},
                                     in.type()});
    }
  }
  ExpectSameBits(trial, expected, codes,
                 [&](int64_t row, int64_t col) { return in.Show(row, col); });
}

void CheckFp8Matmul(Trial& trial, const Needs& needs) {
  const Fp8Format format = needs.formats[0];
  const Shape& shape = needs.shape;
  const auto code = [&](int64_t, int64_t) { return Encode(format, Rare(trial.random())); };
  Fp8Buffer a("the last rows of a.codes", format, shape.m, shape.k);
  Fp8Buffer b("b.codes", format, shape.n, shape.k);
  Buffer<float> a_scales("the last of a.scales", shape.m, 1);
  Buffer<float> b_scales("b.scales", 1, needs.b_by_row ? shape.n : 1);
  a.Fill(code);
  b.Fill(code);
  for (Buffer<float>* scales : {&a_scales, &b_scales}) {
    scales->Fill([](int64_t, int64_t) { return 1; });
  }
  FloatBuffer out("the last rows of out", needs.out, shape.m, shape.n);
  const std::span<const float> one = FirstRow(a_scales.Read());
  const std::vector<reference::Dot> expected =
      reference::Matmul({{format, a.Read(), one}, {format, b.Read(), one}, out.Write()});

  HugeCall call(trial, shape.k);
  Stage& on = call.stage();
  const Matrix<const float> column = needs.a_by_row ? call.In(a_scales) : on.In(a_scales);
  const std::span<const float> scales(column.data, column.data == nullptr ? 0
                                                   : needs.a_by_row       ? column.rows
                                                                          : 1);
  const Fp8MatmulArgs args = {
      {format, call.In(a), scales}, {format, on.In(b), FirstRow(on.In(b_scales))}, call.Out(out)};
  if (call.Run(args)) ExpectExact(trial, expected, out);
}

void CheckW4a16Matmul(Trial& trial, const Needs& needs) {
  const Shape& shape = needs.shape;
  Random& random = trial.random();
  Buffer<Bf16> a("the last rows of a", shape.m, shape.k);
  a.Fill([&](int64_t, int64_t) { return ToBf16(Rare(random)); });
  Int4Buffers b(shape.n, shape.k, {needs.group_size.value_or(0), needs.zero_points == true}, 1);
  b.packed.Fill([&](int64_t, int64_t) { return random.Int(0, 255); });
  b.zero_points.Fill([&](int64_t, int64_t) { return random.Int(0, 15); });
  b.scales.Fill([](int64_t, int64_t) { return ToBf16(1); });
  FloatBuffer out("the last rows of out", needs.out, shape.m, shape.n);
  Stage host;
  const std::vector<reference::Dot> expected =
      reference::Matmul(W4a16MatmulArgs{a.Read(), b.Weights(host), out.Write()});
  HugeCall call(trial, shape.k);
  if (call.Run(W4a16MatmulArgs{call.In(a), b.Weights(call.stage()), call.Out(out)})) {
    ExpectExact(trial, expected, out);
  }
}

}  // namespace

void AddHugeCases(std::vector<Case>& cases) {
  const auto add = [&](const std::string& name, const Needs& needs,
                       void (*check)(Trial&, const Needs&)) {
    cases.push_back({name + "/huge", needs, [=](Trial& trial) { check(trial, trial.Fit(needs)); },
                     Tier::kExhaustive});
  };
  using enum Operation;
  for (const Fp8Format format : {Fp8Format::kE4m3fn, Fp8Format::kE4m3fnuz}) {
    const std::string_view name = Spec(format).name;
    add(Concat("cast_to_fp8/", name, "/bf16"),
        {.operation = kCastToFp8, .formats = {format}, .type = FloatType::kBf16}, CheckQuantize);
    add(Concat("quantize_fp8/row/", name, "/bf16"),
        {.operation = kQuantizeFp8, .formats = {format}, .type = FloatType::kBf16}, CheckQuantize);
    add(Concat("fp8_matmul/", name, "_tensor-", name, "_tensor/f32/exact"),
        {kFp8Matmul, {format, format}, {8, 16, 4096}}, CheckFp8Matmul);
  }
  add("w4a16_matmul/g128_zero_points/f32/exact",
      {.operation = kW4a16Matmul, .shape = kLastRows, .group_size = 128, .zero_points = true},
      CheckW4a16Matmul);
}

}  // namespace muster::kernels::validate
