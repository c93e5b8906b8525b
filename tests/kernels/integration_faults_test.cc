// Kernels whose arithmetic is right, and which go wrong in how they meet their operands. Each
// passes the plain case, and is caught by the one that is meant for it.

#include <csignal>
#include <set>

#include "kernels/host_pages.h"
#include "tests/kernels/first_failure.h"
#include "tests/kernels/limited_backend.h"

namespace muster::kernels::validate {
namespace {

using testing::HasSubstr;

const std::string kCast = "cast_to_fp8/e4m3fn/saturate/7x131";
const std::string kQuantize = "quantize_fp8/row/e4m3fn/bf16/bell/9x131";
const std::string kMatmul = "fp8_matmul/e4m3fn_row-e4m3fn_row/bf16_bias/exact/7x29x141";

void ExpectCaughtOnlyUnder(const std::string& name, const std::string& condition,
                           const Backend& backend, const std::string& message) {
  const Result plain = RunNamed(name, backend);
  EXPECT_EQ(plain.outcome, Outcome::kPassed) << plain.message;
  const Result result = RunNamed(name + "/" + condition, backend);
  EXPECT_EQ(result.outcome, Outcome::kFailed);
  EXPECT_THAT(result.message, HasSubstr(message));
}

// Casts the rows from `first` on, and finds each by an offset of this type.
template <typename Offset>
void CastRows(const CastToFp8Args& args, int64_t first,
              const AlteredBackend<CastToFp8Args>::Real& real) {
  for (int64_t row = first; row < args.in.rows; ++row) {
    const FloatsIn in = {args.in.type, args.in.At(0, static_cast<Offset>(row * args.in.stride)), 1,
                         args.in.cols};
    real({args.format, args.overflow, in, {args.out.Row(row), 1, args.out.cols}});
  }
}

template <typename Offset>
AlteredBackend<CastToFp8Args> WithOffsetsOf() {
  // The huge case checks only its last rows.
  return AlteredBackend<CastToFp8Args>([](auto args, const auto& real) {
    CastRows<Offset>(args, std::max<int64_t>(args.in.rows - 8, 0), real);
  });
}

TEST(Conditions, EachAppliesToEveryOperation) {
  std::set<Operation> all;
  std::map<std::string, std::set<Operation>> under;
  for (const Case& check : AllCases()) {
    all.insert(check.needs.operation);
    under[check.name.substr(check.name.rfind('/') + 1)].insert(check.needs.operation);
  }
  for (const char* name :
       {"contiguous", "guard_page", "far_rows", "transposed", "other_stream", "graph"}) {
    EXPECT_EQ(under[name], all) << name;
  }
}

TEST(WrongOffset, OfThirtyTwoBitsIsCaughtByFarRows) {
  EXPECT_EQ(RunNamed(kCast + "/far_rows", WithOffsetsOf<int64_t>()).outcome, Outcome::kPassed);
  ExpectCaughtOnlyUnder(kCast, "far_rows", WithOffsetsOf<int32_t>(), "bytes before its start");
  ExpectCaughtOnlyUnder(kCast, "far_rows", WithOffsetsOf<uint32_t>(), "");
}

TEST(WrongOffset, OfThirtyTwoBitsIsCaughtInAContiguousOperand) {
  const std::string huge = "cast_to_fp8/e4m3fn/bf16/huge";
  EXPECT_EQ(RunNamed(huge, WithOffsetsOf<int64_t>()).outcome, Outcome::kPassed);
  EXPECT_THAT(RunNamed(huge, WithOffsetsOf<int32_t>()).message, HasSubstr("wraps at 2^31"));
}

TEST(WrongOffset, IntoAHugeMatmulsActivationsIsCaught) {
  const auto wrapping_at = [](int64_t wrap) {
    const AlteredBackend<W4a16MatmulArgs> backend([=](auto args, const auto& real) {
      const int64_t first = args.a.rows - 8;
      real({{args.a.data + first * args.a.stride % wrap, 8, args.a.cols},
            args.b,
            {args.out.type, args.out.At(first, 0), 8, args.out.cols}});
    });
    return RunNamed("w4a16_matmul/g128_zero_points/f32/exact/huge", backend);
  };
  EXPECT_EQ(wrapping_at(INT64_MAX).outcome, Outcome::kPassed);
  EXPECT_THAT(wrapping_at(int64_t{1} << 31).message, NamesTheWorstElement());
}

TEST(WrongRead, PastTheEndIsCaughtThoughItsValueIsDropped) {
  const AlteredBackend<Fp8MatmulArgs> backend([](auto args, const auto& real) {
    const volatile uint8_t* past = &args.b.codes(args.b.codes.rows - 1, args.b.codes.cols);
    [[maybe_unused]] const uint8_t dropped = *past;
    real(args);
  });
  ExpectCaughtOnlyUnder(kMatmul, "guard_page", backend,
                        "b.codes: read or wrote past the end of row 28, at byte 0");
}

TEST(WrongRead, OfAGapGivesNanInTheFnuzFormats) {
  const AlteredBackend<Fp8MatmulArgs> backend([](auto args, const auto& real) {
    // Pads A with a zero, and trusts what follows each row of B to be a number.
    const int64_t k = args.a.codes.cols;
    std::vector<uint8_t> padded(args.a.codes.rows * (k + 1));
    for (int64_t row = 0; row < args.a.codes.rows; ++row) {
      std::copy_n(args.a.codes.Row(row), k, &padded[row * (k + 1)]);
    }
    args.a.codes = {padded.data(), args.a.codes.rows, k + 1};
    ++args.b.codes.cols;
    real(args);
  });
  EXPECT_THAT(RunNamed("fp8_matmul/e4m3fnuz_row-e4m3fnuz_row/f32/exact/3x29x333", backend).message,
              HasSubstr("nan"));
}

TEST(WrongLayout, ThatTakesATransposedInputAsRowMajorIsCaught) {
  const LimitedBackend<QuantizeFp8Args> right(
      {.column_major = true}, [](auto args, const auto& real) {
        ASSERT_TRUE(args.in.column_major);
        std::vector<float> in;
        for (int64_t i = 0; i < args.in.rows * args.in.cols; ++i) {
          in.push_back(args.in.Transposed().Get(i % args.in.cols, i / args.in.cols));
        }
        args.in = In(in.data(), args.in.rows, args.in.cols);
        real(args);
      });
  EXPECT_EQ(RunNamed(kQuantize + "/transposed", right).outcome, Outcome::kPassed);
  const LimitedBackend<QuantizeFp8Args> wrong(
      {.contiguous = true, .column_major = true}, [](auto args, const auto& real) {
        args.in = {args.in.type, args.in.data, args.in.rows, args.in.cols};
        real(args);
      });
  ExpectCaughtOnlyUnder(kQuantize, "transposed", wrong, "elements are wrong");
}

TEST(TransposedInput, IsRefusedAndItsCaseSkippedUnlessTheBackendTakesIt) {
  const LimitedBackend<CastToFp8Args> backend({});
  EXPECT_EQ(RunNamed(kCast + "/transposed", backend).outcome, Outcome::kSkipped);
  const float in[6] = {};
  uint8_t out[6];
  const CastToFp8Args args = {
      Fp8Format::kE5m2, Overflow::kSaturate, In(in, 2, 3).Transposed(), {out, 3, 2}};
  EXPECT_EQ(backend.Run(args).message(), "in: it must be row-major");
}

TEST(WrongFastPath, ForContiguousOperandsIsCaught) {
  const AlteredBackend<CastToFp8Args> backend([](auto args, const auto& real) {
    if (args.in.stride == args.in.cols && args.out.stride == args.out.cols) {
      // As one row, of whole vectors only.
      const int64_t count = args.in.rows * args.in.cols / 8 * 8;
      args.in = {args.in.type, args.in.data, 1, count};
      args.out = {args.out.data, 1, count};
    }
    real(args);
  });
  ExpectCaughtOnlyUnder(kCast, "contiguous", backend,
                        "out(6, 126) differs on a second run: it is unwritten");
}

TEST(WrongFastPath, ThatStreamsALargeTransposeIsCaught) {
  const AlteredBackend<CastTransposeArgs> backend([](auto args, const auto& real) {
    const Matrix<uint8_t> out = args.transposed;
    const bool streams = out.rows * out.cols >= 16 << 20 &&
                         (reinterpret_cast<uintptr_t>(out.data) | out.stride) % 64 == 0;
    real(args);
    if (streams) std::swap(out(0, 0), out(1, 0));
  });
  EXPECT_THAT(RunNamed("cast_transpose/e4m3fn/bf16/large/4160x4035", backend).message,
              NamesTheWorstElement());
}

TEST(WrongWrite, ToAnInputOrItsGuardIsCaught) {
  const auto writing_at = [](int64_t col) {
    const AlteredBackend<Fp8MatmulArgs> backend([=](auto args, const auto& real) {
      real(args);
      const_cast<uint8_t&>(args.a.codes(2, col)) ^= 1;
    });
    return RunNamed(kMatmul, backend).message;
  };
  EXPECT_THAT(writing_at(5), HasSubstr("a.codes: the call changed this input at (2, 5)"));
  EXPECT_THAT(writing_at(141), HasSubstr("a.codes: wrote past the end of row 2"));
}

// A Device as they were first written: memory and copies alone.
class PlainDevice : public Device {
 public:
  Status Allocate(size_t bytes, std::shared_ptr<std::byte>& memory) const override {
    const Range all[] = {{0, bytes}};
    return MapHostPages(bytes, all, memory);
  }
  Status CopyIn(std::byte* to, const std::byte* host, size_t bytes) const override {
    std::copy_n(host, bytes, to);
    return {};
  }
  Status CopyOut(std::byte* host, const std::byte* from, size_t bytes) const override {
    return CopyIn(host, from, bytes);
  }
  Status Synchronize() const override { return {}; }
};

TEST(Conditions, ThatADeviceCannotMeetAreSkipped) {
  struct OnDevice : cpu::CpuBackend {
    const Device* device() const override { return &plain; }
    PlainDevice plain;
  } backend;
  EXPECT_EQ(RunNamed(kCast + "/contiguous", backend).outcome, Outcome::kPassed);
  for (const char* name : {"/guard_page", "/far_rows", "/other_stream", "/graph"}) {
    EXPECT_EQ(RunNamed(kCast + name, backend).outcome, Outcome::kSkipped) << name;
  }
  EXPECT_EQ(RunNamed("cast_to_fp8/e4m3fn/bf16/huge", backend).outcome, Outcome::kSkipped);
}

TEST(HostPagesDeathTest, LeaveEveryOtherFaultFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::shared_ptr<std::byte> memory;
  ASSERT_TRUE(MapHostPages(HostPageBytes(), {}, memory).ok());
  EXPECT_DEATH(raise(SIGSEGV), "");
  const auto use_after_free = [] {
    std::shared_ptr<std::byte> other;
    ASSERT_TRUE(MapHostPages(HostPageBytes(), {}, other).ok());
    volatile std::byte* freed = other.get();
    other.reset();
    *freed = std::byte{1};
  };
  EXPECT_DEATH(use_after_free(), "");
}

}  // namespace
}  // namespace muster::kernels::validate
