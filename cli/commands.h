#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/credentials.h"
#include "client/reports/report_files.h"
#include "client/snapshot.h"
#include "client/submission.h"
#include "common/base/log.h"

// The subcommands, each with its options as typed. Each returns the exit code.
namespace muster {

// Where `run` and `plan` send their submission.
struct TargetOptions {
  bool runs_here() const { return remote.coordinator.empty() && !slurm; }

  RemoteOptions remote;  // With no coordinator for the embedded fleet, which the rest is for.
  std::optional<uint32_t> jobs;
  std::vector<std::string> simulate;
  std::optional<std::string> slurm;  // The options for srun.
  std::optional<uint32_t> slurm_port;
  std::string state_dir;
  std::string reconnect_timeout = "1m";
  std::optional<std::string> database_dir;  // For the coordinator here, in place of `state_dir`.
};

// For a run that is one of several CI jobs.
struct JobOptions {
  std::optional<std::string> shard;
  std::optional<std::string> history;
  std::optional<std::string> record;

  bool any() const { return shard || history || record; }
};

struct RunOptions {
  SubmissionOptions submission;
  TargetOptions target;
  JobOptions job;
  ReportFiles reports;
  std::string artifacts = kArtifactsFolder;
  std::vector<std::string> pass_env;  // For `rerun`.
  bool detach = false;
};
int InitMain();
int RunMain(RunOptions options);
int PlanMain(const RunOptions& options);
int MergeMain(const RunOptions& options, const std::vector<std::string>& records);
int RerunMain(const RunOptions& options, const std::string& run);
// With `wait`, it is `watch`.
int ShowMain(const RunOptions& options, const std::string& run, bool wait);

struct CoordinatorOptions {
  std::string listen = "127.0.0.1:7470";
  std::string metrics_listen = "127.0.0.1:7471";
  std::optional<std::string> web_listen;
  std::string web_url;
  std::optional<std::string> config;
  std::string state_dir;
  std::string database;
  std::string blob_dir;
  std::string retention = "90d";
  std::string lease_timeout = "30s";
  std::string log_format = "text";
  std::string label_pod;
  std::optional<uint32_t> cache_gib;
  bool allow_simulated = false;
  bool insecure = false;
};
int CoordinatorMain(const CoordinatorOptions& options);

struct WorkerOptions {
  RemoteOptions remote;
  std::optional<uint32_t> cache_gib;
  std::string run_as;
  std::string run_main_as;
  std::optional<std::string> name;
  std::optional<uint32_t> slots;
  std::optional<uint32_t> cores;
  std::optional<std::string> simulate;
  std::vector<std::string> labels;
  std::string state_dir;
  std::string drain_timeout = "20s";
  std::optional<std::string> metrics_listen;
  std::string log_format = "text";
  std::string gpu_check;
  std::string gpu_recheck = "5m";
  std::optional<std::string> exit_when_idle;
  bool of_slurm_run = false;
};
int WorkerMain(const WorkerOptions& options);

struct DoctorOptions {
  SubmissionOptions submission;
  TargetOptions target;
  std::optional<std::string> coordinator_config;
  bool json = false;
};
int DoctorMain(const DoctorOptions& options);

// The highest --limit.
inline constexpr int kMostListed = 1000;

struct QueryOptions {
  TargetOptions target;
  std::string name;   // Of a run, or a worker.
  std::string other;  // A second run, or a test.
  std::string leg;
  std::string project;
  std::vector<std::string> pass_env;
  std::optional<uint32_t> limit;
  bool undo = false;
  bool flakiest = false;
  bool slowest = false;
  bool json = false;
};
int HardwareMain(const QueryOptions& options);
int WorkersMain(const QueryOptions& options);
int RunsMain(const QueryOptions& options);
int CancelMain(const QueryOptions& options);
int BackupMain(const QueryOptions& options);
int DrainMain(const QueryOptions& options);
int CompareMain(const QueryOptions& options);
int HistoryMain(const QueryOptions& options);
int WhyMain(const QueryOptions& options);
int SuggestMain(const QueryOptions& options);
int BisectMain(const QueryOptions& options);

}  // namespace muster
