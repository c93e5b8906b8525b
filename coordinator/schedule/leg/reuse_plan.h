#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/schedule/leg/selection.h"
#include "coordinator/schedule/leg/test_table.h"
#include "coordinator/triage/judge.h"

namespace muster {

// Says which of a leg's tests take an earlier result, and why the others run.
//
// A test may depend on, or be broken by, those before it in its process. So the tests of one pytest
// file, and any that must share a process, are a unit: they are all reused, or they all run.
class ReusePlan {
 public:
  // For a leg without reuse.
  ReusePlan() = default;
  // Its tests are numbered as in the selection.
  ReusePlan(const Selection& selection, const Judge& judge, const v1::RunSpec& spec,
            const v1::Suite& suite);

  // Null for a test that must run.
  const v1::Reused* ResultOf(TestNumber test) const;
  // Empty for a test that is reused, or that its list or a rule skips.
  std::string WhyItRuns(TestNumber test) const;
  // These must run after all, with their units. Returns those that would have been reused.
  std::vector<TestNumber> Spoil(const std::vector<TestNumber>& tests, const std::string& why,
                                const TestTable& table);

  // For a run of main whose tests are over.
  std::optional<v1::Leg::Audit> Audit(const TestTable& table) const;

 private:
  struct Test {
    std::optional<v1::Reused> result;
    std::string why;
    uint32_t unit = 0;
  };
  void FormUnits(const Selection& selection, bool by_file);
  // Takes the results of the other tests of those tests' units, and returns these.
  std::vector<TestNumber> Drag(const std::vector<TestNumber>& causes,
                               const std::function<std::string(TestNumber)>& name);

  std::vector<Test> tests_;
  std::vector<std::vector<TestNumber>> units_;
  bool audits_ = false;
};

}  // namespace muster
