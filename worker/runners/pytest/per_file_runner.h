#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "muster/v1/records.pb.h"
#include "worker/runners/line/line_runner.h"

namespace muster {

// Runs a pytest suite for reuse: each test file in a process of its own, which is forked from one
// parent and collects only that file. So a file's record holds only what that file needs.
//
// The list of tests comes from a survey, a process that collects everything as plain pytest would.
// A file that is collected otherwise by itself gets a process that collects everything too. The
// other half is muster_pytest/file_by_file.py.
class PerFileRunner : public Runner {
 public:
  PerFileRunner(RunnerSetup setup, Mailbox& mailbox);

  bool GivesBack() const override { return true; }
  bool Start() override;
  Versions versions() const override;
  bool List() override;
  bool RunTests() override;
  void Idle() override { line_->Idle(); }
  void Stop() override;

 private:
  // Says what the next process is for.
  bool WriteScope(const nlohmann::json& scope);
  std::optional<v1::Survey> TakeSurvey();
  // Has the parent import what another slot's survey has imported so far.
  bool FollowSurvey();
  void WantImports(const std::string& list);
  // Returns false if it has reported why it cannot.
  bool StartProcessFor(const std::string& id);
  // From the survey; null for a test that it lacks.
  const v1::ListedTest* Find(const std::string& id) const;

  RunnerSetup setup_;
  Mailbox& mailbox_;
  Recorder& recorder_;
  std::optional<LineRunner> line_;
  std::shared_ptr<const v1::Survey> survey_;  // Null if the recorder has declined.
  absl::flat_hash_map<absl::string_view, const v1::ListedTest*> tests_;
  std::string imports_;  // The list that the parent was last given.
  bool has_preloaded_ = false;
  int unlike_in_a_row_ = 0;  // Files that were collected otherwise by themselves.
};

}  // namespace muster
