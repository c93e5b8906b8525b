#include "tests/sim/instant_runs.h"

#include <stdexcept>

#include "common/base/files.h"
#include "common/model/legs.h"
#include "coordinator/schedule/leg/leg.h"
#include "coordinator/schedule/submission.h"
#include "coordinator/store/journal.h"

namespace muster {
namespace {

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::logic_error(status.ToString());
}

}  // namespace

std::unique_ptr<Database> OpenTestDatabase(const std::string& folder) {
  const std::string url = GetEnv("MUSTER_TEST_DATABASE");
  return (url.empty() ? OpenSqlite(folder + "/muster.db") : OpenPostgres(url)).value();
}

std::unique_ptr<Store> OpenTestStore(const std::string& folder) {
  std::unique_ptr<Store> store = Store::Open(OpenTestDatabase(folder)).value();
  Check(store->Migrate());
  return store;
}

v1::RunSpec InstantRuns::Push(const std::string& commit) {
  v1::RunSpec spec = Change("");
  spec.mutable_trigger()->set_event(v1::EVENT_PUSH);
  spec.mutable_trigger()->set_ref("refs/heads/main");
  spec.mutable_trigger()->set_commit(commit);
  spec.set_fail_on_broken(true);
  return spec;
}

v1::RunSpec InstantRuns::Change(const std::string& base) {
  v1::RunSpec spec;
  spec.set_project("project");
  spec.set_directory("/project");
  spec.mutable_trigger()->set_event(v1::EVENT_PULL_REQUEST);
  spec.mutable_trigger()->set_base(base);
  spec.add_suites()->set_name("suite");
  spec.mutable_suites(0)->set_runner(v1::RUNNER_KIND_KERNELS);
  return spec;
}

RunRecord InstantRuns::Run(v1::RunSpec spec, const std::vector<std::string>& ids,
                           const Behaviour& behaviour, bool kept) {
  Check(CompleteSpec(spec));
  v1::Run run = ExpandLegs(spec);
  run.set_trusted(true);
  const RunId id = store_->CreateRun(run, spec, /*embedded=*/true).value();
  run.set_id(RunName(id));
  Actions actions;
  *actions.NewEvent(id).mutable_run() = run;

  Leg leg(id, spec, run.legs(0), 0, actions);
  leg.Bind(1, Selector::Parse(leg.summary().on())->Candidates()[0], {}, 0);
  v1::Report::Listing listing;
  for (const std::string& test : ids) listing.add_tests()->set_id(test);
  leg.ReceiveList(listing);
  leg.ReceiveHistory(store_->history().ReadLegHistory(QueryOf(run, spec, leg.summary())), 1);
  TestTable& tests = leg.tracker().table();
  const SlotRecord slot = {.worker = 1};
  while (!leg.drained()) {
    v1::Report::Result result;
    result.set_test(tests.queue().empty() ? tests.TakeRetry(1) : tests.Take({}).tests[0]);
    v1::Attempt& attempt = *result.mutable_attempt();
    attempt.set_message(behaviour(tests[result.test()].id));
    attempt.set_outcome(attempt.message().empty() ? v1::OUTCOME_PASSED : v1::OUTCOME_FAILED);
    leg.Record(std::move(result), slot, 0);
  }
  leg.Finish(/*has_session=*/true, 0);

  RunRecord record(run);
  Journal journal(*store_);
  for (auto& [of, event] : actions.events) {
    if (kept) journal.Append(id, event);
    Check(record.Apply(std::move(event)));
  }
  for (Actions::Baseline& baseline : actions.baselines) journal.Append(std::move(baseline));
  if (kept) Check(journal.Commit());
  return record;
}

}  // namespace muster
