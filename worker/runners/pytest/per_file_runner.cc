#include "worker/runners/pytest/per_file_runner.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "worker/reuse/recorder.h"
#include "worker/runners/pytest/session_part.h"

namespace muster {
namespace {

using nlohmann::json;

// After so many, the slot no longer pays for a process that tries.
constexpr int kMostUnlikeInARow = 3;
// In the slot's scratch folder, and in the leg's.
constexpr char kSurveyFile[] = "/survey";
constexpr char kImportsFile[] = "/imports";
constexpr size_t kMaxSurveyBytes = 256 << 20;

std::string WhyNotByFile(const v1::Report::Listing& listing) {
  absl::flat_hash_map<absl::string_view, absl::string_view> file_of_group;
  absl::flat_hash_set<absl::string_view> begun;
  absl::string_view latest;
  for (const v1::ListedTest& test : listing.tests()) {
    if (test.has_skip()) continue;
    if (!test.together().empty() &&
        file_of_group.try_emplace(test.together(), test.group()).first->second != test.group()) {
      return "tests of several files must share a process";
    }
    if (std::exchange(latest, test.group()) != test.group() && !begun.insert(latest).second &&
        listing.keep_order()) {
      return "a plugin has mixed the tests of several files";
    }
  }
  return "";
}

}  // namespace

PerFileRunner::PerFileRunner(RunnerSetup setup, Mailbox& mailbox)
    : setup_(std::move(setup)), mailbox_(mailbox), recorder_(*setup_.recorder) {}

bool PerFileRunner::WriteScope(const json& scope) {
  const absl::Status written = WriteFile(
      setup_.scratch + "/scope", scope.dump(-1, ' ', false, json::error_handler_t::replace));
  if (!written.ok()) mailbox_.ReportError(v1::ERROR_KIND_FLEET, Message(written));
  return written.ok();
}

std::optional<v1::Survey> PerFileRunner::TakeSurvey() {
  if (std::optional<v1::Survey> earlier = recorder_.FindSurvey()) return earlier;
  const json scope = {{"survey", setup_.scratch + kSurveyFile},
                      {"imports", setup_.shared_scratch + kImportsFile}};
  if (!WriteScope(scope) || !line_->Start()) return std::nullopt;
  std::optional<v1::Report::Listing> listing = line_->AskForList();
  if (!listing) return std::nullopt;
  v1::Survey survey;
  const Places& places = recorder_.places();
  try {
    const json found =
        json::parse(ReadFile(setup_.scratch + kSurveyFile, kMaxSurveyBytes).value_or(""));
    for (v1::ListedTest& test : *listing->mutable_tests()) {
      test.set_signature(found.at("signatures").value(test.group(), ""));
      test.set_group(places.Portable(test.group()));
    }
    for (const json& name : found.at("preload")) survey.add_preload(name.get<std::string>());
    for (const json& path : found.at("conftests")) {
      survey.add_conftests(places.Portable(path.get<std::string>()));
    }
    survey.set_may_learn(found.at("may_learn").get<bool>());
  } catch (const json::exception&) {
    survey.set_whole("pytest did not say which files it has collected");
  }
  if (survey.whole().empty()) survey.set_whole(WhyNotByFile(*listing));
  listing->set_junit_path(places.Portable(listing->junit_path()));
  *survey.mutable_listing() = *std::move(listing);
  const Versions versions = line_->versions();
  survey.mutable_versions()->insert(versions.begin(), versions.end());
  recorder_.SetSurvey(survey);
  if (!mailbox_.left_out().empty()) recorder_.Obstruct("a file could not be collected");
  line_->StopProcess();
  return survey;
}

void PerFileRunner::WantImports(const std::string& list) {
  if (list.empty() || std::exchange(imports_, list) == list) return;
  WriteFile(setup_.scratch + ForkServer::kWanted, list).IgnoreError();  // It only saves time.
}

bool PerFileRunner::FollowSurvey() {
  WantImports(ReadFile(setup_.shared_scratch + kImportsFile, kMaxSurveyBytes).value_or(""));
  return !mailbox_.closing() && (imports_.empty() || line_->PrepareParent());
}

bool PerFileRunner::Start() {
  // What the controller gives and makes is among the tests' inputs.
  while (!mailbox_.input()) {
    if (mailbox_.closing()) return false;
    mailbox_.AwaitDelivery();
  }
  setup_.session->AdoptFiles(mailbox_.input()->files()).IgnoreError();  // A process will say.
  recorder_.Join(*mailbox_.input());
  if (recorder_.declined()) {
    setup_.recorder = nullptr;
    setup_.command.on_listener = nullptr;
    setup_.command.environment.erase("MUSTER_OBSERVED");
    return line_.emplace(setup_, mailbox_, SIGINT).Start();
  }
  setup_.forks = true;
  setup_.command.environment["MUSTER_SCOPE"] = setup_.scratch + "/scope";
  line_.emplace(setup_, mailbox_, SIGINT);
  survey_ = recorder_.leg().ShareSurvey([this] { return TakeSurvey(); },
                                        [this] { return FollowSurvey(); });
  if (survey_ == nullptr) return false;
  for (const v1::ListedTest& test : survey_->listing().tests()) tests_.emplace(test.id(), &test);
  return true;
}

Versions PerFileRunner::versions() const {
  if (survey_ == nullptr) return line_->versions();
  return {survey_->versions().begin(), survey_->versions().end()};
}

bool PerFileRunner::List() {
  if (survey_ == nullptr) return line_->List();
  v1::Report::Listing listing = survey_->listing();
  listing.set_junit_path(recorder_.places().Local(listing.junit_path()));
  if (!survey_->whole().empty()) {
    mailbox_.ReportWarning("a change to any test file runs them all, since " + survey_->whole());
  }
  mailbox_.ReportListing(std::move(listing));
  return true;
}

const v1::ListedTest* PerFileRunner::Find(const std::string& id) const {
  const auto found = tests_.find(id);
  return found == tests_.end() ? nullptr : found->second;
}

bool PerFileRunner::StartProcessFor(const std::string& id) {
  const v1::ListedTest* test = Find(id);
  if (test == nullptr || !survey_->whole().empty() || unlike_in_a_row_ >= kMostUnlikeInARow) {
    mailbox_.Confine(nullptr);
    return WriteScope(json::object()) && line_->Start();
  }
  mailbox_.Confine([this, test](const std::string& other) {
    return Find(other) != nullptr && Find(other)->group() == test->group();
  });
  if (!std::exchange(has_preloaded_, true)) WantImports(absl::StrJoin(survey_->preload(), "\n"));
  std::vector<std::string> conftests;
  for (const std::string& path : survey_->conftests()) {
    conftests.push_back(recorder_.places().Local(path));
  }
  if (!WriteScope({{"conftests", conftests},
                   {"file", recorder_.places().Local(test->group())},
                   {"signature", test->signature()},
                   {"may_learn", survey_->may_learn()}})) {
    return false;
  }
  if (line_->TryToStart()) {
    unlike_in_a_row_ = 0;
    recorder_.SetSignature(test->signature());
    return true;
  }
  if (mailbox_.closing()) return false;
  ++unlike_in_a_row_;
  mailbox_.ReportWarning(recorder_.places().Shown(test->group()) +
                         " is collected otherwise by itself, so a change to any test file runs it");
  return WriteScope(json::object()) && line_->Start();
}

bool PerFileRunner::RunTests() {
  if (survey_ == nullptr) return line_->RunTests();
  if (line_->has_process() && !mailbox_.HasTestFor(/*fresh_process=*/!line_->has_run_tests())) {
    line_->StopProcess();
  }
  if (!line_->has_process()) {
    const std::optional<std::string> next = mailbox_.NextForNewProcess();
    if (!next) return true;
    if (!StartProcessFor(*next)) return false;
  }
  return line_->RunInProcess();
}

void PerFileRunner::Stop() { line_->Stop(); }

}  // namespace muster
