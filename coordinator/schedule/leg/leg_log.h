#pragma once

#include <set>
#include <string>
#include <vector>

#include "coordinator/schedule/actions.h"
#include "coordinator/schedule/leg/leg_errors.h"

namespace muster {

// Writes one leg's events and notes, and keeps the summary that they add up to.
class LegLog {
 public:
  LegLog(RunId run, v1::Leg summary, Actions& actions)
      : run_(run), actions_(actions), summary_(std::move(summary)), published_(summary_) {}

  LegId id() const { return {run_, summary_.index()}; }
  v1::Leg& summary() { return summary_; }
  const v1::Leg& summary() const { return summary_; }
  LegErrors& errors() { return errors_; }
  const LegErrors& errors() const { return errors_; }
  bool has_session_end() const { return session_end_; }

  v1::RunEvent::Result& NewResult(TestNumber test, const std::string& id);
  v1::LegNote& NewNote();
  // These page what they are given.
  void AddListed(const std::vector<const std::string*>& ids);
  void AddMissing(const std::vector<std::string>& absent, const std::vector<std::string>& skipped);

  // These drop repeats, since every runner of the leg may report the same thing.
  void AddError(const v1::LegError& error);
  void AddError(v1::ErrorKind kind, const std::string& message);
  void AddWarning(const std::string& message);

  void AddErrorVerdict(v1::RunEvent::ErrorVerdict verdict);
  void AddVersions(const google::protobuf::Map<std::string, std::string>& versions);
  void AddSeeds(const google::protobuf::Map<std::string, std::string>& seeds);
  void AddOutput(const std::string& worker, uint32_t slot_number, const std::string& text);
  // Only the first counts.
  void AddSessionEnd(const v1::SessionEnd& end);
  // They replace that epoch's earlier ones, but never those of another worker of the same name.
  void AddArtifacts(const std::string& name, WorkerId worker, const std::string& tree);
  void AddBaseline(v1::Baseline tests, BaselineExtent extent);

  // Logs the summary: at once if the status changed, and otherwise a few times a second.
  void Publish(size_t slots, double now);

  // Between these two calls it reads back what is already stored, and writes nothing.
  void BeginReplay() { replaying_ = true; }
  void EndReplay(const v1::Leg& stored);

 private:
  Actions& actions();

  const RunId run_;
  Actions& actions_;
  v1::Leg summary_;
  v1::Leg published_;
  double published_at_ = 0;
  LegErrors errors_;
  std::set<std::string> warnings_;
  std::map<std::string, WorkerId> artifact_names_;
  bool session_end_ = false;
  bool replaying_ = false;
  Actions discarded_;
};

}  // namespace muster
