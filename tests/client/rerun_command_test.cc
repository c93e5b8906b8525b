#include "client/rerun_command.h"

#include "tests/client/records.h"

namespace muster {
namespace {

std::string CommandOf(const std::string& spec_text, const std::string& leg,
                      const RerunContext& context = {}) {
  v1::RunSpec spec;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString("directory: '.' " + spec_text, &spec));
  const RunRecord record =
      RecordOf({"leg { suite: 's' seeds { key: '--seed' value: '7' } " + leg + " }",
                "result { attempt { outcome: OUTCOME_FAILED rerun: 'pytest a' } }"});
  return RerunCommandOf(context, spec, record.legs()[0].summary, record.legs()[0].tests[0]);
}

constexpr char kCommand[] = "suites { name: 's' runner: RUNNER_KIND_PYTEST command: 'pytest' }";

TEST(RerunCommand, IsTheFrameworksOwnOnThisMachinesCpu) {
  EXPECT_EQ(CommandOf(kCommand, "on: 'cpu' hardware: 'cpu'"), "pytest a --seed=7");
}

TEST(RerunCommand, NamesTheModelThatACommandRanOn) {
  EXPECT_EQ(CommandOf(kCommand, "on: 'cuda' hardware: 'h100' simulated: true"),
            "muster run --suite s --on cuda,h100 --simulate=h100 --test=a -- pytest --seed=7");
}

TEST(RerunCommand, KeepsTheFleetAndWhatNarrowedAConfiguredSuite) {
  EXPECT_EQ(CommandOf("configuration: 'ci/gpu.toml' suites { name: 's' narrowing: ['t.py', '-x'] }",
                      "on: 'cpu' hardware: 'cpu'", {.fleet_options = {"--coordinator", "c:1"}}),
            "muster run --config gpu.toml --suite s --on cpu --coordinator c:1 --test=a t.py -- -x "
            "--seed=7");
}

}  // namespace
}  // namespace muster
