#include "cli/commands.h"
#include "cli/exit_code.h"
#include "cli/watch_run.h"
#include "client/jobs/merged_run.h"
#include "client/reports/summary.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/blobs/set_digest.h"
#include "coordinator/store/job_store.h"

namespace muster {
namespace {

using Jobs = std::vector<FinishedJob>;

absl::StatusOr<Jobs> ReadJobs(const std::vector<std::string>& paths, v1::RunSpec& spec) {
  std::vector<LoadedRecord> records;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(records.emplace_back(), ReadRecordFile(path));
    if (spec.suites().empty()) spec = records.back().contents.spec();
  }
  return CheckJobSet(std::move(records));
}

// A merge may be repeated, perhaps with a job that ran again, after it has replaced the history.
absl::StatusOr<LoadedHistory> ReadHistoryOf(const Jobs& jobs, const std::string& path) {
  ASSIGN_OR_RETURN(LoadedHistory history, ReadHistoryFile(path));
  const std::string& seen = jobs[0].file.contents.history();
  if (history.digest == seen || (!history.digest.empty() && history.contents.replaced() == seen)) {
    return history;
  }
  return Invalid("the jobs saw another history than ", path, ", which ",
                 history.digest.empty() ? "is absent or empty" : "has changed since",
                 "; give `merge` the file that they had");
}

absl::Status ReplaceHistory(const std::string& path, const LoadedHistory& history, const Jobs& jobs,
                            const RunRecord& merged) {
  std::vector<const v1::JobRecord*> records;
  std::vector<std::string_view> digests;
  for (const FinishedJob& job : jobs) {
    records.push_back(&job.file.contents);
    digests.push_back(job.file.digest);
  }
  const std::string digest = DigestOfSet(digests);
  if (digest == history.contents.records()) return absl::OkStatus();
  v1::Run run = merged.run();
  for (const RunRecord::Leg& leg : merged.legs()) *run.add_legs() = leg.summary;
  ASSIGN_OR_RETURN(JobStore store, JobStore::Create(history.contents, run.trigger()));
  ASSIGN_OR_RETURN(v1::HistoryFile next, store.Absorb(run, records));
  next.set_replaced(records[0]->history());
  next.set_records(digest);
  return WriteHistoryFile(path, next);
}

absl::StatusOr<WatchResult> Merge(const RunOptions& options, const std::vector<std::string>& paths,
                                  v1::RunSpec& spec) {
  ASSIGN_OR_RETURN(const Jobs jobs, ReadJobs(paths, spec));
  ASSIGN_OR_RETURN(RunRecord merged, MergeJobs(jobs));
  absl::Status saved;
  if (options.job.history) {
    ASSIGN_OR_RETURN(const LoadedHistory history, ReadHistoryOf(jobs, *options.job.history));
    saved = ReplaceHistory(*options.job.history, history, jobs, merged);
  }
  Terminal::Print(
      absl::StrCat(DescribeRun(merged.run()), ", from ", Plural(jobs.size(), "job"), "\n"));
  return WatchResult{.record = std::move(merged), .status = saved};
}

}  // namespace

int MergeMain(const RunOptions& options, const std::vector<std::string>& records) {
  if (const absl::Status status = options.reports.Prepare(); !status.ok()) return Fail(status);
  WorkflowCommandPause pause;
  v1::RunSpec spec;
  const absl::StatusOr<WatchResult> merged = Merge(options, records, spec);
  spec.clear_directory();  // A rerun command is for the reader's own checkout.
  if (merged.ok()) return Conclude(*merged, spec, options, WatchRole::kMerger, pause);
  // So that CI finds reports that say so, and not none or an earlier run's.
  v1::Run plan;
  plan.add_legs()->set_name("merge");
  RunRecord refused(plan);
  refused.Abandon(v1::STATUS_INCOMPLETE, ToUtf8(Message(merged.status())), 0);
  if (const absl::Status status = options.reports.Write(refused, {}); !status.ok()) Fail(status);
  return Fail(merged.status());
}

}  // namespace muster
