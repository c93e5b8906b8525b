#include "coordinator/server/metrics.h"

#include <absl/time/clock.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <ctime>
#include <mutex>

#include "common/model/names.h"
#include "common/model/outcomes.h"
#include "coordinator/server/age.h"
#include "coordinator/server/fleet_gauges.h"

namespace muster {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;

using prometheus::Histogram;
using Buckets = Histogram::BucketBoundaries;

constexpr double kShareForGauges = 0.005;
// With no more workers and legs than this, a count costs about as much as a commit.
constexpr size_t kQuickToCount = 64;

Buckets QuickBuckets() { return {.001, .005, .025, .1, .5, 2.5, 10}; }

// The processor time that this thread has used.
double ThreadSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

}  // namespace

struct Metrics::Families {
  Family<Counter>& NewCounter(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Family<Gauge>& NewGauge(const std::string& name, const std::string& help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }
  Family<Histogram>& NewHistogram(const std::string& name, const std::string& help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  Family<Counter>& runs = NewCounter("muster_runs_total", "Finished runs, by status.");
  Family<Counter>& legs = NewCounter("muster_legs_total", "Legs of finished runs, by status.");
  Family<Counter>& tests = NewCounter("muster_tests_total", "Finished tests, by outcome.");
  // Finding one by its labels would cost more than storing the result. Reused tests have no
  // outcome here, and a second counter for their seconds.
  std::map<std::tuple<std::string, bool, v1::Outcome>, std::pair<Counter*, Counter*>> test_counters;
  Family<Counter>& reused_seconds =
      NewCounter("muster_reused_seconds_total", "What reused tests took when they last ran.");
  Family<Counter>& audits = NewCounter("muster_reuse_audits_total",
                                       "Tests that main ran though they were reusable, by result.");
  Family<Counter>& verdicts = NewCounter("muster_verdicts_total", "Tests that failed, by verdict.");
  Family<Counter>& lost =
      NewCounter("muster_lost_attempts_total", "Attempts whose worker went away.");
  Counter& lost_leases =
      NewCounter("muster_lost_leases_total", "Slots whose worker went away.").Add({});
  Gauge& leader = NewGauge("muster_leader", "1 while this coordinator leads.").Add({});
  Family<Histogram>& waits =
      NewHistogram("muster_queue_wait_seconds", "From a submission to a leg's first slot.");
  Family<Histogram>& calls = NewHistogram("muster_rpc_seconds", "Time to answer a unary call.");
  Histogram& commits = NewHistogram("muster_commit_seconds", "Time to store one group of results.")
                           .Add({}, QuickBuckets());
  Histogram& delays =
      NewHistogram("muster_loop_delay_seconds", "How long the loop kept a task waiting.")
          .Add({}, QuickBuckets());

  std::mutex mutex;
  std::vector<prometheus::MetricFamily> gauges;  // Guarded by mutex.
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  families_->NewGauge("muster_build_info", "Always 1.").Add({{"version", MUSTER_VERSION}}).Set(1);
  for (v1::Status status : {v1::STATUS_PASSED, v1::STATUS_FAILED, v1::STATUS_INCOMPLETE,
                            v1::STATUS_WITHHELD, v1::STATUS_CANCELLED}) {
    families_->runs.Add(Marked(false, {{"status", Name(status)}}));
  }
  families_->audits.Add(Marked(false, {{"result", "missed"}}));
  for (v1::Verdict verdict :
       {v1::VERDICT_NEW, v1::VERDICT_FLAKY, v1::VERDICT_BROKEN_ON_MAIN, v1::VERDICT_KNOWN}) {
    families_->verdicts.Add(Marked(false, {{"verdict", Name(verdict)}}));
  }
}

Metrics::~Metrics() = default;

void Metrics::Observe(const v1::Run& run, const v1::RunEvent& event) {
  if (event.has_result()) {
    const v1::RunEvent::Result& result = event.result();
    const v1::Leg& leg = run.legs(result.leg());
    if (result.attempt().outcome() == v1::OUTCOME_LOST) {
      families_->lost.Add(On(leg.hardware(), leg.simulated())).Increment();
    } else if (result.outcome() != v1::OUTCOME_UNSPECIFIED) {
      const v1::Outcome own = result.has_reused() ? v1::OUTCOME_UNSPECIFIED : result.outcome();
      auto& [count, seconds] = families_->test_counters[{leg.hardware(), leg.simulated(), own}];
      if (count == nullptr) {
        const std::string outcome = result.has_reused() ? "reused" : Name(own);
        count = &families_->tests.Add(On(leg.hardware(), leg.simulated(), {{"outcome", outcome}}));
        if (result.has_reused()) {
          seconds = &families_->reused_seconds.Add(On(leg.hardware(), leg.simulated()));
        }
      }
      count->Increment();
      if (seconds != nullptr) seconds->Increment(result.reused().attempt().seconds());
    }
    if (result.outcome() != v1::OUTCOME_UNSPECIFIED &&
        result.verdict() != v1::VERDICT_UNSPECIFIED) {
      families_->verdicts.Add(Marked(leg.simulated(), {{"verdict", Name(result.verdict())}}))
          .Increment();
    }
  } else if (event.leg().status() == v1::STATUS_RUNNING) {
    const v1::Leg& before = run.legs(event.leg().index());
    if (before.status() == v1::STATUS_RUNNING || before.seconds() > 0) return;
    families_->waits
        .Add(On(event.leg().hardware(), event.leg().simulated()),
             Buckets{1, 5, 15, 60, 180, 600, 1800, 7200})
        .Observe(AgeOf(run));
  } else if (event.has_run() && IsFinal(event.run().status())) {
    bool simulated = false;
    for (const v1::Leg& leg : event.run().legs()) {
      families_->legs.Add(On(leg.hardware(), leg.simulated(), {{"status", Name(leg.status())}}))
          .Increment();
      simulated |= leg.simulated();
      if (!leg.has_audit()) continue;
      for (const auto& [word, count] :
           {std::pair("held", leg.audit().tests() - leg.audit().misses()),
            {"missed", leg.audit().misses()}}) {
        families_->audits.Add(Marked(leg.simulated(), {{"result", word}})).Increment(count);
      }
    }
    families_->runs.Add(Marked(simulated, {{"status", Name(event.run().status())}})).Increment();
  }
}

void Metrics::ObserveCommit(double seconds) { families_->commits.Observe(seconds); }

void Metrics::ObserveLostLeases(size_t count) {
  families_->lost_leases.Increment(static_cast<double>(count));
}

void Metrics::ObserveCall(const char* method, double seconds) {
  families_->calls.Add({{"method", method}}, QuickBuckets()).Observe(seconds);
}

void Metrics::ObserveLoopDelay(double seconds) { families_->delays.Observe(seconds); }

void Metrics::RefreshGauges(const Scheduler& scheduler, double now, bool news) {
  const bool quick = scheduler.fleet().workers().size() + scheduler.open_legs() <= kQuickToCount;
  if (now < count_after_ && !(news && quick)) return;
  const double began = ThreadSeconds();
  std::vector<prometheus::MetricFamily> gauges = CollectFleetGauges(scheduler);
  count_after_ = now + (ThreadSeconds() - began) / kShareForGauges;
  const std::lock_guard lock(families_->mutex);
  families_->gauges.swap(gauges);
}

void Metrics::DropGauges() {
  count_after_ = 0;
  const std::lock_guard lock(families_->mutex);
  families_->gauges.clear();
}

std::string Metrics::Render(bool leading) {
  families_->leader.Set(leading ? 1 : 0);
  std::vector<prometheus::MetricFamily> all = families_->registry.Collect();
  if (leading) {
    const std::lock_guard lock(families_->mutex);
    all.insert(all.end(), families_->gauges.begin(), families_->gauges.end());
  }
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace muster
