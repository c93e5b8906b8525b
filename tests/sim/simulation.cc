#include "tests/sim/simulation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/legs.h"

namespace muster {
namespace {

constexpr double kLeaseSeconds = 1;
constexpr double kHungSeconds = 1000;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::logic_error(status.ToString());
}

v1::RunSpec SpecOf(const Scenario& scenario, v1::Event event) {
  v1::RunSpec spec;
  spec.set_project("project");
  spec.set_directory("/");
  spec.mutable_queue_timeout()->set_seconds(5);
  spec.mutable_trigger()->set_event(event);
  spec.mutable_trigger()->set_ref("refs/heads/main");
  v1::Suite& suite = *spec.add_suites();
  suite.set_name("suite");
  suite.set_runner(v1::RUNNER_KIND_KERNELS);
  if (scenario.order != Scenario::Order::kNone) {
    suite.set_runner(v1::RUNNER_KIND_PYTEST);
    suite.add_command("pytest");
  }
  suite.set_retries(scenario.retries);
  (*suite.mutable_secret_env())["SECRET"] = "value";
  suite.mutable_on()->Add(scenario.on.begin(), scenario.on.end());
  suite.set_whole_groups(scenario.whole_groups);
  suite.mutable_resources()->set_slots_per_gpu(scenario.slots_per_gpu);
  suite.mutable_resources()->set_auto_slots_per_gpu(scenario.auto_slots_per_gpu);
  if (scenario.has_artifacts) suite.add_artifacts("out");
  if (scenario.only_test) suite.add_only_tests(absl::StrCat(*scenario.only_test));
  spec.set_fail_on_flaky(scenario.fail_on_flaky);
  v1::Need need;
  need.set_name("absent");
  need.set_on("zone=nowhere");
  for (size_t number = 0; number < scenario.tests.size(); ++number) {
    if (scenario.tests[number].needs_absent_hardware) need.add_tests(absl::StrCat(number));
    if (scenario.tests[number].rule == v1::ACTION_UNSPECIFIED) continue;
    v1::Rule& rule = *spec.add_rules();
    rule.add_ids(absl::StrCat(number));
    rule.set_action(scenario.tests[number].rule);
    rule.set_reason("a rule");
  }
  spec.set_available_only(!need.tests().empty());
  if (spec.available_only()) *suite.add_needs() = need;
  return spec;
}

}  // namespace

// SQLite in memory. Its next transaction can fail, or be the coordinator's last act.
class Simulation::FaultyDatabase : public Database {
 public:
  enum class Fault { kNone, kFails, kDiesBefore, kDiesAfter };

  std::string name() const override { return real_->name(); }
  absl::StatusOr<bool> Lead() override { return true; }
  absl::StatusOr<int64_t> Version() override { return real_->Version(); }
  absl::Status Migrate(const std::string& script, int64_t version) override {
    return real_->Migrate(script, version);
  }
  absl::Status Execute(const char* statement, std::span<const Value> values,
                       const OnRow& on_row) override {
    return real_->Execute(statement, values, on_row);
  }
  absl::Status Transact(const std::function<absl::Status()>& writes) override {
    const Fault now = std::exchange(fault, Fault::kNone);
    if (now == Fault::kNone || now == Fault::kDiesAfter) RETURN_IF_ERROR(real_->Transact(writes));
    if (now == Fault::kNone) return absl::OkStatus();
    died = now != Fault::kFails;
    failed = true;
    return absl::InternalError("a planted fault");
  }

  Fault fault = Fault::kNone;
  bool died = false;
  bool failed = false;

 private:
  const std::unique_ptr<Database> real_ = OpenSqlite(":memory:").value();
};

