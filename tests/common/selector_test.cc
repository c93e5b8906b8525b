#include "common/model/selector.h"

#include "common/model/catalog.h"
#include "tests/checks.h"

namespace muster {
namespace {

// Which of a few GPUs, all in zone a, the selector matches.
std::string Matching(const std::string& text) {
  Labels labels;
  labels["zone"] = "a";
  std::string names;
  for (const char* name : {"a100", "h100", "mi250", "mi300x"}) {
    const GpuModel& model = *FindGpuModel(name);
    v1::Hardware gpu = DescribeGpu(name, model.architecture);
    gpu.set_memory_bytes((model.memory_gib << 30) - (800 << 20));  // The driver keeps some.
    if (Selector::Parse(text).value().Matches(gpu, labels)) names += name + std::string(" ");
  }
  return names;
}

TEST(Selector, MatchesWhenAllItsTermsHold) {
  EXPECT_EQ(Matching("cpu"), "");
  EXPECT_EQ(Matching("cuda"), "a100 h100 ");
  EXPECT_EQ(Matching("MI300"), "mi300x ");
  EXPECT_EQ(Matching(" rocm , ! mi300 "), "mi250 ");
  EXPECT_EQ(Matching("sm_90"), "h100 ");
  EXPECT_EQ(Matching("fp8"), "h100 mi300x ");
  EXPECT_EQ(Matching("e4m3fnuz"), "mi300x ");
  EXPECT_EQ(Matching("memory>=80GiB"), "a100 h100 mi300x ");
  EXPECT_EQ(Matching("memory>80GiB,zone=A"), "mi300x ");
  EXPECT_EQ(Matching("zone=b"), "");
  EXPECT_EQ(Matching("sm>=89"), "h100 ");
  EXPECT_EQ(Matching("SM < 9.0"), "a100 ");
  EXPECT_EQ(Matching("!sm>=90"), "a100 mi250 mi300x ");
  EXPECT_EQ(Matching("h100|mi300|b200"), "h100 mi300x ");
  EXPECT_EQ(Matching("sm>80|rocm,fp8,zone=b|zone=a"), "h100 mi300x ");
  EXPECT_EQ(Matching("sm>=130"), "");
  EXPECT_EQ(Matching("model=x|model=y"), "");
}

TEST(Selector, RefusesWhatNoHardwareCouldMatch) {
  for (const char* text : {"cpu,h100", "cuda,gfx942", "h100,!fp8", "mi300x,!mi300", "zone=a,zone=b",
                           "memory>=80GiB,memory<40GiB", "!cpu,!cuda,!rocm", "sm>=90,sm<90",
                           "rocm,sm>=80", "h100|b200,rocm"}) {
    EXPECT_THAT(Complaint(Selector::Parse(text)), HasSubstr("contradicts itself")) << text;
  }
  EXPECT_THAT(Complaint(Selector::Parse("memory>=80")), HasSubstr("unit"));
  EXPECT_THAT(Complaint(Selector::Parse("cuda,")), HasSubstr("empty"));
}

TEST(Selector, OverlapsAnotherIfSomeHardwareMatchesBoth) {
  const Selector fp8 = Selector::Parse("fp8").value();
  EXPECT_TRUE(fp8.Overlaps(Selector::Parse("rocm").value()));
  EXPECT_FALSE(fp8.Overlaps(Selector::Parse("a100").value()));
}

TEST(Catalog, NamesAModelFromTheVendorsWords) {
  EXPECT_EQ(ModelOfProduct("NVIDIA H100 80GB HBM3"), "h100");
  EXPECT_EQ(ModelOfProduct("NVIDIA A100-SXM4-40GB"), "a100");
  EXPECT_EQ(ModelOfProduct("AMD Instinct MI300X OAM"), "mi300x");
  EXPECT_EQ(ModelOfProduct("NVIDIA GeForce RTX 4090"), "rtx4090");
}

}  // namespace
}  // namespace muster
