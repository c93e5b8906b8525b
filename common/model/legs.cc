#include "common/model/legs.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/patterns.h"
#include "common/model/rules.h"
#include "common/model/selector.h"
#include "common/model/suite_spec.h"

namespace muster {
namespace {

bool Excludes(const v1::Suite::Exclusion& exclusion, const v1::Leg& leg) {
  for (const auto& [name, value] : exclusion.matrix()) {
    if (leg.matrix().at(name) != value) return false;
  }
  if (exclusion.on().empty()) return true;
  const Selector excluded = *Selector::Parse(exclusion.on());
  const Selector own = *Selector::Parse(leg.on());
  return std::ranges::all_of(own.Candidates(), [&](const v1::Hardware& hardware) {
    return excluded.Covers(hardware, own);
  });
}

std::vector<v1::Leg> LegsOn(const v1::Suite& suite, const std::string& on) {
  std::vector<v1::Leg> legs(1);
  legs[0].set_name(suite.name() + "/" + on);
  legs[0].set_suite(suite.name());
  legs[0].set_on(on);
  legs[0].set_status(v1::STATUS_PLANNED);
  for (const v1::Suite::Axis& axis : suite.matrix()) {
    for (const v1::Leg& leg : std::exchange(legs, {})) {
      for (const std::string& value : axis.values()) {
        v1::Leg& each = legs.emplace_back(leg);
        absl::StrAppend(each.mutable_name(), "/", axis.name(), "=", value);
        (*each.mutable_matrix())[axis.name()] = value;
      }
    }
  }
  std::erase_if(legs, [&](const v1::Leg& leg) {
    return std::any_of(suite.exclude().begin(), suite.exclude().end(),
                       [&](const auto& exclusion) { return Excludes(exclusion, leg); });
  });
  return legs;
}

bool MayHaveTests(const v1::Need& need, const v1::Suite& suite) {
  for (const std::string& id : suite.only_tests()) {
    for (const std::string& pattern : need.tests()) {
      if (MatchesText(pattern, id)) return true;
    }
  }
  return suite.only_tests().empty() || !need.marker().empty();
}

bool MayBeGpu(const std::string& on) {
  const auto selector = Selector::Parse(on);
  return selector.ok() && std::ranges::any_of(selector->Candidates(), [](const v1::Hardware& one) {
           return one.platform() != "cpu";
         });
}

const v1::RunSpec::Choice* ChoiceOf(const v1::RunSpec& spec, const v1::Leg& leg) {
  for (const v1::RunSpec::Choice& choice : spec.only()) {
    if (choice.leg() == leg.name()) return &choice;
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> SelectorOfNeed(const v1::Need& need, const std::string& on) {
  std::string text = need.on().empty() ? on : on + "," + need.on();
  if (need.resources().gpus() > 0 && Selector::Parse(text + ",cpu").ok()) text += ",!cpu";
  const auto selector = Selector::Parse(text);
  return selector.ok() ? std::optional(selector->text()) : std::nullopt;
}

v1::Run ExpandLegs(const v1::RunSpec& spec) {
  v1::Run run;
  run.set_project(spec.project());
  run.set_trial(spec.trial());
  *run.mutable_trigger() = spec.trigger();
  const auto add = [&](v1::Leg leg) {
    leg.set_index(run.legs_size());
    leg.set_reuse(Reuses(spec, SuiteNamed(spec, leg.suite())));
    const auto applies = [&](const v1::Rule& rule) { return MayApply(rule, leg); };
    if (spec.recheck() > 0 && std::none_of(spec.rules().begin(), spec.rules().end(), applies)) {
      return;
    }
    if (spec.only().empty() || ChoiceOf(spec, leg) != nullptr) *run.add_legs() = std::move(leg);
  };
  for (const v1::Suite& suite : spec.suites()) {
    for (const std::string& on : suite.on()) {
      for (const v1::Leg& leg : LegsOn(suite, on)) {
        add(leg);
        for (const v1::Need& need : suite.needs()) {
          const std::optional<std::string> selector = SelectorOfNeed(need, on);
          if (!selector || !MayHaveTests(need, suite)) continue;
          v1::Leg beside = leg;
          beside.set_name(leg.name() + "/" + need.name());
          beside.set_on(*selector);
          beside.set_need(need.name());
          add(std::move(beside));
        }
      }
    }
  }
  return run;
}

v1::Suite SuiteOfLeg(const v1::RunSpec& spec, const v1::Leg& leg) {
  v1::Suite suite = SuiteNamed(spec, leg.suite());
  for (const v1::Need& need : suite.needs()) {
    if (!need.marker().empty()) suite.add_markers(need.marker());
    if (need.name() != leg.need()) continue;
    v1::Resources& resources = *suite.mutable_resources();
    const bool shares =
        need.resources().slots_per_gpu() > 0 || need.resources().auto_slots_per_gpu();
    if (need.ranks() > 0) suite.set_ranks(need.ranks());
    if (shares || need.resources().gpus() > 0 || need.ranks() > 0) {
      resources.clear_gpus();
      resources.clear_slots_per_gpu();
      resources.clear_auto_slots_per_gpu();
    }
    resources.MergeFrom(need.resources());
  }
  if (suite.ranks() > 0 && suite.resources().gpus() == 0 && MayBeGpu(leg.on())) {
    suite.mutable_resources()->set_gpus(suite.ranks());
  }
  const v1::RunSpec::Choice* choice = ChoiceOf(spec, leg);
  if (choice != nullptr && !choice->tests().empty()) *suite.mutable_only_tests() = choice->tests();
  suite.set_reuse(Reuses(spec, suite));
  if (!suite.reuse()) suite.clear_not_inputs();  // So that any worker can serve it.
  return suite;
}

std::string MainBranchOf(const v1::Trigger& trigger) {
  return trigger.main_branch().empty() ? "main" : trigger.main_branch();
}

std::string MainRefOf(const v1::Trigger& trigger) { return "refs/heads/" + MainBranchOf(trigger); }

bool IsPushToMain(const v1::Trigger& trigger) {
  return trigger.event() == v1::EVENT_PUSH && trigger.ref() == MainRefOf(trigger);
}

bool IsAtDesk(const v1::Trigger& trigger) {
  return trigger.event() == v1::EVENT_OTHER && trigger.ref().empty() && trigger.base().empty();
}

google::protobuf::Map<std::string, std::string> MatrixValuesOf(const v1::Suite& suite,
                                                               const v1::Leg& leg) {
  google::protobuf::Map<std::string, std::string> values = leg.matrix();
  for (const v1::Suite::Axis& axis : suite.matrix()) {
    const auto with = axis.with().find(leg.matrix().at(axis.name()));
    if (with == axis.with().end()) continue;
    for (const auto& [field, value] : with->second.fields()) {
      values[axis.name() + "_" + field] = value;
    }
  }
  return values;
}

uint32_t LegOf(const v1::RunEvent& event) {
  // Only one of them is set.
  return event.leg().index() + event.listed().leg() + event.result().leg() + event.error().leg() +
         event.warning().leg() + event.artifacts().leg() + event.missing().leg() +
         event.output().leg() + event.session().leg() + event.error_verdict().leg();
}

std::string MatrixKey(const google::protobuf::Map<std::string, std::string>& matrix) {
  return absl::StrJoin(std::map<std::string, std::string>(matrix.begin(), matrix.end()), "/",
                       absl::PairFormatter("="));
}

}  // namespace muster