Simulation::Simulation(Scenario scenario, uint32_t seed)
    : scenario_(std::move(scenario)), world_{std::mt19937(seed)} {
  auto database = std::make_unique<FaultyDatabase>();
  database_ = database.get();
  store_ = Store::Open(std::move(database)).value();
  Check(store_->Migrate());
  if (scenario_.has_history) RecordHistory();
  for (const std::string& hardware : scenario_.workers) {
    current_.push_back(&workers_.emplace_back(world_, scenario_, promises_, hardware,
                                              scenario_.first_worker_is_bad && workers_.empty()));
  }
  for (const v1::Event event : scenario_.runs) {
    Client& client = clients_.emplace_back();
    *client.request.mutable_spec() = SpecOf(scenario_, event);
    client.request.set_request_id(absl::StrCat(clients_.size()));
    client.submit_at = 0.1 + static_cast<double>(clients_.size() - 1) * world_.Chance();
  }
}

void Simulation::LateReader::Serve(Store& store, World& world) {
  while (!thens_.empty() && world.Chance() >= lateness_) {
    const Then then = std::move(thens_.front());
    thens_.pop_front();
    then();
  }
  for (const Read& read : std::exchange(reads_, {})) thens_.push_back(read(&store));
}

void Simulation::RecordHistory() {
  v1::Run run = ExpandLegs(SpecOf(scenario_, v1::EVENT_PUSH));
  run.set_trusted(true);
  v1::Leg& leg = *run.mutable_legs(0);
  leg.set_hardware(scenario_.on[0]);
  leg.set_simulated(true);
  const HistoryStore::Destination destination =
      store_->history().DestinationOf(0, run, leg).value();
  for (size_t test = 0; test < scenario_.tests.size(); ++test) {
    const Scenario::Test& past = scenario_.tests[test];
    const v1::Outcome outcome = past.failed_last_time ? v1::OUTCOME_FAILED : v1::OUTCOME_PASSED;
    Check(store_->history().Record(destination, {.test = absl::StrCat(test),
                                                 .seconds = past.seconds,
                                                 .outcome = outcome,
                                                 .needs_whole_gpu = past.needed_whole_gpu,
                                                 .gpu_memory_bytes = GpuMemoryOf(past)}));
  }
}

void Simulation::Restart() {
  const Core::Options options = {.lease_seconds = kLeaseSeconds,
                                 .allow_simulated = true,
                                 .clock = [this] { return world_.now; }};
  core_ = std::make_unique<Core>(*store_, reader_, metrics_, options,
                                 store_->checkpoints().BeginTerm("key").value().first_number);
  Check(core_->Recover());
}

void Simulation::Crash() {
  core_.reset();  // What it has sent may still arrive.
  restart_at_ = world_.now + world_.Chance() * world_.Chance();
  calm_at_ = std::max(calm_at_, restart_at_ + 2 * kLeaseSeconds);
}

void Simulation::Strike() {
  using Fault = FaultyDatabase::Fault;
  FakeWorker& worker = *current_[world_.random() % current_.size()];
  Client& client = clients_[world_.random() % clients_.size()];
  const double seconds = 2 * kLeaseSeconds * world_.Chance();
  calm_at_ = std::max(calm_at_, world_.now + seconds + kLeaseSeconds);
  switch (world_.random() % 12) {
    case 0:
      return worker.Die(sessions());
    case 1:
      return worker.Break(sessions());
    case 2:
      return worker.Freeze(seconds);
    case 3:
      return worker.CutOff(seconds);
    case 4:
      return worker.RepeatMessages();
    case 5:
      return worker.Leave();
    case 6:
      if (client.watch != nullptr) client.watch->End(absl::UnavailableError("a planted fault"));
      return;
    case 7:
      database_->fault = Fault::kFails;
      return;
    case 8:
      database_->fault = Fault::kDiesBefore;
      return;
    case 9:
      database_->fault = Fault::kDiesAfter;
      return;
    default:
      return Crash();
  }
}

