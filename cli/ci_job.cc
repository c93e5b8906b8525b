#include "cli/ci_job.h"

#include <re2/re2.h>

#include <filesystem>

#include "client/base_commit.h"
#include "client/jobs/job_files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace muster {
namespace {

absl::StatusOr<v1::RunSpec::Job> ParseShard(const JobOptions& options) {
  uint32_t index = 0, count = 0;
  const std::string text = options.shard.value_or("1/1");
  if (!RE2::FullMatch(text, R"(\s*(\d+)\s*/\s*(\d+)\s*)", &index, &count) || index == 0 ||
      index > count || count > kMaxJobs) {
    return Invalid("--shard takes I/N, such as 2/8, with I from 1 to N and N at most ", kMaxJobs,
                   "; \"", text, "\" is not that");
  }
  v1::RunSpec::Job job;
  job.set_index(index);
  job.set_count(count);
  return job;
}

bool RecordIsHistory(const JobOptions& options) {
  std::error_code ignored;
  const auto whole = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return options.record && options.history && whole(*options.record) == whole(*options.history);
}

}  // namespace

absl::Status CiJob::RecordProblem(const JobOptions& options, const absl::Status& problem) {
  if (!options.record || RecordIsHistory(options)) return absl::OkStatus();
  v1::JobRecord record;
  *record.mutable_job() = ParseShard(options).value_or(v1::RunSpec::Job());
  record.set_problem(ToUtf8(Message(problem)));
  return WriteRecordFile(*options.record, record);
}

absl::StatusOr<CiJob> CiJob::Begin(const RunOptions& options, v1::RunSpec& spec) {
  const JobOptions& files = options.job;
  if (!options.target.remote.coordinator.empty()) {
    return Invalid("--shard, --history and --record are for runs without a coordinator; a fleet ",
                   "shares out the tests and keeps the history by itself");
  }
  if (RecordIsHistory(files)) return Invalid("--record and --history name the same file");
  if (spec.recheck() > 0) return Invalid("--recheck needs all tests in one run, so no --shard");
  v1::JobRecord record;
  ASSIGN_OR_RETURN(*record.mutable_job(), ParseShard(files));
  *spec.mutable_job() = record.job();
  RETURN_IF_ERROR(RecordProblem(files, absl::AbortedError("it was cut off before its end")));
  LoadedHistory history;
  if (files.history) {
    ASSIGN_OR_RETURN(history, ReadHistoryFile(*files.history));
  }
  record.set_history(history.digest);
  record.set_checkout(CheckedOutCommit(spec.directory()));
  ASSIGN_OR_RETURN(JobStore store, JobStore::Create(history.contents, spec.trigger()));
  return CiJob(files, std::move(store), std::move(record));
}

absl::Status CiJob::Record(const std::string& run) {
  if (!options_.record) return absl::OkStatus();
  RETURN_IF_ERROR(store_.Describe(run, record_));
  return WriteRecordFile(*options_.record, record_);
}

}  // namespace muster
