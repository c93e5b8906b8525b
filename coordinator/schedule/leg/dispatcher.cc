#include "coordinator/schedule/leg/dispatcher.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"
#include "coordinator/schedule/leg/whole_gpu.h"

namespace muster {
namespace {

using enum SlotRecord::Phase;

// Until the list is known, no more runners than this are started on the chance that it is long.
constexpr size_t kMaxSlotsBeforeListing = 64;
// A slot's turn lasts so many start-ups, and no less than this.
constexpr double kStartupsInTurn = 10;
constexpr double kLeastTurnSeconds = 2;

}  // namespace

size_t Dispatcher::Unstarted() const {
  size_t tests = leg_.tests().count(TestState::kQueued) +
                 leg_.tests().count(TestState::kAwaitingRetry) +
                 leg_.tests().count(TestState::kAwaitingGpu);
  for (const auto& [id, slot] : slots_) tests += slot->holdings.unstarted.size();
  return tests;
}

bool Dispatcher::WantsSlot(double now) const {
  if (leg_.drained() || recovering_in_ != 0) return false;
  if (!leg_.listed()) {
    const bool quick = expected_quick_ && now < first_slot_at_.value_or(now) + kQuickLegSeconds;
    return slots_.size() < (leg_.spec().trial() || quick ? 1 : kMaxSlotsBeforeListing);
  }
  // A limit that only came with the list has not had its slots yet. A guess must not withhold them.
  if (leg_.sharing().limit() > 1 && !leg_.tests().estimates().IsInformed() &&
      slots_.size() < std::min(leg_.tests().queue().size(), kMaxSlotsBeforeListing)) {
    return true;
  }
  const std::optional<WorkerId> only_worker = WantsSlotBeyond();
  return ShardPlanner(leg_.tests(), slots_, positions_,
                      {.now = now, .startup_seconds = startup_seconds_})
      .WantsSlot(only_worker ? RetriesForNewSlot(*only_worker) : 0);
}

size_t Dispatcher::RetriesForNewSlot(WorkerId worker) const {
  const std::deque<TestNumber>& tests = leg_.tests().retries().at(worker);
  const auto open = [](const auto& entry) { return entry.second->phase != kClosing; };
  if (!leg_.sharing().requested()) return tests.size();
  // A neighbour would only keep those that need a whole GPU waiting.
  const size_t sharing = std::ranges::count_if(
      tests, [this](TestNumber test) { return !leg_.tests().NeedsWholeGpu(test); });
  return std::max<size_t>(sharing, std::ranges::none_of(slots_, open) ? 1 : 0);
}

bool Dispatcher::WantsEmptyGpu() const {
  return !leg_.drained() && recovering_in_ == 0 &&
         muster::WantsEmptyGpu(leg_.tests(), slots_, startup_seconds_);
}

std::optional<WorkerId> Dispatcher::WantsSlotBeyond() const {
  if (leg_.drained() || recovering_in_ != 0) return std::nullopt;
  for (const auto& [failed_on, tests] : leg_.tests().retries()) {
    const auto beyond = [worker = failed_on](const auto& entry) {
      return entry.second->worker != worker && entry.second->phase != kClosing;
    };
    if (std::ranges::none_of(slots_, beyond)) return failed_on;
  }
  return std::nullopt;
}

std::optional<WorkerId> Dispatcher::WantsSlotOn() const {
  if (leg_.drained() || recovering_in_ != 0) return std::nullopt;
  for (const auto& [worker, tests] : leg_.tests().probes()) {
    if (!workers_.contains(worker)) return worker;
  }
  return std::nullopt;
}

void Dispatcher::BeginRecovery(uint64_t term) {
  recovering_in_ = term;
  had_others_ = true;
}

void Dispatcher::Add(SlotRecord& slot) {
  slots_[slot.id] = &slot;
  ++workers_[slot.worker];
  if (recovering_in_ != 0) {
    slot.had_neighbours |= slot.gpus > 0 && leg_.sharing().requested();
    unaccounted_.insert(slot.id);
    actions_.NewOrder(slot.worker, slot.id).set_account(recovering_in_);
  }
  for (const std::string& path : leg_.log().errors().left_out()) {
    actions_.NewOrder(slot.worker, slot.id).set_leave_out(path);
  }
}

void Dispatcher::Remove(SlotRecord& slot) {
  if (slot.id == lister_) {
    lister_ = 0;
    listing_ = {};
  }
  if (--workers_[slot.worker] == 0) workers_.erase(slot.worker);
  had_others_ |= slot.holdings.ready.has_value();
  unaccounted_.erase(slot.id);
  positions_.Remove(slot);
  slots_.erase(slot.id);
  table_.Remove(slot);
}

void Dispatcher::ReopenGroups(SlotRecord& slot) {
  // At its limit of failures, a slot closes before the leg has stopped.
  const uint32_t limit = leg_.max_failures();
  if (leg_.drained() || (limit > 0 && Blocking(leg_.summary().counts()) >= limit)) return;
  std::ranges::copy(leg_.tracker().ReopenGroupsOf(slot.holdings.All()),
                    std::back_inserter(slot.holdings.unstarted));
}

void Dispatcher::LoseWorker(WorkerId worker) {
  std::vector<SlotRecord*> lost;
  for (const auto& [id, slot] : slots_) {
    if (slot->worker == worker) lost.push_back(slot);
  }
  for (SlotRecord* slot : lost) ReopenGroups(*slot);
  leg_.LoseWorker({lost.begin(), lost.end()});
  for (SlotRecord* slot : lost) Remove(*slot);
}

bool Dispatcher::IsOpen(TestNumber test) const {
  return test < leg_.tests().size() && leg_.tests().state(test) != TestState::kDone;
}

void Dispatcher::Receive(SlotRecord& slot, v1::Report report, double now) {
  const bool was_running = !slot.holdings.started.empty();
  const std::vector<TestNumber> moved = slot.holdings.Apply(report);
  switch (report.kind_case()) {
    case v1::Report::kReady:
      return ReceiveReady(slot, now);
    case v1::Report::kHolding:
      return ReceiveHolding(slot, report.holding(), now);
    case v1::Report::kListing:
      if (slot.id == lister_ && !leg_.has_list()) ReceiveListing(*report.mutable_listing());
      return;
    case v1::Report::kStarted:
      if (const TestNumber own = report.started() & ~kReplayed;
          own != report.started() && own < leg_.tests().size()) {
        slot.busy_since = now;
        return positions_.Start(slot, own);
      }
      if (moved.empty()) return;
      if (!was_running) slot.busy_since = now;
      return positions_.Start(slot, moved[0]);
    case v1::Report::kResult:
      if (unaccounted_.contains(slot.id) ? !IsOpen(report.result().test()) : moved.empty()) return;
      return ReceiveResult(slot, std::move(*report.mutable_result()), now);
    case v1::Report::kReturned:
      slot.recalling = false;
      positions_.GiveBack(slot, moved);
      return leg_.tracker().table().Requeue(moved);
    case v1::Report::kError:
      return ReceiveError(slot, report.error());
    case v1::Report::kWarning:
      return leg_.log().AddWarning(report.warning());
    case v1::Report::kOutput:
      return leg_.log().AddOutput(slot.worker_name, slot.number, report.output());
    case v1::Report::kStop:
      leg_.log().AddError(v1::ERROR_KIND_EXIT, report.stop());
      return leg_.Stop("a test stopped it");
    case v1::Report::kArtifacts:
      return leg_.log().AddArtifacts(slot.worker_name, slot.worker, report.artifacts());
    case v1::Report::kClosed:
      return ReceiveClosed(slot, report.closed());
    default:
      return;
  }
}

void Dispatcher::ReceiveReady(SlotRecord& slot, double now) {
  table_.MoveOn(slot, kWorking);
  startup_seconds_ = slot.holdings.ready->startup_seconds();
  slot.turn_ends = now + std::max(kStartupsInTurn * startup_seconds_, kLeastTurnSeconds);
  leg_.log().AddVersions(slot.holdings.ready->versions());
  leg_.log().AddSeeds(slot.holdings.ready->seeds());
}

void Dispatcher::ReceiveHolding(SlotRecord& slot, const v1::Report::Holding& holding, double now) {
  // An answer to a coordinator that has gone since may lack what that one went on to lease.
  if (holding.term() != recovering_in_ || unaccounted_.erase(slot.id) == 0) return;
  Holdings& holdings = slot.holdings;
  if (holding.has_ready()) {
    holdings.ready = holding.ready();
    ReceiveReady(slot, now);
  }
  const auto open = [this](TestNumber test) { return IsOpen(test); };
  std::ranges::copy_if(holding.started(), std::back_inserter(holdings.started), open);
  std::ranges::copy_if(holding.unstarted(), std::back_inserter(holdings.unstarted), open);
  holdings.waiting = holding.waiting();
  if (holding.closing()) table_.MoveOn(slot, kClosing);
  slot.busy_since = now;
}

void Dispatcher::ReceiveResult(SlotRecord& slot, v1::Report::Result result, double now) {
  const TestNumber test = result.test();
  slot.busy_since = now;
  if (!leg_.Record(std::move(result), slot, now)) return;
  // A slot that is restarting may hold tests that must not follow this one.
  if (slot.phase == kClosing || recovering_in_ != 0 || positions_.IsRestarting(slot)) {
    return leg_.tracker().table().Requeue({test});
  }
  // This slot is starting a fresh process anyway.
  Lease(slot, {.tests = {test}, .fresh = true}, now);
}

void Dispatcher::ReceiveListing(v1::Report::Listing& page) {
  // The slot may still be answering an earlier coordinator.
  if (page.first()) listing_.Clear();
  if (!page.first() && !listing_.first()) return;
  listing_.MergeFrom(page);
  if (static_cast<size_t>(listing_.tests_size()) > kMaxTestsInLeg) {
    leg_.log().AddError(v1::ERROR_KIND_COLLECTION,
                        absl::StrCat("the leg has more than ", kMaxTestsInLeg, " tests"));
    leg_.Stop("it has too many tests");
    lister_ = 0;
    listing_ = {};
  } else if (page.last()) {
    leg_.ReceiveList(std::exchange(listing_, {}));
    actions_.histories_wanted.push_back(leg_.id());
  }
}

void Dispatcher::ReceiveError(SlotRecord& slot, const v1::LegError& error) {
  LegLog& log = leg_.log();
  // Such as a full disk. It only touches the leg if no other worker can do the work.
  if (error.kind() == v1::ERROR_KIND_FLEET) {
    slot.fleet_fault = true;
    fleet_fault_ = slot.worker_name + " could not serve it: " + error.message();
    return log.AddWarning(fleet_fault_);
  }
  const size_t known = log.errors().left_out().size();
  log.AddError(error);
  if (log.errors().left_out().size() == known) return;
  for (const auto& [id, other] : slots_) {
    actions_.NewOrder(other->worker, id).set_leave_out(error.path());
  }
}

void Dispatcher::ReceiveClosed(SlotRecord& slot, const v1::Report::Closed& closed) {
  if (closed.failed()) {
    barred_.insert(slot.worker);
    if (slot.id == lister_ && !leg_.has_list() && !slot.fleet_fault) {
      leg_.Stop("its runner could not start");
    }
  }
  ReopenGroups(slot);
  leg_.CloseSlot(slot, closed, workers_.at(slot.worker) == 1);
  Remove(slot);
}

void Dispatcher::Abort() {
  for (const auto& [id, slot] : slots_) Close(*slot, /*abort=*/true);
}

void Dispatcher::Close(SlotRecord& slot, bool abort) {
  if (slot.phase == kClosing && !abort) return;
  table_.MoveOn(slot, kClosing);
  v1::Order::Close& close = *actions_.NewOrder(slot.worker, slot.id).mutable_close();
  close.set_abort(abort);
  close.set_cancelled(leg_.aborted());
  // Only then has its runner seen each test as the leg has.
  close.set_last(slots_.size() == 1 && !had_others_ && leg_.drained() && !leg_.stopped() &&
                 !leg_.spec().trial() && !leg_.HasRuledTests());
  close.set_failed(close.last() && leg_.has_failed());
}

void Dispatcher::Restart(SlotRecord& slot) {
  actions_.NewOrder(slot.worker, slot.id).mutable_shard()->set_fresh(true);
  positions_.Restart(slot);
}

void Dispatcher::Lease(SlotRecord& slot, const Shard& shard, double now) {
  // Or the old process would first run whatever is leased next.
  if (shard.fresh && slot.holdings.Idle() && leg_.tests().order().matters()) Restart(slot);
  positions_.Lease(slot, shard.tests);
  if (slot.holdings.unstarted.empty() && slot.holdings.started.empty()) {
    slot.busy_since = now;
    slot.had_neighbours = !slot.neighbours.empty();
  }
  const uint32_t failures = std::min(leg_.max_failures(), Blocking(leg_.summary().counts()));
  for (auto number = shard.tests.begin(); number != shard.tests.end();) {
    v1::Shard& page = *actions_.NewOrder(slot.worker, slot.id).mutable_shard();
    page.set_fresh(shard.fresh);
    page.set_fresh_seeds(shard.fresh && leg_.tests()[*number].tally.due == v1::CHECK_VARIATION);
    page.set_failures_left(leg_.max_failures() - failures);
    for (size_t bytes = 0; number != shard.tests.end() && bytes <= kPageBytes; ++number) {
      v1::Shard::Test& test = *page.add_tests();
      test.set_number(*number);
      test.set_id(leg_.tests()[*number].id);
      bytes += test.id().size() + 12;
    }
    slot.holdings.Add(page);
  }
}

bool Dispatcher::LeaseNext(SlotRecord& slot, const ShardPlanner& planner, double now) {
  using enum ShardPlanner::Next;
  const ShardPlanner::Next next = leg_.tests().queue().empty() ? kNothing : planner.NextFor(slot);
  if (next == kNothing || (next != kShard && !slot.holdings.Idle())) return false;
  if (next == kShardInNewProcess) Restart(slot);
  Shard shard = leg_.tracker().table().Take(planner.NextShard(slot), positions_.Of(slot));
  // Such a runner keeps to its own order.
  if (!slot.gives_back()) std::ranges::sort(shard.tests);
  Lease(slot, shard, now);
  return true;
}

std::optional<WorkerId> Dispatcher::RetryFor(const SlotRecord& slot, bool only_urgent,
                                             bool alone) const {
  // An idle slot that is closing will soon make room for one that can take the retry.
  const auto elsewhere = [&](const auto& entry) {
    const SlotRecord& other = *entry.second;
    return other.worker != slot.worker && (other.phase != kClosing || other.holdings.Idle());
  };
  for (const auto& [worker, tests] : leg_.tests().retries()) {
    if (!leg_.tests().CanTakeAny(tests, alone)) continue;
    if (only_urgent ? worker != slot.worker && leg_.tracker().detector().Doubts(worker)
                    : worker != slot.worker || std::ranges::none_of(slots_, elsewhere)) {
      return worker;
    }
  }
  return std::nullopt;
}

bool Dispatcher::HasProbeFor(const SlotRecord& slot, bool alone) const {
  const auto probes = leg_.tests().probes().find(slot.worker);
  return probes != leg_.tests().probes().end() && leg_.tests().CanTakeAny(probes->second, alone);
}

bool Dispatcher::LeaseForWholeGpu(SlotRecord& slot, double now) {
  if (!slot.neighbours.empty() || leg_.tests().awaiting_gpu().empty()) return false;
  const Shard shard = leg_.tracker().table().TakeForWholeGpu();
  if (shard.fresh && shard.tests.size() == 1) {
    LeaseFresh(slot, shard.tests[0], now);
    return true;
  }
  const auto passed = [&](TestNumber test) { return positions_.Of(slot).HasPassed(test); };
  if (!shard.fresh && std::ranges::any_of(shard.tests, passed)) Restart(slot);
  Lease(slot, shard, now);
  return true;
}

bool Dispatcher::AwaitsWholeGpu(const SlotRecord& slot) const {
  const bool has_work =
      !leg_.tests().awaiting_gpu().empty() ||
      (!slot.neighbours.empty() && (HasProbeFor(slot, /*alone=*/true) ||
                                    RetryFor(slot, /*only_urgent=*/false, /*alone=*/true)));
  return has_work && IsLastOnGpu(slot);
}

bool Dispatcher::LeaseRetry(SlotRecord& slot, double now) {
  TestTable& tests = leg_.tracker().table();
  const bool alone = slot.neighbours.empty(), probe = HasProbeFor(slot, alone);
  const std::optional<WorkerId> worker =
      probe ? slot.worker : RetryFor(slot, /*only_urgent=*/!tests.queue().empty(), alone);
  if (!worker) return false;
  LeaseFresh(slot, tests.TakeRetry(*worker, probe, alone), now);
  return true;
}

void Dispatcher::LeaseFresh(SlotRecord& slot, TestNumber test, double now) {
  const std::vector<TestNumber> predecessors = leg_.tracker().PredecessorsOf(test);
  if (!predecessors.empty()) Replay(slot, predecessors);
  Lease(slot, {.tests = {test}, .fresh = predecessors.empty()}, now);
  // Or a predecessor that fails could close slot after slot, before this test ever started.
  if (!predecessors.empty()) actions_.orders.back().second.mutable_shard()->clear_failures_left();
}

void Dispatcher::Replay(SlotRecord& slot, const std::vector<TestNumber>& tests) {
  Restart(slot);
  positions_.Lease(slot, tests);
  for (auto number = tests.begin(); number != tests.end();) {
    v1::Shard& page = *actions_.NewOrder(slot.worker, slot.id).mutable_shard();
    for (size_t bytes = 0; number != tests.end() && bytes <= kPageBytes; ++number) {
      v1::Shard::Test& test = *page.add_tests();
      test.set_number(*number | kReplayed);
      test.set_id(leg_.tests()[*number].id);
      bytes += test.id().size() + 12;
    }
  }
}

void Dispatcher::Recall(const std::vector<ShardPlanner::Recall>& recalls) {
  for (const auto& [holder, tests] : recalls) {
    v1::Order::Recall& recall = *actions_.NewOrder(holder->worker, holder->id).mutable_recall();
    recall.mutable_tests()->Add(tests.begin(), tests.end());
    holder->recalling = true;
  }
}

void Dispatcher::AskForList() {
  if (lister_ != 0 || leg_.has_list()) return;
  for (const auto& [id, slot] : slots_) {
    if (slot->phase == kClosing) continue;
    actions_.NewOrder(slot->worker, lister_ = id).mutable_list();
    return;
  }
}

void Dispatcher::Feed(const ShardPlanner& planner, double now) {
  const TestTable& tests = leg_.tests();
  const TestQueue& queue = tests.queue();
  std::vector<ShardPlanner::Load> hungry;
  for (const auto& [id, slot] : slots_) {
    if (slot->phase != kWorking) continue;
    if (slot->holdings.Idle() && !LeaseForWholeGpu(*slot, now) && !LeaseRetry(*slot, now) &&
        !LeaseNext(*slot, planner, now)) {
      hungry.push_back({0, slot});
      continue;
    }
    // A slot must run dry before it can take a retry, or a test that needs the whole GPU.
    const bool alone = slot->neighbours.empty();
    if (HasProbeFor(*slot, alone) || RetryFor(*slot, /*only_urgent=*/true, alone) ||
        (alone && !tests.awaiting_gpu().empty())) {
      continue;
    }
    if (const auto seconds = planner.RunsLow(*slot)) hungry.push_back({*seconds, slot});
  }
  std::ranges::stable_sort(hungry, {}, &ShardPlanner::Load::seconds);
  std::vector<ShardPlanner::Load> unserved;
  for (const ShardPlanner::Load& load : hungry) {
    if (!LeaseNext(*load.slot, planner, now)) unserved.push_back(load);
  }
  if (!queue.empty()) return Recall(planner.ClearWayForLongTests());
  Recall(planner.Rebalance(std::move(unserved)));
  if (planner.Recallable() > 0) return;
  for (const auto& [id, slot] : slots_) {
    // One that is still starting may be for a retry.
    const bool spare = slot->phase != kStarting || tests.count(TestState::kAwaitingRetry) == 0;
    if (slot->holdings.Idle() && spare && !AwaitsWholeGpu(*slot)) Close(*slot);
  }
}

void Dispatcher::EndRecovery() {
  recovering_in_ = 0;
  leg_.EndRecovery(slots_);
  const TestTable& tests = leg_.tests();
  std::vector<TestNumber> begun;
  for (TestNumber test = 0; test < tests.size(); ++test) {
    if (tests[test].has_run || tests.state(test) == TestState::kLeased) begun.push_back(test);
  }
  positions_.Recover(slots_, begun);
}

void Dispatcher::Advance(double now, double lag) {
  if (recovering_in_ != 0 && unaccounted_.empty()) EndRecovery();
  if (recovering_in_ != 0 && !leg_.stopped()) return;
  if (!first_slot_at_ && !slots_.empty()) first_slot_at_ = now;
  first_turn_ends_ = INFINITY;
  const size_t limit = leg_.sharing().limit();
  for (const auto& [id, slot] : slots_) {
    // It opened before the history showed how much memory the tests take.
    if (leg_.listed() && IsOverLimit(*slot, limit)) table_.MoveOn(*slot, kGivingWay);
    if (slot->phase == kWorking) first_turn_ends_ = std::min(first_turn_ends_, slot->turn_ends);
    const auto whole = [&](TestNumber test) { return leg_.tests().estimates().StaysWhole(test); };
    if (leg_.drained() ||
        (slot->phase == kGivingWay && std::ranges::none_of(slot->holdings.unstarted, whole))) {
      Close(*slot);
    }
  }
  if (leg_.drained()) return;
  if (!leg_.listed()) return AskForList();
  Feed(ShardPlanner(leg_.tests(), slots_, positions_, {now, lag, startup_seconds_}), now);
}

}  // namespace muster
