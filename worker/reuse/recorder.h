#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "worker/inputs/observer.h"
#include "worker/reuse/leg_records.h"
#include "worker/runners/runner.h"

namespace muster {

// Records what one slot's processes look at and how their tests end, and marks its list of tests
// with the results that still stand. It must outlive those processes.
class Recorder : public Mailbox::Witness {
 public:
  // Has the setup's commands filtered, and becomes the mailbox's witness.
  Recorder(LegRecords& leg, const v1::Lease& lease, RunnerSetup& setup, Mailbox& mailbox);
  ~Recorder() override;

  LegRecords& leg() { return leg_; }
  const Places& places() const { return leg_.reader().places(); }

  // For a node, before its first list or result.
  void Join(const v1::NodeInput& input);
  // Whether nothing of this leg can be recorded or reused.
  bool declined() const { return !declined_.empty(); }
  // That of an earlier run, if it still stands.
  std::optional<v1::Survey> FindSurvey();

  // All that the slot's processes do between these two calls is one record, which has the results
  // that are reported meanwhile. An error that is reported meanwhile spoils it.
  void Begin();
  void End(bool clean);
  // These are for the open record. The first is as in RecordSet.Process.
  void SetSignature(std::string signature) { process_.set_signature(std::move(signature)); }
  void SetSurvey(v1::Survey survey) { *process_.mutable_survey() = std::move(survey); }
  void Obstruct(const std::string& reason);
  void ExpectPort(uint16_t port);
  // What they do at other times, from now on, is part of all later records.
  void BeginParent();

  void SeeResult(const std::string& id, const v1::Attempt& attempt) override;
  void SeeError() override;
  void SeeListing(v1::Report::Listing& listing) override;

 private:
  void Decline(const std::string& reason);
  void TakeListener(absl::StatusOr<Descriptor> listener);
  std::unique_ptr<Tracer> NewTracer(const Tracer* parent) const;
  void EndParent();
  void ReportSpoiled(const std::vector<std::string>& writes);

  LegRecords& leg_;
  const v1::Lease& lease_;
  Mailbox& mailbox_;
  const std::vector<std::string> own_folders_;
  RecordKey key_;
  std::string declined_;
  std::string unobserved_;  // Why its processes cannot be observed.
  std::string survey_set_;  // The first blob of the set that FindSurvey took it from.
  std::set<std::string> spoiled_;

  // Has no inputs. It says whether anything went wrong between the slot's processes.
  uint32_t slot_trace_ = 0;
  bool has_stray_error_ = false;
  std::unique_ptr<Tracer> parent_;
  uint32_t parent_trace_ = 0;
  std::unique_ptr<Tracer> tracer_;  // Of the open record.
  v1::RecordSet::Process process_;
  std::string obstacle_;
  Observer observer_;
};

}  // namespace muster
