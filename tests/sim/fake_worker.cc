#include "tests/sim/fake_worker.h"

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"
#include "worker/hardware/simulate.h"

namespace muster {
namespace {

constexpr double kHeartbeatSeconds = 0.25;

v1::Hello HelloOf(const std::string& hardware) {
  static auto* known = new std::map<std::string, v1::Hello>();
  v1::Hello& hello = (*known)[hardware];
  if (hello.has_inventory()) return hello;
  hello.set_protocol_version(kProtocolVersion);
  hello.set_name(hardware);
  *hello.mutable_inventory() = SimulatedInventory(hardware).value();
  hello.mutable_inventory()->set_cores(kCoresOfWorker);
  return hello;
}

}  // namespace

FakeWorker::FakeWorker(World& world, const Scenario& scenario, Promises& promises,
                       const std::string& hardware, bool bad)
    : world_(world),
      scenario_(scenario),
      promises_(promises),
      hardware_(hardware),
      bad_(bad),
      session_(HelloOf(hardware)) {}

void FakeWorker::Break(Sessions* sessions) {
  if (stream_ != nullptr && sessions != nullptr) sessions->Remove(stream_->down, world_.now);
  stream_.reset();
}

void FakeWorker::Die(Sessions* sessions) {
  Break(sessions);
  alive_ = false;
  promises_.Lose(epoch_);
}

void FakeWorker::RepeatMessages() {
  if (stream_ == nullptr) return;
  stream_->up.RepeatRecent();
  stream_->down.RepeatRecent();
}

void FakeWorker::Leave() {
  v1::Report report;
  report.mutable_leaving();
  session_.Send(report);
  leaving_ = true;
}

void FakeWorker::Obey(const v1::Order& order) {
  if (order.has_open()) {
    std::vector<const v1::Lease*> others;
    others.reserve(slots_.size());
    for (const auto& [id, slot] : slots_) {
      if (slot.lease.role() != v1::ROLE_CONTROLLER) others.push_back(&slot.lease);
    }
    if (order.open().role() != v1::ROLE_CONTROLLER) promises_.CheckLease(order.open(), others);
    const auto send = [this](v1::Report report) { session_.Send(std::move(report)); };
    slots_[order.slot()] = {order.open(), std::make_unique<Mailbox>(order.slot(), send),
                            world_.now + scenario_.startup_seconds};
  } else if (slots_.contains(order.slot())) {
    slots_[order.slot()].mailbox->Deliver(order);
  }
}

void FakeWorker::Hear(v1::ServeResponse response) {
  if (response.has_welcome() && !std::exchange(stream_->welcomed, true)) {
    if (!session_.Resumes(response.welcome())) {
      slots_.clear();
      unacknowledged_.clear();
    }
    epoch_ = response.welcome().epoch();
    session_.Welcome(response.welcome());
  }
  while (!unacknowledged_.empty() && unacknowledged_.begin()->first <= response.acknowledged()) {
    promises_.execution(unacknowledged_.extract(unacknowledged_.begin()).mapped()).acknowledged =
        true;
  }
  for (const v1::Order& order : session_.Receive(std::move(response))) Obey(order);
}

void FakeWorker::Exchange(Sessions* sessions) {
  if (stream_ == nullptr && sessions != nullptr) {
    stream_ = std::make_unique<Stream>(
        Stream{{world_, scenario_.most_delay}, {world_, scenario_.most_delay}});
    stream_->up.Write(session_.Greeting());
  }
  if (stream_ == nullptr) return;
  if (sessions == nullptr) stream_->down.End(absl::UnavailableError("no coordinator"));
  while (auto response = stream_->down.Take()) Hear(*std::move(response));
  if (stream_->down.drained()) return Break(sessions);
  if (stream_->welcomed && (session_.HasUnsent() || world_.now >= heartbeat_at_)) {
    heartbeat_at_ = world_.now + kHeartbeatSeconds;
    v1::ServeRequest request = session_.NextRequest();
    for (const v1::Report& report : request.reports()) {
      if (report.has_result()) {
        unacknowledged_[report.number()] = Promises::NumberOf(report.result().attempt());
      }
    }
    stream_->up.Write(std::move(request));
  }
  while (auto request = stream_->up.Take()) {
    if (stream_->down.writable()) sessions->Receive(stream_->down, *std::move(request), world_.now);
  }
}

bool FakeWorker::HasNeighbours(const Slot& slot) const {
  return !slot.lease.gpus().empty() && std::ranges::any_of(slots_, [&](const auto& entry) {
    const v1::Lease& other = entry.second.lease;
    return &entry.second != &slot && other.role() != v1::ROLE_CONTROLLER &&
           other.gpus(0) == slot.lease.gpus(0);
  });
}

void FakeWorker::EndTest(Slot& slot, const LeasedTest& test) {
  v1::Report report;
  report.mutable_result()->set_test(test.number);
  v1::Attempt& attempt = *report.mutable_result()->mutable_attempt() =
      promises_.Execute(slot.lease, test, *slot.process, epoch_, bad_, slot.had_neighbours);
  if (attempt.outcome() == v1::OUTCOME_CRASHED || attempt.gpu_fault()) slot.process.reset();
  if (IsFailure(attempt.outcome())) slot.mailbox->CountFailure();
  slot.mailbox->Report(report);
}

// In pages, which a new coordinator may only hear the end of.
void FakeWorker::List(const Mailbox& mailbox) const {
  v1::Report report;
  for (size_t number = 0; number < scenario_.tests.size(); ++number) {
    v1::Report::Listing& page = *report.mutable_listing();
    v1::ListedTest& test = *page.add_tests();
    test.set_id(absl::StrCat(number));
    test.set_group(scenario_.tests[number].group);
    test.set_together(scenario_.tests[number].together);
    page.set_first(number < 8);
    page.set_last(number + 1 == scenario_.tests.size());
    if (page.last()) page.set_max_failures(scenario_.max_failures);
    page.set_keep_order(page.last() && scenario_.order == Scenario::Order::kWholeList);
    if (page.last() || page.tests_size() == 8) mailbox.Report(std::exchange(report, {}));
  }
}

bool FakeWorker::Control(Slot& slot) {
  Mailbox& mailbox = *slot.mailbox;
  v1::Report report;
  if (!std::exchange(slot.ready, true)) {
    report.mutable_ready();
    mailbox.Report(report);
  }
  while (const auto prepare = mailbox.TakePrepare()) {
    report.mutable_input()->set_slot(prepare->slot());
    mailbox.Report(report);
  }
  if (slot.summing_up) {
    for (const auto& test : slot.summing_up->tests()) {
      Require(test.outcome() != v1::OUTCOME_UNSPECIFIED, "a session ends before its tests");
    }
    report.mutable_session();
    mailbox.Report(report);
  } else if (!mailbox.closing()) {
    slot.summing_up = mailbox.TakeSumUp();
    if (slot.summing_up) slot.busy_until = world_.now + scenario_.exit_seconds;
    return true;
  }
  report.mutable_closed();
  mailbox.Report(report);
  return false;
}

bool FakeWorker::Work(Slot& slot) {
  slot.had_neighbours |= HasNeighbours(slot);
  if (world_.now < slot.busy_until) return true;
  if (slot.lease.role() == v1::ROLE_CONTROLLER) return Control(slot);
  Mailbox& mailbox = *slot.mailbox;
  const bool joining = slot.lease.role() == v1::ROLE_NODE && !mailbox.input() && !mailbox.closing();
  if (joining && !scenario_.setup_kills_workers) return true;
  v1::Report report;
  if (!std::exchange(slot.ready, true)) {
    if (scenario_.setup_kills_workers) {
      if (!std::exchange(doomed_, true)) promises_.CountDeathInSetup(slot.lease);
      return true;
    }
    report.mutable_ready()->set_gives_back(scenario_.gives_back);
    report.mutable_ready()->set_startup_seconds(scenario_.startup_seconds);
    mailbox.Report(report);
  }
  if (const auto ended = std::exchange(slot.running, std::nullopt)) EndTest(slot, *ended);
  if (mailbox.TakeListRequest()) List(mailbox);
  if (slot.process && !slot.exiting &&
      (mailbox.closing() || mailbox.HasOnlyFreshTests() ||
       (!scenario_.gives_back && !mailbox.HasTests()))) {
    slot.exiting = true;
    promises_.BeginExit(*slot.process);
    slot.busy_until = world_.now + scenario_.exit_seconds;
    // A new process is the price of going backwards.
    if (scenario_.order != Scenario::Order::kNone && !mailbox.closing()) {
      slot.busy_until += scenario_.startup_seconds;
    }
    if (slot.busy_until > world_.now) return true;
  }
  if (std::exchange(slot.exiting, false) && std::exchange(slot.process, std::nullopt)->spoilt) {
    mailbox.ReportError(v1::ERROR_KIND_EXIT, "the runner exited with code 1");
  }
  slot.running = mailbox.Start(/*fresh_process=*/!slot.process);
  if (slot.running) {
    if (!slot.process) {
      slot.process = promises_.NewProcess();
      ++slot.processes;
    }
    const Scenario::Test& test = promises_.TestOf(*slot.running);
    slot.busy_until = world_.now + test.seconds;
    slot.had_neighbours = HasNeighbours(slot);
    doomed_ |= test.habit == Scenario::Habit::kKillsWorker;
    return true;
  }
  if (!mailbox.closing()) return true;
  if (slot.lease.role() == v1::ROLE_ALONE && slot.processes == 1 && mailbox.close_order().last()) {
    report.mutable_session();
    mailbox.Report(report);
  } else if (slot.lease.role() != v1::ROLE_UNSPECIFIED) {
    report.set_journal("tree");
    mailbox.Report(report);
  }
  if (scenario_.has_artifacts) {
    report.set_artifacts("tree");
    mailbox.Report(report);
  }
  report.mutable_closed();
  mailbox.Report(report);
  return false;
}

void FakeWorker::Step(Sessions* sessions) {
  if (!alive_ || world_.now < frozen_until_) return;
  for (auto slot = slots_.begin(); slot != slots_.end();) {
    slot = Work(slot->second) ? std::next(slot) : slots_.erase(slot);
  }
  if (doomed_ || (leaving_ && !session_.HasWork() && !session_.HasUnacknowledged())) {
    return Die(sessions);
  }
  if (world_.now >= cut_until_) Exchange(sessions);
}

}  // namespace muster
