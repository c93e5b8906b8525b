// The part of a Sharder that takes its slots' reports.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/erase_one.h"
#include "common/limits.h"
#include "coordinator/schedule/sharder.h"

namespace muster {
namespace {

// A slot's turn lasts so many start-ups, and no less than this.
constexpr double kStartupsInTurn = 10;
constexpr double kLeastTurnSeconds = 2;

}  // namespace

bool Sharder::Slot::Release(TestNumber test) {
  return EraseOne(started, test) || EraseOne(unstarted, test);
}

void Sharder::Receive(v1::Report report, const std::function<Past()>& past, double now) {
  Slot& slot = slots_.at(report.slot());
  switch (report.kind_case()) {
    case v1::Report::kReady:
      ReceiveReady(slot, report.ready(), now);
      break;
    case v1::Report::kHolding:
      ReceiveHolding(slot, report.holding(), now);
      break;
    case v1::Report::kListing:
      if (slot.id == lister_ && !leg_.listed()) ReceiveListing(*report.mutable_listing(), past);
      break;
    case v1::Report::kStarted:
      if (!EraseOne(slot.unstarted, report.started())) break;
      if (slot.started.empty()) slot.busy_since = now;
      slot.started.push_back(report.started());
      slot.waiting = false;
      break;
    case v1::Report::kResult:
      ReceiveResult(slot, std::move(*report.mutable_result()), now);
      break;
    case v1::Report::kWaiting:
      slot.waiting = true;
      break;
    case v1::Report::kReturned: {
      std::set<TestNumber> given(report.returned().tests().begin(),
                                 report.returned().tests().end());
      std::vector<TestNumber> held;
      std::erase_if(slot.unstarted, [&](TestNumber test) {
        if (given.contains(test)) held.push_back(test);
        return given.contains(test);
      });
      leg_.Requeue(held);
      slot.recalling = false;
      break;
    }
    case v1::Report::kError:
      ReceiveError(slot, report.error());
      break;
    case v1::Report::kWarning:
      leg_.AddWarning(report.warning());
      break;
    case v1::Report::kArtifacts:
      leg_.AddArtifacts(slot.worker_name, report.artifacts());
      break;
    case v1::Report::kClosed:
      if (report.closed().failed()) {
        barred_.insert(slot.worker);
        if (slot.id == lister_ && !leg_.listed() && !slot.fleet_fault) {
          leg_.Stop("its runner could not start");
        }
      }
      Remove(slot);
      break;
    default:
      break;
  }
}

void Sharder::ReceiveListing(v1::Report::Listing& page, const std::function<Past()>& past) {
  // The slot may still be answering an earlier coordinator.
  if (page.first()) listing_.Clear();
  if (!page.first() && !listing_.first()) return;
  listing_.MergeFrom(page);
  if (static_cast<size_t>(listing_.tests_size()) > kMaxTestsInLeg) {
    leg_.AddError(v1::ERROR_KIND_COLLECTION,
                  absl::StrCat("the leg has more than ", kMaxTestsInLeg, " tests"));
    leg_.Stop("it has too many tests");
    lister_ = 0;
  } else if (page.last()) {
    leg_.List(std::move(listing_), past(), slots_.size());
  } else {
    return;
  }
  listing_ = {};
}

void Sharder::ReceiveResult(Slot& slot, v1::Report::Result result, double now) {
  const TestNumber test = result.test();
  if (slot.accounted ? !slot.Release(test) : !leg_.IsOpen(test)) return;
  slot.busy_since = now;
  slot.waiting = false;
  v1::Attempt& attempt = *result.mutable_attempt();
  attempt.set_worker(slot.worker_name);
  attempt.set_slot(slot.number);
  attempt.set_began(std::max(now - attempt.seconds() - submitted_at_, 0.0));
  if (!leg_.Record(std::move(result), slot.worker)) return;
  if (slot.closing || recovering_in_ != 0) return leg_.Requeue({test});
  // This slot is starting a fresh process anyway.
  Lease(slot, {.tests = {test}, .fresh = true}, now);
}

void Sharder::ReceiveReady(Slot& slot, const v1::Report::Ready& ready, double now) {
  slot.ready = true;
  slot.gives_back = ready.gives_back();
  startup_seconds_ = ready.startup_seconds();
  slot.turn_ends = now + std::max(kStartupsInTurn * startup_seconds_, kLeastTurnSeconds);
  leg_.AddVersions(ready.versions());
}

void Sharder::ReceiveHolding(Slot& slot, const v1::Report::Holding& holding, double now) {
  // An answer to a coordinator that has gone since may lack what that one went on to lease.
  if (slot.accounted || holding.term() != recovering_in_) return;
  slot.accounted = true;
  if (holding.has_ready()) ReceiveReady(slot, holding.ready(), now);
  const auto open = [this](TestNumber test) { return leg_.IsOpen(test); };
  std::ranges::copy_if(holding.started(), std::back_inserter(slot.started), open);
  std::ranges::copy_if(holding.unstarted(), std::back_inserter(slot.unstarted), open);
  slot.waiting = holding.waiting();
  slot.closing |= holding.closing();
  slot.busy_since = now;
}

void Sharder::ReceiveError(Slot& slot, const v1::LegError& error) {
  // Such as a full disk. It only touches the leg if no other worker can do the work.
  if (error.kind() == v1::ERROR_KIND_FLEET) {
    slot.fleet_fault = true;
    return leg_.AddWarning(fleet_fault_ =
                               slot.worker_name + " could not serve it: " + error.message());
  }
  const size_t known = leg_.left_out().size();
  leg_.AddError(error);
  if (leg_.left_out().size() == known) return;
  for (const auto& [id, other] : slots_) {
    actions_.NewOrder(other.worker, id).set_leave_out(error.path());
  }
}

}  // namespace muster