void Simulation::Step(Client& client) {
  if (world_.now < client.submit_at) return;
  if (!client.record && core_ != nullptr) {
    const v1::Run run = core_
                            ->Start(CheckSubmission(Caller::Anyone(), client.request.spec(),
                                                    client.request.request_id())
                                        .value())
                            .value();
    if (scenario_.faults > 0 && world_.Chance() < 0.1) Crash();
    // The answer may be lost, and the submission repeated.
    if (scenario_.faults == 0 || world_.Chance() < 0.7) client.record.emplace(run);
  }
  if (!client.record) return;
  RunRecord& record = *client.record;
  if (client.watch == nullptr && core_ != nullptr && !record.over()) {
    v1::WatchRunRequest request;
    request.set_run(record.run().id());
    request.set_after(client.position);
    request.set_writer(client.writer);
    (*request.mutable_secret_env())["SECRET"] = "value";
    client.watch = std::make_unique<Wire<v1::WatchRunResponse>>(world_, scenario_.most_delay);
    core_->Watch(Caller::Anyone(), request, *client.watch);
  }
  if (scenario_.cancels && core_ != nullptr && !client.cancelled && world_.Chance() < 0.02) {
    const RunId run = *ParseRunName(record.run().id());
    const bool running = core_->scheduler().runs().contains(run);
    client.cancelled = core_->Cancel(run).ok() && running;
    if (database_->died) Crash();
  }
  if (client.watch == nullptr) return;
  while (auto response = client.watch->Take()) {
    Require(response->ParseFromString(response->SerializeAsString()), "a page is damaged");
    for (v1::RunEvent& event : *response->mutable_events()) {
      promises_.CheckEvent(record, event);
      client.position = event.position();
      client.writer = event.writer();
      Check(record.Apply(std::move(event)));
    }
  }
  if (!client.watch->drained()) return;
  if (core_ != nullptr) core_->watchers().Remove(*client.watch);
  client.watch.reset();
}

void Simulation::Step() {
  database_->died = false;
  if (core_ == nullptr && world_.now >= restart_at_) Restart();
  if (scenario_.loss_at && world_.now >= *scenario_.loss_at &&
      current_.size() == scenario_.workers.size()) {
    current_.back()->Die(sessions());
    current_.pop_back();
    calm_at_ = INFINITY;
  }
  for (FakeWorker*& worker : current_) {
    worker->Step(sessions());
    if (worker->alive()) continue;
    calm_at_ = std::max(calm_at_, world_.now + 2 * kLeaseSeconds);
    worker = &workers_.emplace_back(world_, scenario_, promises_, worker->hardware(), false);
  }
  for (Client& client : clients_) Step(client);
  if (core_ == nullptr) return;
  reader_.Serve(*store_, world_);
  core_->Step();
  if (std::exchange(database_->failed, false)) calm_at_ = std::max(calm_at_, world_.now + 2);
  for (const FakeWorker* worker : current_) {
    if (!core_->scheduler().fleet().workers().contains(worker->epoch())) {
      promises_.Lose(worker->epoch());
    }
  }
  promises_.CheckIdleness(core_->scheduler(), world_.now > calm_at_, world_.now);
  if (database_->died) Crash();
}

std::vector<RunRecord> Simulation::Run() {
  const auto over = [](const Client& client) { return client.record && client.record->over(); };
  for (int faults = scenario_.faults; !std::ranges::all_of(clients_, over);
       world_.now += scenario_.step_seconds) {
    Require(world_.now < kHungSeconds, "a run hangs");
    if (faults > 0 && world_.Chance() < 5 * scenario_.step_seconds) {
      --faults;
      Strike();
    }
    Step();
  }
  Require(store_->ListRuns("", INT64_MAX, 100).value().size() == clients_.size(),
          "a submission made two runs");
  std::vector<RunRecord> records;
  for (Client& client : clients_) {
    promises_.CheckEnd(*client.record);
    Require(!client.cancelled || client.record->run().status() == v1::STATUS_CANCELLED,
            "a cancellation was forgotten");
    records.push_back(*std::move(client.record));
  }
  return records;
}

}  // namespace muster
