#include "coordinator/schedule/leg/leg_controller.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/runner_traits.h"

namespace muster {
namespace {

using enum SlotRecord::Phase;

constexpr uint32_t kMaxLosses = 3;
// A cancelled leg's controller has this long to sum up what did run.
constexpr double kCancelledSeconds = 5;

}  // namespace

bool LegController::GivesRoles(const Fleet::Worker& worker) const {
  return TraitsOf(leg_.suite().runner()).has_session && worker.abilities.takes_roles();
}

void LegController::Store() { *leg_.log().NewNote().mutable_controller() = note_; }

v1::Role LegController::AssignRole(bool only) {
  const v1::Role role =
      only || one_process() || leg_.spec().trial() ? v1::ROLE_ALONE : v1::ROLE_NODE;
  if (role != note_.role()) {
    note_.set_role(role);
    Store();
  }
  return role;
}

void LegController::StoreJournal(SlotId slot, const std::string& tree) {
  v1::Journal& journal = *leg_.log().NewNote().mutable_journal();
  journal.set_slot(slot);
  journal.set_tree(journals_[slot] = tree);
}

void LegController::Observe(const SlotRecord& slot, const v1::Report& report, bool only_worker) {
  if (report.has_journal()) StoreJournal(slot.id, report.journal());
  if (report.has_session()) leg_.log().AddSessionEnd(report.session().end());
  if (report.has_result() && !only_worker && !journals_.contains(slot.id) &&
      TraitsOf(leg_.suite().runner()).has_session) {
    StoreJournal(slot.id, "");
  }
}

bool LegController::LacksJournals() const {
  return std::ranges::any_of(journals_, [](const auto& entry) { return entry.second.empty(); });
}

bool LegController::CanEnd() const {
  return note_.role() != v1::ROLE_UNSPECIFIED && leg_.listed() && !leg_.spec().trial();
}

bool LegController::OwesEnd() const {
  return !ended() && note_.losses() < kMaxLosses && !leg_.aborted();
}

bool LegController::Awaits(const SlotRecord& node) const {
  return has_nodes() && node.takes_roles && node.phase == kStarting;
}

bool LegController::WantsSlot() const {
  if (slot_ != nullptr) return false;
  if (leg_.drained()) return dispatcher_.slots().empty() && OwesEnd();
  return !dispatcher_.recovering() &&
         std::ranges::any_of(dispatcher_.slots(),
                             [this](const auto& entry) { return Awaits(*entry.second); });
}

void LegController::ReceiveError(v1::LegError error) {
  LegLog& log = leg_.log();
  if (leg_.aborted()) return;
  if (error.kind() == v1::ERROR_KIND_FLEET) {
    slot_->fleet_fault = true;
    return log.AddWarning(slot_->worker_name +
                          " could not serve its controller: " + error.message());
  }
  if (summing_up_ && LacksJournals()) {
    // Too little coverage, for one, is then no fault of the suite's.
    error.set_kind(v1::ERROR_KIND_FLEET);
    error.set_message(absl::StrCat(kSessionUnsure, ": ", error.message()));
  }
  log.AddError(error);
}

void LegController::ReceiveOneProcess(const std::string& reason) {
  note_.set_one_process(true);
  note_.set_role(v1::ROLE_ALONE);
  Store();
  leg_.log().AddWarning("it runs in one process, for " + reason);
  table_.MoveOn(*slot_, kClosing);
  for (const auto& [id, node] : dispatcher_.slots()) table_.MoveOn(*node, kGivingWay);
}

void LegController::ReceiveClosed(const v1::Report::Closed& closed) {
  if (leg_.log().has_session_end() && !closed.artifacts_lost().empty() && !leg_.aborted()) {
    leg_.log().AddError(v1::ERROR_KIND_FLEET, absl::StrCat(kArtifactsLost, slot_->worker_name, ": ",
                                                           closed.artifacts_lost()));
  }
  if (slot_->phase == kClosing || leg_.log().has_session_end()) return Remove();
  if (closed.failed() && !slot_->fleet_fault && leg_.log().errors().has_own()) {
    Remove();
    return Abandon("its runner could not start");  // Another would fail alike.
  }
  // What it had started for their tests, such as a server, has ended with it.
  for (const auto& [id, node] : dispatcher_.slots()) {
    if (slot_->holdings.ready && node->worker == slot_->worker) table_.MoveOn(*node, kGivingWay);
  }
  Lose(/*counts=*/true);
}

void LegController::Receive(const v1::Report& report) {
  switch (report.kind_case()) {
    case v1::Report::kHolding:
      if (report.holding().closing()) table_.MoveOn(*slot_, kClosing);
      if (report.holding().has_ready()) slot_->holdings.ready = report.holding().ready();
      return;
    case v1::Report::kReady:
      slot_->holdings.ready = report.ready();
      return leg_.log().AddSeeds(report.ready().seeds());
    case v1::Report::kInput:
      if (const auto node = dispatcher_.slots().find(report.input().slot());
          node != dispatcher_.slots().end()) {
        *actions_.NewOrder(node->second->worker, node->first).mutable_input() = report.input();
      }
      return;
    case v1::Report::kOneProcess:
      return ReceiveOneProcess(report.one_process());
    case v1::Report::kSession:
      return leg_.log().AddSessionEnd(report.session().end());
    case v1::Report::kOutput:
      return leg_.log().AddOutput(slot_->worker_name, 0, report.output());
    case v1::Report::kError:
      return ReceiveError(report.error());
    case v1::Report::kWarning:
      return leg_.log().AddWarning(report.warning());
    case v1::Report::kArtifacts:
      return leg_.log().AddArtifacts(slot_->worker_name, slot_->worker, report.artifacts());
    case v1::Report::kClosed:
      return ReceiveClosed(report.closed());
    default:
      return;
  }
}

void LegController::Remove() {
  table_.Remove(*std::exchange(slot_, nullptr));
  prepared_.clear();
  summing_up_ = false;
}

void LegController::Lose(bool counts) {
  failed_on_ = slot_->worker;
  Remove();
  if (!counts || leg_.aborted() || leg_.log().has_session_end()) return;
  note_.set_losses(note_.losses() + 1);
  Store();
  if (note_.losses() == kMaxLosses) GiveUp(absl::StrCat("it was lost ", kMaxLosses, " times"));
}

void LegController::LoseWorker() {
  Lose(/*counts=*/summing_up_ || (leg_.has_list() && !slot_->holdings.ready));
}

void LegController::Abandon(const std::string& reason) {
  note_.set_losses(kMaxLosses);
  Store();
  if (!leg_.drained()) leg_.Stop(reason);
}

void LegController::GiveUp(const std::string& reason) {
  const std::string message = absl::StrCat(kSessionNotEnded, ": ", reason);
  leg_.stopped() ? leg_.log().AddWarning(message)
                 : leg_.log().AddError(v1::ERROR_KIND_FLEET, message);
  Abandon("it has no controller");
}

void LegController::Close(bool abort) {
  table_.MoveOn(*slot_, kClosing);
  actions_.NewOrder(slot_->worker, slot_->id).mutable_close()->set_abort(abort);
}

void LegController::SumUp() {
  summing_up_ = true;
  if (LacksJournals() && !leg_.aborted()) {
    leg_.log().AddWarning(
        "some of its runners' reports were lost, or came from an older worker, so its plugins "
        "have only the outcomes of those tests, and no coverage");
  }
  v1::Order::SumUp* page = actions_.NewOrder(slot_->worker, slot_->id).mutable_sum_up();
  page->set_first(true);
  size_t bytes = 0;
  const auto make_room = [&](size_t more) {
    if ((bytes += more + 16) <= kPageBytes) return;
    page = actions_.NewOrder(slot_->worker, slot_->id).mutable_sum_up();
    bytes = more;
  };
  for (TestNumber number = 0; number < leg_.tests().size(); ++number) {
    if (leg_.tests()[number].hidden) continue;
    const v1::Outcome outcome = leg_.tests()[number].outcome;
    const v1::Reused* reused =
        outcome == v1::OUTCOME_NOT_RUN ? nullptr : leg_.tracker().reuse().ResultOf(number);
    make_room(leg_.tests()[number].id.size() + (reused == nullptr ? 0 : reused->ByteSizeLong()));
    v1::Order::SumUp::Test& test = *page->add_tests();
    test.set_id(leg_.tests()[number].id);
    test.set_outcome(outcome);
    if (reused != nullptr) *test.mutable_reused() = *reused;
  }
  for (const auto& [slot, tree] : journals_) {
    if (tree.empty()) continue;
    make_room(tree.size());
    v1::Journal& journal = *page->add_journals();
    journal.set_slot(slot);
    journal.set_tree(tree);
  }
  page->set_last(true);
  page->set_failed(leg_.has_failed() || leg_.aborted());
}

void LegController::Advance(double now) {
  if (slot_ == nullptr) return;
  if (leg_.aborted() && cancelled_at_ != INFINITY) {
    if (!cancelled_at_) cancelled_at_ = now;
    if (!slot_->holdings.ready || !CanEnd() || now > *cancelled_at_ + kCancelledSeconds) {
      cancelled_at_ = INFINITY;
      return Close(/*abort=*/true);
    }
  }
  if (slot_->phase == kClosing || summing_up_) return;
  if (leg_.drained() && dispatcher_.slots().empty()) {
    if (ended()) return Close(/*abort=*/false);
    leg_.EndTests();
    return SumUp();
  }
  if (slot_->phase == kGivingWay && !dispatcher_.workers().contains(slot_->worker)) {
    return Close(/*abort=*/false);
  }
  if (dispatcher_.recovering()) return;
  for (const auto& [id, node] : dispatcher_.slots()) {
    if (!Awaits(*node) || !prepared_.insert(id).second) continue;
    v1::Order::Prepare& prepare = *actions_.NewOrder(slot_->worker, slot_->id).mutable_prepare();
    prepare.set_slot(id);
    prepare.set_number(node->number);
  }
}

void LegController::Restore(const std::vector<v1::LegNote>& notes) {
  for (const v1::LegNote& note : notes) {
    if (note.has_controller()) note_ = note.controller();
    if (note.has_journal()) journals_[note.journal().slot()] = note.journal().tree();
  }
}

}  // namespace muster
