#include "kernels/validate/suite.h"

#include <fnmatch.h>

#include <algorithm>

#include "kernels/validate/cases.h"

namespace muster::kernels::validate {

Suite::Suite(Backends backends) : backends_(std::move(backends)), cases_(AllCases()) {
  for (const auto& backend : backends_) {
    const std::string prefix = backend->Name() + "/";
    for (const Case& check : cases_) {
      if (!backend->Implements(check.needs.operation)) continue;
      // The host has neither streams nor graphs.
      if (check.conditions.launch != Launch::kPlain && backend->device() == nullptr) continue;
      const std::string operation = check.name.substr(0, check.name.find('/'));
      tests_.push_back({prefix + check.name, prefix + operation, backend.get(), &check});
    }
  }
}

std::vector<const Suite::Test*> Suite::Select(const std::string& pattern, bool exhaustive) const {
  std::vector<const Test*> selected;
  for (const Test& test : tests_) {
    if (test.check->tier == Tier::kExhaustive && !exhaustive) continue;
    if (fnmatch(pattern.c_str(), test.id.c_str(), 0) == 0) selected.push_back(&test);
  }
  return selected;
}

const Suite::Test* Suite::Find(const std::string& id) const {
  const auto found = std::ranges::find(tests_, id, &Test::id);
  return found == tests_.end() ? nullptr : &*found;
}

const char* NameOf(Outcome outcome) {
  if (outcome == Outcome::kPassed) return "passed";
  return outcome == Outcome::kSkipped ? "skipped" : "failed";
}

}  // namespace muster::kernels::validate
