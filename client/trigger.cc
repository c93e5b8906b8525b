#include "client/trigger.h"

#include <re2/re2.h>

#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/base_commit.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/names.h"

namespace muster {
namespace {

using nlohmann::json;

constexpr size_t kMaxEventFileBytes = 32 << 20;  // GitHub caps a payload at 25 MB.

v1::Event Translate(const std::string& name, const std::map<std::string, v1::Event>& events) {
  const auto found = events.find(name);
  return found == events.end() ? v1::EVENT_OTHER : found->second;
}

void AddLabels(const std::string& comma_list, v1::Trigger& trigger) {
  for (absl::string_view label : absl::StrSplit(comma_list, ',', absl::SkipWhitespace())) {
    trigger.add_labels(std::string(absl::StripAsciiWhitespace(label)));
  }
}

// A merge queue pushes to a branch of its own.
void RecogniseMergeQueue(v1::Trigger& trigger) {
  if (trigger.event() == v1::EVENT_PUSH &&
      trigger.ref().starts_with("refs/heads/gh-readonly-queue/")) {
    trigger.set_event(v1::EVENT_MERGE_QUEUE);
  }
}

// Empty unless there is a string or a number at that place.
std::string TextAt(const json& payload, const std::string& pointer) {
  const json::json_pointer place(pointer);
  if (!payload.contains(place)) return "";
  const json& value = payload.at(place);
  return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

absl::StatusOr<v1::Trigger> FromGitHub(const Variables& get, const std::string& directory) {
  v1::Trigger trigger;
  trigger.set_event(
      Translate(get("GITHUB_EVENT_NAME"), {{"push", v1::EVENT_PUSH},
                                           {"pull_request", v1::EVENT_PULL_REQUEST},
                                           {"pull_request_target", v1::EVENT_PULL_REQUEST},
                                           {"merge_group", v1::EVENT_MERGE_QUEUE},
                                           {"schedule", v1::EVENT_SCHEDULE},
                                           {"workflow_dispatch", v1::EVENT_MANUAL}}));
  trigger.set_ref(get("GITHUB_REF"));
  trigger.set_commit(get("GITHUB_SHA"));
  RecogniseMergeQueue(trigger);

  // A container that was given the job's variables may lack the file. It only adds detail.
  const std::string path = get("GITHUB_EVENT_PATH");
  const auto text = ReadFile(path, kMaxEventFileBytes);
  if (!text.ok() && !absl::IsNotFound(text.status())) return Invalid(text.status().message());
  const json payload = json::parse(text.value_or("{}"), nullptr, /*allow_exceptions=*/false);
  if (payload.is_discarded() && !text->empty()) {
    return Invalid("GITHUB_EVENT_PATH names ", path, ", which is not JSON");
  }
  trigger.set_base(TextAt(payload, "/pull_request/base/sha") +
                   TextAt(payload, "/merge_group/base_sha"));
  if (trigger.event() == v1::EVENT_PULL_REQUEST) {
    const std::string merge = trigger.ref().ends_with("/merge") ? trigger.commit() : "";
    trigger.set_base(BaseOfCheckout(
        directory, {trigger.base(), TextAt(payload, "/pull_request/head/sha"), merge}));
  }
  trigger.set_main_branch(TextAt(payload, "/repository/default_branch"));
  trigger.set_change(TextAt(payload, "/pull_request/number"));
  for (int i = 0;; ++i) {
    std::string label = TextAt(payload, absl::StrCat("/pull_request/labels/", i, "/name"));
    if (label.empty()) break;
    trigger.add_labels(std::move(label));
  }
  if (trigger.change().empty()) {
    RE2::PartialMatch(trigger.ref(), R"(^refs/pull/(\d+)/)", trigger.mutable_change());
  }
  // For pull_request_target, and once merged, the ref names the branch that the change is for.
  if (trigger.event() == v1::EVENT_PULL_REQUEST && !trigger.ref().starts_with("refs/pull/")) {
    trigger.set_ref(trigger.change().empty() ? "" : "refs/pull/" + trigger.change() + "/head");
  }
  return trigger;
}

v1::Trigger FromGitLab(const Variables& get) {
  v1::Trigger trigger;
  trigger.set_event(
      Translate(get("CI_PIPELINE_SOURCE"), {{"push", v1::EVENT_PUSH},
                                            {"merge_request_event", v1::EVENT_PULL_REQUEST},
                                            {"external_pull_request_event", v1::EVENT_PULL_REQUEST},
                                            {"schedule", v1::EVENT_SCHEDULE},
                                            {"web", v1::EVENT_MANUAL}}));
  trigger.set_commit(get("CI_COMMIT_SHA"));
  // The first is only set where the pipeline tests the result of the merge.
  const std::string merged_into = get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA");
  trigger.set_base(merged_into.empty() ? get("CI_MERGE_REQUEST_DIFF_BASE_SHA") : merged_into);
  trigger.set_main_branch(get("CI_DEFAULT_BRANCH"));
  trigger.set_change(get("CI_MERGE_REQUEST_IID") + get("CI_EXTERNAL_PULL_REQUEST_IID"));
  AddLabels(get("CI_MERGE_REQUEST_LABELS"), trigger);
  if (!trigger.change().empty()) {
    const bool train = get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train";
    trigger.set_event(train ? v1::EVENT_MERGE_QUEUE : v1::EVENT_PULL_REQUEST);
    trigger.set_ref("refs/merge-requests/" + trigger.change() + "/head");
  } else if (!get("CI_COMMIT_TAG").empty()) {
    trigger.set_ref("refs/tags/" + get("CI_COMMIT_TAG"));
  } else if (!get("CI_COMMIT_BRANCH").empty()) {
    trigger.set_ref("refs/heads/" + get("CI_COMMIT_BRANCH"));
  }
  return trigger;
}

v1::Trigger FromBuildkite(const Variables& get) {
  v1::Trigger trigger;
  trigger.set_commit(get("BUILDKITE_COMMIT"));
  trigger.set_main_branch(get("BUILDKITE_PIPELINE_DEFAULT_BRANCH"));
  const std::string change = get("BUILDKITE_PULL_REQUEST");
  if (!change.empty() && change != "false") {
    // BUILDKITE_BRANCH is then the author's, which may be named main.
    trigger.set_event(v1::EVENT_PULL_REQUEST);
    trigger.set_change(change);
    trigger.set_ref("refs/pull/" + change + "/head");
    AddLabels(get("BUILDKITE_PULL_REQUEST_LABELS"), trigger);
    return trigger;
  }
  trigger.set_event(Translate(get("BUILDKITE_SOURCE"), {{"webhook", v1::EVENT_PUSH},
                                                        {"", v1::EVENT_PUSH},
                                                        {"schedule", v1::EVENT_SCHEDULE},
                                                        {"ui", v1::EVENT_MANUAL}}));
  // Without the word "false", nothing says that this is no pull request.
  if (change.empty()) trigger.set_event(v1::EVENT_OTHER);
  const std::string tag = get("BUILDKITE_TAG");
  trigger.set_ref(tag.empty() ? "refs/heads/" + get("BUILDKITE_BRANCH") : "refs/tags/" + tag);
  RecogniseMergeQueue(trigger);
  return trigger;
}

absl::StatusOr<v1::Trigger> Detect(const Variables& get, const std::string& directory) {
  if (!get("GITHUB_ACTIONS").empty()) return FromGitHub(get, directory);
  if (!get("GITLAB_CI").empty()) return FromGitLab(get);
  if (!get("BUILDKITE").empty()) return FromBuildkite(get);
  v1::Trigger trigger;
  if (!get("CI").empty()) trigger.set_event(v1::EVENT_OTHER);
  return trigger;
}

}  // namespace

absl::StatusOr<v1::Trigger> DetectTrigger(const Variables& variables, const TriggerOptions& options,
                                          const std::string& directory) {
  ASSIGN_OR_RETURN(v1::Trigger trigger,
                   Detect([&](const char* name) { return ToUtf8(variables(name)); }, directory));
  if (options.event) {
    ASSIGN_OR_RETURN(const v1::Event event, ParseName<v1::Event>("event", *options.event));
    trigger.set_event(event);
  }
  if (options.ref && !options.ref->empty() && !options.ref->starts_with("refs/")) {
    return Invalid("--ref must be given in full; did you mean \"refs/heads/", *options.ref, "\"?");
  }
  if (options.ref) trigger.set_ref(ToUtf8(*options.ref));
  if (options.commit) trigger.set_commit(ToUtf8(*options.commit));
  if (options.base) trigger.set_base(ToUtf8(*options.base));
  if (options.change) trigger.set_change(ToUtf8(*options.change));
  if (!options.labels.empty()) trigger.clear_labels();
  for (const std::string& label : options.labels) trigger.add_labels(ToUtf8(label));
  return trigger;
}

}  // namespace muster
