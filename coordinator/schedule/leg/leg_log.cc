#include "coordinator/schedule/leg/leg_log.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"

namespace muster {
namespace {

constexpr double kPublishSeconds = 0.5;

// Says when ids must go on in a new event.
class Pager {
 public:
  bool StartsPage(const std::string& id) {
    const bool starts = bytes_ > kPageBytes;
    bytes_ = (starts ? 0 : bytes_) + id.size() + 4;
    return starts;
  }

 private:
  size_t bytes_ = SIZE_MAX;
};

}  // namespace

Actions& LegLog::actions() { return replaying_ ? discarded_ = {} : actions_; }

v1::RunEvent::Result& LegLog::NewResult(TestNumber test, const std::string& id) {
  v1::RunEvent::Result& event = *actions().NewEvent(run_).mutable_result();
  event.set_leg(summary_.index());
  event.set_test(test);
  event.set_id(id);
  return event;
}

v1::LegNote& LegLog::NewNote() {
  v1::LegNote& note = actions().notes.emplace_back(run_, v1::LegNote()).second;
  note.set_leg(summary_.index());
  return note;
}

void LegLog::AddListed(const std::vector<const std::string*>& ids) {
  summary_.mutable_counts()->set_listed(ids.size());
  Pager pager;
  v1::RunEvent::Listed* page = nullptr;
  for (const std::string* id : ids) {
    if (pager.StartsPage(*id)) page = actions().NewEvent(run_).mutable_listed();
    page->set_leg(summary_.index());
    page->add_ids(*id);
  }
}

void LegLog::AddMissing(const std::vector<std::string>& absent,
                        const std::vector<std::string>& skipped) {
  Pager pager;
  v1::RunEvent::Missing* page = nullptr;
  for (const std::vector<std::string>* ids : {&absent, &skipped}) {
    for (const std::string& id : *ids) {
      if (pager.StartsPage(id)) page = actions().NewEvent(run_).mutable_missing();
      page->set_leg(summary_.index());
      ids == &absent ? page->add_absent(id) : page->add_skipped(id);
    }
  }
}

void LegLog::AddError(const v1::LegError& error) {
  if (!errors_.Add(error, replaying_)) return;
  summary_.set_errors(summary_.errors() + 1);
  v1::RunEvent::Error& event = *actions().NewEvent(run_).mutable_error();
  event.set_leg(summary_.index());
  *event.mutable_error() = error;
}

void LegLog::AddError(v1::ErrorKind kind, const std::string& message) {
  v1::LegError error;
  error.set_kind(kind);
  error.set_message(message);
  AddError(error);
}

void LegLog::AddWarning(const std::string& message) {
  if (warnings_.size() >= kMaxErrorsInLeg || !warnings_.insert(message).second) return;
  v1::RunEvent::Warning& event = *actions().NewEvent(run_).mutable_warning();
  event.set_leg(summary_.index());
  event.set_message(message);
}

void LegLog::AddErrorVerdict(v1::RunEvent::ErrorVerdict verdict) {
  verdict.set_leg(summary_.index());
  *actions().NewEvent(run_).mutable_error_verdict() = std::move(verdict);
}

void LegLog::AddVersions(const google::protobuf::Map<std::string, std::string>& versions) {
  for (const auto& [name, version] : versions) {
    const std::string& first = summary_.mutable_versions()->insert({name, version}).first->second;
    if (first != version) {
      AddWarning(absl::StrCat("its workers have ", name, " ", first, " and ", version));
    }
  }
}

void LegLog::AddSeeds(const google::protobuf::Map<std::string, std::string>& seeds) {
  for (const auto& [name, seed] : seeds) {
    const std::string& first = summary_.mutable_seeds()->insert({name, seed}).first->second;
    if (first != seed) {
      AddWarning(absl::StrCat("its runners had ", name, " ", first, " and ", seed));
    }
  }
}

void LegLog::AddOutput(const std::string& worker, uint32_t slot_number, const std::string& text) {
  v1::RunEvent::Output& event = *actions().NewEvent(run_).mutable_output();
  event.set_leg(summary_.index());
  event.set_worker(worker);
  event.set_slot(slot_number);
  event.set_text(text);
}

void LegLog::AddSessionEnd(const v1::SessionEnd& end) {
  if (std::exchange(session_end_, true)) return;
  v1::RunEvent::Session& event = *actions().NewEvent(run_).mutable_session();
  event.set_leg(summary_.index());
  *event.mutable_end() = end;
}

void LegLog::AddArtifacts(const std::string& name, WorkerId worker, const std::string& tree) {
  std::string own = name;
  for (int n = 2; artifact_names_.try_emplace(own, worker).first->second != worker; ++n) {
    own = absl::StrCat(name, "+", n);
  }
  v1::RunEvent::Artifacts& event = *actions().NewEvent(run_).mutable_artifacts();
  event.set_leg(summary_.index());
  event.set_worker(own);
  event.set_epoch(worker);
  event.set_tree(tree);
}

void LegLog::AddBaseline(v1::Baseline tests, BaselineExtent extent) {
  actions().baselines.push_back({run_, summary_.index(), std::move(tests), extent});
}

void LegLog::Publish(size_t slots, double now) {
  const bool urgent = summary_.status() != published_.status() ||
                      summary_.reason() != published_.reason() ||
                      summary_.hardware() != published_.hardware() ||
                      summary_.simulated() != published_.simulated() ||
                      summary_.verbose() != published_.verbose() ||
                      summary_.seeds().size() != published_.seeds().size() ||
                      !std::ranges::equal(summary_.overdue(), published_.overdue(), {},
                                          &v1::Leg::Overdue::id, &v1::Leg::Overdue::id) ||
                      summary_.counts().listed() != published_.counts().listed();
  const bool moved =
      Finished(summary_.counts()) != Finished(published_.counts()) || slots != published_.slots();
  if (!urgent && !(moved && now - published_at_ >= kPublishSeconds)) return;
  summary_.set_slots(slots);
  *actions().NewEvent(run_).mutable_leg() = published_ = summary_;
  published_at_ = now;
}

void LegLog::EndReplay(const v1::Leg& stored) {
  published_ = stored;
  replaying_ = false;
  discarded_ = {};
}

}  // namespace muster
