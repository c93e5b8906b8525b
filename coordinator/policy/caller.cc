#include "coordinator/policy/caller.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/model/legs.h"
#include "common/model/names.h"

namespace muster {
namespace {

std::string Describe(const v1::Trigger& trigger) {
  return Name(trigger.event()) + (trigger.ref().empty() ? "" : " on " + trigger.ref());
}

// Sets the trigger's main branch. Returns a warning if that may not be what the project means.
std::optional<std::string> SetMainBranch(const MainBranches& branches, const std::string& claimed,
                                         v1::RunSpec& spec) {
  v1::Trigger& trigger = *spec.mutable_trigger();
  trigger.set_main_branch(branches.as_submitted ? claimed : branches.Of(spec.project()));
  const std::string main = MainBranchOf(trigger);
  const bool pushed_to_master =
      trigger.event() == v1::EVENT_PUSH && trigger.ref() == "refs/heads/master";
  const std::string meant = !claimed.empty() ? claimed : pushed_to_master ? "master" : main;
  if (meant == main || (claimed.empty() && main != "main")) return std::nullopt;
  return absl::StrCat("this project's main branch is taken to be ", main, ", so no push to ", meant,
                      " is a baseline or may use ROCm; set main_branch in ",
                      branches.as_submitted ? "muster.toml" : "the coordinator's configuration");
}

}  // namespace

absl::StatusOr<VerifiedTrigger> VerifyTrigger(const Caller& caller, const MainBranches& branches,
                                              v1::RunSpec& spec) {
  if (!caller.project.empty()) spec.set_project(caller.project);
  v1::Trigger& trigger = *spec.mutable_trigger();
  VerifiedTrigger verified = {.trusted = caller.trusted_for_events || caller.attested};
  const v1::Trigger submitted = trigger;
  if (auto warning = SetMainBranch(branches, submitted.main_branch(), spec)) {
    verified.warnings.push_back(*std::move(warning));
  }
  const v1::Trigger claimed = trigger;
  if (caller.attested) {
    trigger = *caller.attested;
    trigger.set_base(claimed.base());
    trigger.set_main_branch(claimed.main_branch());
    *trigger.mutable_labels() = claimed.labels();
    const bool of_change = trigger.event() == v1::EVENT_PULL_REQUEST;
    // The token of pull_request_target has no number. Its workflow is the base branch's own.
    if (of_change && trigger.change().empty()) trigger.set_change(claimed.change());
    // GitLab's token does not tell a merge train from a merge request.
    if ((IsPushToMain(claimed) && !IsPushToMain(trigger)) ||
        (of_change && claimed.event() == v1::EVENT_MERGE_QUEUE)) {
      verified.warnings.push_back(absl::StrCat("the client claims ", Describe(claimed),
                                               ", but its CI's token says ", Describe(trigger)));
    }
  } else if (!caller.trusted_for_events) {
    // Anyone may say that their code is a pull request's, since that is the least of claims.
    if (trigger.event() != v1::EVENT_PULL_REQUEST) trigger.set_event(v1::EVENT_OTHER);
    if (trigger.ref().starts_with("refs/heads/") || trigger.ref().starts_with("refs/tags/")) {
      trigger.clear_ref();
    }
    if (trigger.ref() != claimed.ref()) {
      verified.warnings.push_back(absl::StrCat("the token ", caller.name,
                                               " is not trusted to claim ", Describe(claimed),
                                               ", so this run counts as ", Describe(trigger)));
    }
  }
  // Even where it is not believed, a job of main must not go green over main's own failures.
  for (const v1::Trigger& said : {submitted, claimed, trigger}) {
    if (said.ref() == MainRefOf(said) && said.event() != v1::EVENT_PULL_REQUEST) {
      spec.set_fail_on_broken(true);
    }
  }
  if (!caller.trusted_for_labels && !trigger.labels().empty()) {
    verified.warnings.push_back(absl::StrCat("labels do not count from ", caller.name, ": ",
                                             absl::StrJoin(trigger.labels(), ", "),
                                             "; a verified tag <label>/<number> does"));
    trigger.clear_labels();
  }
  return verified;
}

std::string IdentityOf(const v1::Run& run) {
  return absl::StrCat(run.id(), "@", run.submitted().seconds(), ".", run.submitted().nanos());
}

absl::Status MaySee(const Caller& caller, const v1::Run& run) {
  if (caller.own_run.starts_with(run.id() + "@") && caller.own_run != IdentityOf(run)) {
    return absl::NotFoundError("the coordinator has lost the run, and given its id, " + run.id() +
                               ", to another");
  }
  if ((caller.project.empty() || caller.project == run.project()) &&
      (caller.run.empty() || caller.run == run.id())) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError("these credentials are not for " + run.id());
}

absl::Status MayChange(const Caller& caller, const v1::Run& run) {
  const bool same_change = !caller.attested || (caller.attested->event() == run.trigger().event() &&
                                                caller.attested->ref() == run.trigger().ref());
  if (caller.role == Role::kAdmin || caller.trusted_for_events || caller.run == run.id() ||
      (caller.name == run.submitter() && same_change)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      run.id() + " is another's run; that takes an admin's token, or one trusted for events");
}

}  // namespace muster
