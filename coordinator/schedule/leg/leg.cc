#include "coordinator/schedule/leg/leg.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/legs.h"
#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"
#include "common/model/suite_spec.h"
#include "coordinator/schedule/leg/running_tests.h"

namespace muster {
namespace {

std::string DescribeUnmatched(const v1::Suite& suite, const std::string& name) {
  const v1::Need& need = *std::ranges::find(suite.needs(), name, &v1::Need::name);
  return need.tests().empty() ? "no test has its marker, " + need.marker()
                              : "its `tests` match no test";
}

}  // namespace

Leg::Leg(RunId run, const v1::RunSpec& spec, v1::Leg summary, double submitted_at, Actions& actions)
    : spec_(spec),
      submitted_at_(submitted_at),
      suite_(SuiteOfLeg(spec, summary)),
      log_(run, std::move(summary), actions),
      tracker_(spec, suite_, log_),
      pending_(suite_) {}

bool Leg::finished() const { return IsFinal(summary().status()); }

bool Leg::aborted() const {
  const v1::Status status = stopped() ? stop_->status() : v1::STATUS_UNSPECIFIED;
  return status == v1::STATUS_CANCELLED || status == v1::STATUS_FAILED ||
         status == v1::STATUS_INCOMPLETE;
}

bool Leg::drained() const {
  return stopped() || (listed() && tests().count(TestState::kDone) == tests().size());
}

bool Leg::has_failed() const { return Blocking(summary().counts()) > 0 || log_.errors().Blocks(); }

bool Leg::HasRuledTests() const {
  for (TestNumber test = 0; test < tests().size(); ++test) {
    if (!tests()[test].tally.ending.rules.empty()) return true;
  }
  return false;
}

bool Leg::OnlyOwesExits() const {
  return listed() && !drained() && Finished(summary().counts()) == tests().size();
}

void Leg::Bind(WorkerId worker, const v1::Hardware& hardware, const Labels& labels, double now) {
  tracker_.detector().AddWorker(worker, absl::StrCat(hardware.architecture(), " ",
                                                     absl::StrJoin(hardware.capabilities(), " ")));
  if (!has_list() && hardware_.model().empty()) {
    std::tie(hardware_, labels_) = std::tie(hardware, labels);
  }
  v1::Leg& summary = log_.summary();
  summary.set_hardware(hardware.model());
  summary.set_simulated(hardware.simulated());
  summary.set_status(v1::STATUS_RUNNING);
  summary.clear_reason();
  if (!begun()) summary.set_began(now - submitted_at_);
}

void Leg::Unbind() {
  hardware_.Clear();
  tracker_.sharing().Unbind();
  log_.summary().clear_hardware();
  log_.summary().clear_simulated();
}

void Leg::Wait(const std::string& reason) {
  log_.summary().set_status(v1::STATUS_QUEUED);
  log_.summary().set_reason(reason);
}

void Leg::ReadSecrets() {
  *suite_.mutable_secret_env() = SuiteNamed(spec_, suite_.name()).secret_env();
}

bool Leg::AskForHistory() {
  return stopped() && !aborted() && !has_list() && log_.errors().has_own() &&
         !std::exchange(asked_for_history_, true);
}

void Leg::AddHidden(const v1::Baseline& baseline, v1::Report::Listing& listing) const {
  const std::vector<std::string> paths = log_.errors().ExcusedPaths();
  if (paths.empty()) return;
  absl::flat_hash_set<std::string> listed;
  for (const v1::ListedTest& test : listing.tests()) listed.insert(test.id());
  for (const v1::Baseline::Test& there : baseline.tests()) {
    const auto hides = [&](const std::string& path) { return IsHiddenBy(path, there.id()); };
    if (listed.contains(there.id()) || std::ranges::none_of(paths, hides)) continue;
    v1::ListedTest& test = *listing.add_tests();
    test.set_id(there.id());
    test.set_hidden(true);
  }
}

void Leg::ReceiveHistory(LegHistory history, size_t slots) {
  if (spec_.trial()) history = {};
  const RuleBook rules(spec_, summary(), hardware_, labels_);
  log_.errors().BeginJudging({spec_, suite_.runner(), rules, history});
  if (!listing_) return;
  v1::Report::Listing listing = *std::exchange(listing_, std::nullopt);
  // A run that names its paths may not have asked for the whole of the file.
  if (suite_.narrowing().empty()) AddHidden(history.baseline, listing);
  Selection selection(listing, spec_, suite_, summary(), rules);
  for (const std::string& error : selection.errors) log_.AddError(v1::ERROR_KIND_COLLECTION, error);
  // Its tests may all belong to the suite's other legs, or be left out of a narrowed run.
  evidence_.may_be_empty =
      suite_.allow_empty() ||
      (selection.any_match && (selection.tests.empty() || spec_.recheck() > 0));
  if (spec_.has_job()) {
    v1::Leg::Whole& whole = *log_.summary().mutable_whole() =
        selection.KeepPartOf(spec_.job(), summary(), history.history);
    whole.set_may_be_empty(evidence_.may_be_empty);
    rules_of_other_jobs_ = std::move(selection.rules_of_other_jobs);
  }
  if (!history.error.empty()) log_.AddWarning("its history could not be read: " + history.error);
  max_failures_ = spec_.trial() ? 0 : listing.max_failures();
  log_.summary().set_junit_path(listing.junit_path());
  log_.summary().set_verbose(listing.verbose());
  tracker_.sharing().ReceiveListing(listing, hardware_);
  tracker_.Begin(selection, std::move(history), max_failures_ > 0, slots);
  // Whoever names tests asks about no others; but a rerun must still fail for what was missing.
  // Of several CI jobs, the first speaks for all.
  if (!IsNarrowed(spec_.fail_on_missing() ? SuiteNamed(spec_, suite_.name()) : suite_) &&
      spec_.job().index() <= 1) {
    absent_ = tracker_.judge()->Absent(selection.listed);
    // A hidden test is missing too, unless main has lost it as well.
    for (const v1::ListedTest& test : listing.tests()) {
      if (test.hidden() && tracker_.judge()->RanOnMain(test.id())) absent_.push_back(test.id());
    }
  }

  evidence_.has_list = true;
  evidence_.hidden = summary().counts().not_run();
  if (!summary().need().empty() && !selection.any_match) {
    log_.AddWarning(evidence_.why_empty = DescribeUnmatched(suite_, summary().need()));
  }
  v1::LegNote::Listed& note = *log_.NewNote().mutable_listed();
  *note.mutable_listing() = std::move(listing);
  *note.mutable_hardware() = hardware_;
  *note.mutable_labels() = labels_;
}

bool Leg::Record(v1::Report::Result result, const SlotRecord& slot, double now) {
  v1::Attempt& attempt = *result.mutable_attempt();
  attempt.set_worker(slot.worker_name);
  attempt.set_slot(slot.number);
  // A new leader takes every slot to have had neighbours, but such a test was leased with none.
  attempt.set_shared_gpu(!slot.neighbours.empty() ||
                         (slot.had_neighbours && !tests().NeedsWholeGpu(result.test())));
  attempt.set_began(std::max(now - attempt.seconds() - submitted_at_, 0.0));
  // The runner's own command would leave out the tests that this one builds on.
  if (tests().estimates().StaysWhole(result.test()) && TraitsOf(suite_.runner()).keeps_order) {
    attempt.clear_rerun();
  }
  if (attempt.interrupted()) {  // It says where the test was, and counts for nothing.
    if (!tests()[result.test()].has_outcome()) {
      *log_.NewResult(result.test(), tests()[result.test()].id).mutable_attempt() =
          std::move(attempt);
    }
    tracker_.table().Requeue({result.test()});
    return false;
  }
  pending_.Observe(result.test(), attempt, slot.worker);
  return tracker_.Record(std::move(result), slot.worker);
}

bool Leg::MissExit(const SlotRecord& slot) {
  std::vector<TestNumber> ran = pending_.TakeOpenProcess(slot.worker, slot.number);
  if (ran.empty() || aborted()) return false;
  // A process that is lost in the middle of a test never came to its exit, like one that crashes.
  // The one that takes over will, and finished work is not thrown away.
  if (!slot.holdings.started.empty()) {
    const auto& repeated = losses_.repeated();
    const absl::flat_hash_set<TestNumber> owed(repeated.begin(), repeated.end());
    if (std::erase_if(ran, [&](TestNumber test) { return !owed.contains(test); }) > 0) {
      log_.AddWarning(slot.worker_name + " went away in the middle of a test, so nothing that " +
                      "its runner would have reported or written at its exit was seen");
    }
  } else {
    log_.AddWarning(slot.worker_name + " went away before its runner had exited, so that " +
                    "runner's tests are repeated to see how it exits");
    losses_.mutable_repeated()->Add(ran.begin(), ran.end());
    *log_.NewNote().mutable_losses() = losses_;
  }
  tracker_.RepeatForExit(ran);
  return slot.holdings.ready && slot.holdings.started.empty() &&
         (slot.holdings.unstarted.empty() || slot.phase == SlotRecord::Phase::kClosing);
}

void Leg::CloseSlot(const SlotRecord& slot, const v1::Report::Closed& closed, bool last_of_worker) {
  if (closed.cut_short()) MissExit(slot);
  pending_.TakeOpenProcess(slot.worker, slot.number);
  tracker_.table().Requeue(slot.holdings.All());
  if (last_of_worker) pending_.TakeArtifacts(slot.worker);
  if (!closed.artifacts_lost().empty() && !aborted()) {
    log_.AddError(v1::ERROR_KIND_FLEET,
                  absl::StrCat(kArtifactsLost, slot.worker_name, ": ", closed.artifacts_lost()));
  }
}

void Leg::LoseWorker(const std::vector<const SlotRecord*>& slots) {
  const SlotRecord& any = *slots[0];
  bool ending = false, held_repeats = false, held_others = false;
  for (const SlotRecord* slot : slots) {
    ending |= MissExit(*slot);
    const std::vector<TestNumber> held = slot->holdings.All();
    for (const TestNumber test : held) {
      (tests()[test].has_outcome() ? held_repeats : held_others) = true;
    }
    tracker_.Lose(held, !slot->holdings.started.empty(), slot->worker_name);
  }
  ending |= held_repeats && !held_others;  // No test got a strike for it, so the leg must.
  if (pending_.TakeArtifacts(any.worker) && !aborted()) {
    log_.AddError(v1::ERROR_KIND_FLEET, kArtifactsLost + any.worker_name + ": it went away");
  }
  const bool fruitless = !pending_.fruitful().contains(any.worker);
  if (drained() || !(fruitless || ending)) return;
  losses_.set_starting(losses_.starting() + (has_list() ? 0 : 1));
  losses_.set_fruitless(losses_.fruitless() + (fruitless ? 1 : 0));
  losses_.set_ending(losses_.ending() + (ending ? 1 : 0));
  *log_.NewNote().mutable_losses() = losses_;
  if (const auto reason = ReasonToGiveUp(losses_, has_list(), pending_.fruitful().size())) {
    GiveUp(*reason);
  }
}

void Leg::Stop(const std::string& reason, v1::Status status) {
  if (stopped() && status == v1::STATUS_UNSPECIFIED) return;
  stop_.emplace().set_reason(reason);
  stop_->set_status(status);
  *log_.NewNote().mutable_stopped() = *stop_;
}

bool Leg::StopIfOverdue(double now) {
  const double limit = ToSeconds(suite_.leg_timeout());
  if (limit <= 0 || !begun() || drained() || now - submitted_at_ - summary().began() < limit) {
    return false;
  }
  Stop("it has run for its leg_timeout, " + FormatSeconds(limit),
       has_failed() ? v1::STATUS_FAILED : v1::STATUS_INCOMPLETE);
  return true;
}

void Leg::GiveUp(const std::string& reason) {
  log_.AddError(v1::ERROR_KIND_FLEET, "it was given up: " + reason);
  Stop(reason);
}

void Leg::CompareWithMain() {
  const Judge& judge = *tracker_.judge();
  std::vector<std::string> absent, skipped;
  size_t unknown = 0;
  const auto sort_into = [&](std::vector<std::string>& missing, const std::string& id) {
    const v1::Outcome there = judge.LastOnMain(id);
    if (there == v1::OUTCOME_PASSED) missing.push_back(id);
    if (there == v1::OUTCOME_NOT_RUN) ++unknown;
  };
  for (const std::string& id : absent_) sort_into(absent, id);
  for (TestNumber test = 0; test < tests().size(); ++test) {
    if (tests()[test].outcome == v1::OUTCOME_SKIPPED) sort_into(skipped, tests()[test].id);
  }
  log_.AddMissing(absent, skipped);
  const bool required = spec_.fail_on_missing() && !spec_.trial();
  evidence_.has_baseline = !required || (judge.history().error.empty() && unknown == 0);
  if (!required) return;
  evidence_.missing = absent.size() + skipped.size();
  if (unknown > 0) {
    log_.AddWarning("it lacks " + Plural(unknown, "test") + " that main has, but has never run");
  } else if (judge.history().error.empty() && judge.history().baseline.run().empty()) {
    log_.AddWarning("main has no result for this leg, so no test of it can be missing");
  }
}

void Leg::OfferBaseline() {
  if (!IsPushToMain(spec_.trigger()) || spec_.trial() || summary().hardware().empty()) return;
  v1::Baseline baseline;
  log_.errors().Remember(baseline);
  if (summary().counts().not_run() == tests().size() && baseline.errors().empty()) return;
  for (TestNumber number = 0; number < tests().size(); ++number) {
    const TestTable::Test& test = tests()[number];
    *baseline.add_tests() = tracker_.judge()->Remember(test.id, test.outcome, test.tally.ending);
  }
  const bool narrowed = IsNarrowed(suite_) || spec_.recheck() > 0;
  log_.AddBaseline(std::move(baseline), narrowed ? BaselineExtent::kAmendment
                                        : listed() && log_.errors().left_out().empty()
                                            ? BaselineExtent::kWhole
                                            : BaselineExtent::kWithGaps);
}

void Leg::EndTests() { evidence_.has_exits = tracker_.EndAll(stopped() ? stop_->reason() : ""); }

void Leg::Finish(bool has_session, double now) {
  const v1::LegNote::Stopped stop = stop_.value_or(v1::LegNote::Stopped());
  evidence_.has_session = has_session;
  if (listed()) {
    if (!evidence_.has_exits) EndTests();
    if (!evidence_.has_exits) log_.AddError(v1::ERROR_KIND_FLEET, kExitNotSeen);
    CompareWithMain();
    if (auto audit = tracker_.reuse().Audit(tests())) *log_.summary().mutable_audit() = *audit;
  }
  OfferBaseline();
  for (ErrorJudge::Decision& decision : log_.errors().Decide()) {
    log_.AddErrorVerdict(std::move(decision.verdict));
  }
  evidence_.may_be_empty &= !log_.errors().has_own();
  evidence_.may_be_empty |= spec_.job().count() > 1;  // Only `merge` can tell.
  evidence_.has_artifacts = !pending_.awaits_artifacts();
  evidence_.counts = summary().counts();
  evidence_.flaky = spec_.fail_on_flaky() ? evidence_.counts.flaky() : 0;
  evidence_.own_error = log_.errors().Blocks();
  evidence_.fleet_error = log_.errors().has_fleets();
  const Judgement judgement = JudgeLeg(evidence_);
  log_.summary().set_status(stop.status() != v1::STATUS_UNSPECIFIED ? stop.status()
                                                                    : judgement.status);
  log_.summary().set_reason(stopped() ? stop.reason() : judgement.reason);
  Publish({}, now);
}

void Leg::Publish(const LegSlots& slots, double now) {
  constexpr double kOverdueLookSeconds = 1;
  v1::Leg& summary = log_.summary();
  if (slots.empty() || now >= overdue_sought_at_ + kOverdueLookSeconds) {
    overdue_sought_at_ = now;
    const auto overdue = OverdueTests(slots, tests(), now, submitted_at_);
    summary.mutable_overdue()->Assign(overdue.begin(), overdue.end());
    running_until_ = now + LongestWait(slots, tests(), now);
  }
  if (begun()) summary.set_seconds(std::max(now - submitted_at_ - summary.began(), 0.0));
  summary.set_slots_per_gpu(listed() && sharing().limit() > 1 ? sharing().limit() : 0);
  summary.clear_remaining_seconds();
  if (const Estimates& estimates = tests().estimates();
      !slots.empty() && listed() && estimates.IsInformed()) {
    const double share = estimates.RemainingSeconds() / static_cast<double>(slots.size());
    summary.set_remaining_seconds(std::max(share, running_until_ - now));
  }
  log_.Publish(slots.size(), now);
}

LegTallies Leg::TallyRules() const {
  LegTallies tallies = {&summary(),
                        listed() && log_.errors().left_out().empty() && !IsNarrowed(suite_)};
  for (TestNumber number = 0; number < tests().size(); ++number) {
    const TestTable::Test& test = tests()[number];
    for (const uint32_t rule : test.tally.ending.rules) {
      RuleTally& tally = tallies.by_rule[rule];
      ++tally.tests;
      tally.passed += test.outcome == v1::OUTCOME_PASSED ? 1 : 0;
      tally.failed += test.tally.ending.failures > 0 ? 1 : 0;
    }
  }
  for (const uint32_t rule : rules_of_other_jobs_) ++tallies.by_rule[rule].tests;
  for (const ErrorJudge::Decision& decision : log_.errors().Decide()) {
    if (!decision.rule) continue;
    ++tallies.by_rule[*decision.rule].tests;
    ++tallies.by_rule[*decision.rule].failed;
  }
  return tallies;
}

void Leg::Restore(std::vector<v1::LegNote> notes, LegHistory history) {
  log_.BeginReplay();
  log_.summary().clear_counts();
  log_.summary().clear_errors();
  tracker_.table().BeginRecovery();
  for (v1::LegNote& note : notes) {
    if (note.has_stopped()) stop_ = note.stopped();
    if (note.has_guilty()) tracker_.detector().MarkBad(note.guilty());
    if (note.has_losses()) losses_ = note.losses();
    if (!note.has_listed()) continue;
    hardware_ = note.listed().hardware();
    labels_ = note.listed().labels();
    log_.summary().set_hardware(hardware_.model());
    log_.summary().set_simulated(hardware_.simulated());
    ReceiveList(std::move(*note.mutable_listed()->mutable_listing()));
  }
  if (has_list()) ReceiveHistory(std::move(history), 1);
}

absl::Status Leg::Replay(v1::RunEvent event) {
  if (event.has_error()) log_.AddError(event.error().error());
  if (event.has_warning()) log_.AddWarning(event.warning().message());
  if (event.has_session()) log_.AddSessionEnd(event.session().end());
  if (event.has_artifacts()) {
    log_.AddArtifacts(event.artifacts().worker(), event.artifacts().epoch(), "");
  }
  if (event.has_listed() && !listed()) return absl::DataLossError("its list of tests is lost");
  if (!event.has_result() || event.result().attempt().interrupted()) return absl::OkStatus();
  v1::RunEvent::Result& result = *event.mutable_result();
  if (result.has_attempt()) pending_.Observe(result.test(), result.attempt(), result.epoch());
  return tracker_.Replay(std::move(result));
}

void Leg::EndReplay(const v1::Leg& stored, double now) {
  log_.EndReplay(stored);
  // Release 0.1.0 did not store when a leg began.
  if (!begun() && !finished() && !stored.hardware().empty()) {
    log_.summary().set_began(std::max(now - submitted_at_ - stored.seconds(), 0.0));
  }
  std::vector<TestNumber> repeated(losses_.repeated().begin(), losses_.repeated().end());
  std::erase_if(repeated, [&](TestNumber test) { return test >= tests().size(); });
  tracker_.RepeatForExit(repeated);
}

void Leg::EndRecovery(const LegSlots& slots) {
  absl::flat_hash_set<TestNumber> leased;
  std::set<WorkerId> workers;
  for (const auto& [id, slot] : slots) {
    for (const TestNumber test : slot->holdings.All()) leased.insert(test);
    workers.insert(slot->worker);
  }
  pending_.KeepOnly(workers);
  tracker_.EndRecovery(leased, slots.size());
}

}  // namespace muster
