#include "worker/reuse/recorder.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"
#include "common/model/runner_traits.h"
#include "worker/reuse/reusable.h"

namespace muster {
namespace {

constexpr char kUnclean[] = "its process did not end cleanly";
constexpr size_t kMostMessageBytes = 1 << 10;

}  // namespace

Recorder::Recorder(LegRecords& leg, const v1::Lease& lease, RunnerSetup& setup, Mailbox& mailbox)
    : leg_(leg),
      lease_(lease),
      mailbox_(mailbox),
      own_folders_{RealPath(setup.scratch), RealPath(setup.shared_scratch + "/journals")},
      key_(KeyOf(lease, setup.command.environment, places())) {
  leg_.Enter();
  leg_.Add([this](RecordBuilder& builder) { slot_trace_ = builder.ReserveTrace(); });
  mailbox_.set_witness(this);
  if (TraitsOf(lease.suite().runner()).has_session && lease.role() != v1::ROLE_NODE) {
    Decline("its options need one process for all its tests");
  } else if (!observer_.usable()) {
    Decline("the worker has no descriptors left");
  } else {
    setup.recorder = this;
    setup.command.on_listener = [this](auto listener) { TakeListener(std::move(listener)); };
  }
}

Recorder::~Recorder() {
  mailbox_.set_witness(nullptr);
  End(/*clean=*/false);
  EndParent();
  const std::string obstacle = has_stray_error_ ? "its runner failed outside its tests" : "";
  leg_.Add([&](RecordBuilder& builder) { builder.FillTrace(slot_trace_, {.obstacle = obstacle}); });
  leg_.Leave(mailbox_);
}

void Recorder::Decline(const std::string& reason) {
  if (std::exchange(declined_, reason).empty()) {
    mailbox_.ReportWarning("nothing is reused or recorded, since " + reason);
  }
}

void Recorder::Join(const v1::NodeInput& input) {
  AddToKey(input, lease_.suite(), key_);
  if (!input.obstacle().empty()) Decline(input.obstacle());
}

void Recorder::TakeListener(absl::StatusOr<Descriptor> listener) {
  if (listener.ok()) return observer_.Listen(*std::move(listener));
  if (!std::exchange(unobserved_, Message(listener.status())).empty()) return;
  mailbox_.ReportWarning(unobserved_ + "; nothing is recorded here");
  v1::Report report;
  report.mutable_spoiled()->set_all(true);
  report.mutable_spoiled()->set_why("a test that was not observed may have changed its inputs");
  mailbox_.Report(std::move(report));
}

std::optional<v1::Survey> Recorder::FindSurvey() {
  if (lease_.main()) return std::nullopt;
  RecordCheck check(leg_.reader(), key_);
  const auto found = muster::FindSurvey(leg_.Known(lease_, mailbox_), check, places());
  if (!found) return std::nullopt;
  survey_set_ = found->set->name.blobs(0);
  return found->record->survey();
}

std::unique_ptr<Tracer> Recorder::NewTracer(const Tracer* parent) const {
  auto tracer = std::make_unique<Tracer>(leg_.reader(), parent);
  for (const std::string& folder : own_folders_) tracer->trace().Claim(folder);
  return tracer;
}

void Recorder::BeginParent() {
  EndParent();
  parent_ = NewTracer(nullptr);
  leg_.Add([this](RecordBuilder& builder) { parent_trace_ = builder.ReserveTrace(); });
  observer_.Switch(parent_.get());
}

void Recorder::EndParent() {
  observer_.Switch(nullptr);
  if (const std::unique_ptr<Tracer> parent = std::move(parent_)) {
    const Trace::Sealed sealed = parent->Seal();
    leg_.Add([&](RecordBuilder& builder) { builder.FillTrace(parent_trace_, sealed); });
  }
}

void Recorder::Begin() {
  End(/*clean=*/false);
  {
    const auto paused = observer_.Pause();
    tracer_ = NewTracer(parent_.get());
  }
  observer_.Switch(tracer_.get());
}

void Recorder::Obstruct(const std::string& reason) {
  if (obstacle_.empty()) obstacle_ = reason;
}

void Recorder::ExpectPort(uint16_t port) {
  const auto paused = observer_.Pause();
  tracer_->peers().Expect(port);
}

void Recorder::End(bool clean) {
  if (tracer_ == nullptr) return;
  observer_.Switch(parent_.get());
  if (!clean || mailbox_.aborted() || mailbox_.faulted()) Obstruct(kUnclean);
  Trace::Sealed sealed = std::exchange(tracer_, nullptr)->Seal();
  v1::RecordSet::Process process = std::exchange(process_, {});
  if (std::string own = std::exchange(obstacle_, ""); !own.empty()) {
    sealed.obstacle = std::move(own);
  }
  if (declined() || !unobserved_.empty()) return;
  // A survey comes before the list, which takes what it has written into account.
  if (!process.has_survey() && !sealed.writes.empty()) ReportSpoiled(sealed.writes);
  if (process.results().empty() && !process.has_survey()) return;
  sealed.obstacle = ToUtf8(mailbox_.Shorten(sealed.obstacle, kMostMessageBytes));
  leg_.Add([&](RecordBuilder& builder) {
    process.add_traces(builder.ReserveTrace());
    builder.FillTrace(process.traces(0), sealed);
    if (parent_ != nullptr) process.add_traces(parent_trace_);
    process.add_traces(slot_trace_);
    builder.AddProcess(std::move(process), key_);
  });
}

void Recorder::ReportSpoiled(const std::vector<std::string>& writes) {
  RecordCheck check(leg_.reader(), key_);
  for (const auto& [why, tests] : FindSpoiled(leg_.Known(lease_, mailbox_), check, writes)) {
    v1::Report page;
    const auto send = [&, &reason = why] {
      page.mutable_spoiled()->set_why(mailbox_.Shorten(reason, kMostMessageBytes));
      if (!page.spoiled().tests().empty()) mailbox_.Report(std::exchange(page, {}));
    };
    for (size_t bytes = 0; const std::string& test : tests) {
      if (!spoiled_.insert(test).second) continue;
      page.mutable_spoiled()->add_tests(test);
      if ((bytes += test.size() + 4) < kPageBytes) continue;
      send();
      bytes = 0;
    }
    send();
  }
}

void Recorder::SeeResult(const std::string& id, const v1::Attempt& attempt) {
  if (tracer_ == nullptr) return;
  if (EndedItsProcess(attempt.outcome()) || attempt.gpu_fault()) Obstruct(kUnclean);
  v1::RecordSet::Process::Result& result = *process_.add_results();
  result.set_id(id);
  v1::Attempt& kept = *result.mutable_attempt();
  // A plugin's own reruns count as one attempt elsewhere.
  kept.set_outcome(attempt.properties().contains("reruns") ? v1::OUTCOME_FAILED
                                                           : attempt.outcome());
  if (IsFailure(kept.outcome())) return;
  kept.set_seconds(attempt.seconds());
  kept.set_xpassed(attempt.xpassed());
  kept.set_message(ToUtf8(Clip(places().PortableText(attempt.message()), kMostMessageBytes)));
  *kept.mutable_metrics() = attempt.metrics();
  *kept.mutable_properties() = attempt.properties();
}

void Recorder::SeeError() {
  has_stray_error_ |= tracer_ == nullptr;
  if (tracer_ != nullptr) Obstruct("its process had an error outside its tests");
}

void Recorder::SeeListing(v1::Report::Listing& listing) {
  leg_.NoteListed();
  if (!declined()) {
    RecordCheck check(leg_.reader(), key_);
    MarkReusable(leg_.Known(lease_, mailbox_), check, places(), listing);
  }
  if (!survey_set_.empty()) listing.add_records_used(survey_set_);
  for (v1::ListedTest& test : *listing.mutable_tests()) {
    test.clear_signature();
    test.set_why(declined() ? declined_ : ToUtf8(mailbox_.Shorten(test.why(), kMostMessageBytes)));
  }
}

}  // namespace muster
