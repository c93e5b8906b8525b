#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <functional>

#include "absl/strings/numbers.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/examples.h"
#include "cli/exit_code.h"
#include "cli/slurm/node_settings.h"
#include "cli/state_directory.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace muster {
namespace {

using Words = std::vector<std::string>;

// The declarations of one subcommand's options.
class Declare {
 public:
  explicit Declare(CLI::App* command) : command_(command) {}

  // Given twice, the last one counts.
  template <typename Target>
  CLI::Option* Value(const char* name, const char* type, Target& target, const char* help) {
    return command_->add_option(name, target, help)->type_name(type)->take_last();
  }
  CLI::Option* List(const char* name, const char* type, Words& target, const char* help) {
    return command_->add_option(name, target, help)->type_name(type)->allow_extra_args(false);
  }
  CLI::Option* Number(const char* name, std::optional<uint32_t>& target, uint32_t least,
                      uint32_t most, const char* help) {
    const auto check = [=](const std::string& text) {
      uint32_t number = 0;
      return absl::SimpleAtoi(text, &number) && number >= least && number <= most
                 ? ""
                 : absl::StrCat("\"", text, "\" is not a whole number from ", least, " to ", most);
    };
    return Value(name, "N", target, help)->check(check);
  }
  CLI::Option* Flag(const char* name, bool& target, const char* help) {
    return command_->add_flag(name, target, help);
  }
  // Of several for one target, the last one counts.
  CLI::Option* Switch(const char* name, std::optional<bool>& target, bool value, const char* help) {
    return command_
        ->add_flag_callback(
            name, [&target, value] { target = value; }, help)
        ->trigger_on_parse();
  }
  // A flag, so that it takes its value only after an =, and never the next word.
  CLI::Option* Slurm(TargetOptions& target) {
    CLI::Option* flag = command_->add_flag("--slurm")->description(
        "Start workers with srun; --slurm='-N 2 -p gpu' gives it options");
    return flag->excludes("--coordinator")->each([&target](const std::string& value) {
      target.slurm = target.slurm ? *target.slurm + " " : "";
      if (value != "true") *target.slurm += value;
      target.remote.coordinator.clear();  // That of MUSTER_COORDINATOR.
    });
  }
  // CLI11's own reading of the environment would let one subcommand overwrite another's option.
  CLI::Option* Remote(RemoteOptions& target, const char* help) {
    target = {GetEnv("MUSTER_COORDINATOR"), GetEnv("MUSTER_TOKEN_FILE"),
              GetEnv("MUSTER_TLS") == "1", GetEnv("MUSTER_TLS_CA")};
    Value("--token-file", "FILE", target.token_file,
          "Holds a token of the coordinator's, or of your CI");
    Flag("--tls", target.tls, "Use TLS, with the system's authorities");
    Value("--tls-ca", "FILE", target.tls_ca, "Use TLS, with this authority");
    target.proxy = GetEnv("MUSTER_PROXY");
    Value("--proxy", "URL", target.proxy, "Reach the coordinator through this HTTP proxy");
    Flag("--insecure", target.insecure, "Send the token even without TLS");
    return Value("--coordinator", "HOST:PORT[,...]", target.coordinator, help);
  }
  void NeededRemote(RemoteOptions& target, const char* help) {
    Remote(target, help)->required(GetEnv("MUSTER_COORDINATOR").empty());
  }
  void Subject(const char* name, std::string& target, const char* help) {
    command_->add_option(name, target, help)->required()->type_name("");
  }
  void OptionalSubject(const char* name, std::string& target, const char* help) {
    command_->add_option(name, target, help)->type_name("");
  }
  void Subjects(const char* name, Words& target, const char* help) {
    command_->add_option(name, target, help)->type_name("");
  }

  void LogFormat(std::string& target) {
    Value("--log-format", "FORMAT", target, "How to log")
        ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
        ->capture_default_str();
  }
  void StateDirectory(std::string& target, const char* help) {
    // Most subcommands declare this, and finding it asks a file system that may be remote.
    static const std::string kDefault = DefaultStateDirectory();
    target = kDefault;
    Value("--state-dir", "DIR", target, help);
  }

 private:
  CLI::App* command_;
};

void DeclareReports(Declare add, RunOptions& options) {
  add.Value("--json", "[FILE]", options.reports.json,
            "Write a JSON report (default: to standard output)")
      ->expected(0, 1)
      ->default_str("-");
  add.Value("--html", "FILE", options.reports.html, "Write a page to read in a browser");
  add.Value("--junit", "FILE", options.reports.junit, "Write a JUnit report");
}

void DeclareRecords(Declare add, TargetOptions& where) {
  add.Remote(where.remote, "Use this fleet, and not this machine");
  add.Value("--reconnect-timeout", "DURATION", where.reconnect_timeout,
            "How long the fleet may have no coordinator")
      ->capture_default_str();
  add.StateDirectory(where.state_dir, "Where runs and timings are kept here");
}

void DeclareVenue(Declare add, TargetOptions& where) {
  DeclareRecords(add, where);
  add.Number("-j,--jobs", where.jobs, 1, kMaxSlots, "CPU slots here (default: the usable cores)");
  CLI::Option* slurm = add.Slurm(where);
  add.Number("--slurm-port", where.slurm_port, 1, 65535,
             "The port here at which Slurm's nodes connect (default: any)")
      ->needs(slurm);
  add.List("--simulate", "MODEL[:GPUS],...", where.simulate, "Add simulated workers here")
      ->delimiter(',')
      ->excludes(slurm);
}

void DeclareExecution(Declare add, RunOptions& options) {
  DeclareReports(add, options);
  add.Value("--artifacts", "DIR", options.artifacts, "Where artifacts go")->capture_default_str();
  DeclareVenue(add, options.target);
}

void DeclareRun(Declare add, RunOptions& options) {
  SubmissionOptions& what = options.submission;
  add.Value("--config", "FILE", what.config, "The suites to run (default: muster.toml)");
  add.List("--suite", "NAME", what.suites, "Only this suite; with a command, its name");
  add.List("--on", "SELECTOR", what.on,
           "Only legs that such hardware could serve; with a command, where to run it");
  add.List("--test", "ID", what.tests, "Only the test with exactly this id");
  add.List("--matrix", "AXIS=VALUE", what.matrix, "Only legs with this value");
  add.Subjects("PATH", what.paths, "Only these files, folders or node ids of a pytest suite");
  add.Value("-k", "EXPRESSION", what.keyword, "Only the tests of a pytest suite that match");
  add.Value("--runner", "NAME", what.runner, "pytest, gtest, ctest, command or line");
  add.List("--preload", "MODULE", what.preload,
           "Import this once, and fork pytest's runners from there");
  add.Number("--gpus", what.gpus, 1, kMaxSlots, "GPUs for each slot of a GPU leg (default: 1)");
  add.Value("--slots-per-gpu", "N|auto", what.slots_per_gpu,
            "Slots that share each GPU (default: 1, or pytest's -n)");
  add.Switch("--reuse", what.reuse, true, "Do not run a test whose inputs are as when it passed");
  add.Switch("--no-reuse", what.reuse, false, "Run everything, whatever muster.toml says");
  add.Flag("--available", what.available_only, "Do not fail for legs that no worker can serve");
  add.Flag("--allow-empty", what.allow_empty, "Pass a leg that has no tests, or skips them all");
  add.Value("--timeout", "DURATION", what.timeout, "For each test (default: 10m)");
  CLI::Option* retries =
      add.Number("--retries", what.retries, 0, kMaxRetries, "For each failed test (default: 0)");
  add.Number("--repeat", what.repeat, 1, kMaxRepeats,
             "Run each test so many times, and give its failure rate")
      ->excludes(retries);
  add.Value("--queue-timeout", "DURATION", what.queue_timeout,
            "How long a leg waits with no worker for it (default: 30m)");
  add.Flag("--fail-on-flaky", what.fail_on_flaky, "Fail for a test that passes only on a retry");
  add.Flag("--fail-on-missing", what.fail_on_missing,
           "Fail for one that passed on main, and is skipped or absent");
  add.Flag("--recheck", what.recheck,
           "Run only what the rules hide, and list the rules that can go");
  add.List("--include", "PATTERN", what.files.include,
           "Also send these files, though git ignores them");
  add.List("--ignore", "PATTERN", what.files.ignore, "Do not send these files");
  add.Flag("--detach", options.detach, "Submit the run to a fleet, and leave it there");
  DeclareExecution(add, options);

  TriggerOptions& why = what.trigger;
  add.Value("--event", "NAME", why.event,
            "push, pull_request, merge_queue, schedule, manual or other (default: detected)");
  add.Value("--ref", "REF", why.ref, "In full, such as refs/heads/main");
  add.Value("--commit", "SHA", why.commit, "The commit under test");
  add.Value("--base", "SHA", why.base, "The commit that the change is based on");
  add.Value("--change", "ID", why.change, "The number of the pull request");
  add.List("--label", "NAME", why.labels, "A label of the pull request");
}

void DeclareJob(Declare add, JobOptions& options) {
  add.Value("--shard", "I/N", options.shard, "Run only part I of N, as one of several CI jobs");
  add.Value("--history", "FILE", options.history,
            "Take timings and main's results from this file of `merge`, if it exists");
  add.Value("--record", "FILE", options.record, "Write what this job did, for `merge`");
}

void DeclareCoordinator(Declare add, CoordinatorOptions& options) {
  add.Value("--listen", "HOST:PORT", options.listen, "For gRPC")->capture_default_str();
  add.Value("--metrics-listen", "HOST:PORT", options.metrics_listen, "For /metrics")
      ->capture_default_str();
  add.Value("--web-listen", "HOST:PORT", options.web_listen,
            "For the runs' pages (default: beside /metrics, on loopback)");
  add.Value("--web-url", "URL", options.web_url, "Where browsers find those pages");
  add.Value("--config", "FILE", options.config, "Pools, TLS and credentials");
  add.StateDirectory(options.state_dir, "Where runs and timings are kept");
  options.database = GetEnv("MUSTER_DATABASE");
  add.Value("--database", "URL", options.database,
            "PostgreSQL, which several coordinators may share");
  add.Value("--blob-dir", "DIR", options.blob_dir,
            "For snapshots and artifacts (default: in --state-dir)");
  add.Value("--retention", "DURATION", options.retention, "How long runs and their files are kept")
      ->capture_default_str();
  add.Value("--lease-timeout", "DURATION", options.lease_timeout,
            "How long a silent worker keeps its tests")
      ->capture_default_str();
  add.LogFormat(options.log_format);
  add.Value("--label-pod", "DIR", options.label_pod,
            "Mark its Kubernetes pod while it leads, with the credentials there");
  add.Flag("--allow-simulated", options.allow_simulated, "Take simulated workers");
  add.Flag("--insecure", options.insecure,
           "Listen beyond loopback, without TLS and authentication");
  add.Number("--cache-gib", options.cache_gib, 1, 1 << 20,
             "For snapshots and artifacts (default: 50)");
}

void DeclareWorker(Declare add, WorkerOptions& options) {
  add.NeededRemote(options.remote, "The coordinator to serve");
  add.Value("--tls-cert", "FILE", options.remote.tls_cert, "Its own certificate, for mutual TLS");
  add.Value("--tls-key", "FILE", options.remote.tls_key, "The key of that");
  add.Value("--metrics-listen", "HOST:PORT", options.metrics_listen,
            "For /metrics (default: none)");
  add.LogFormat(options.log_format);
  add.Value("--run-as", "USER", options.run_as, "Run tests as this user; needs root");
  add.Value("--run-main-as", "USER", options.run_main_as,
            "And those of pushes to main as this one");
  add.Number("--cache-gib", options.cache_gib, 1, 1 << 20,
             "For files and environments (default: 100)");
  add.Value("--name", "NAME", options.name, "Its name in reports (default: the host's)");
  add.Number("--slots", options.slots, 0, kMaxSlots,
             "CPU slots (default: its cores, or none if it has GPUs)");
  add.Number("--cores", options.cores, 1, 1 << 20,
             "The cores that its slots share (default: all that it may use)")
      ->envname("MUSTER_CORES");
  add.Value("--simulate", "MODEL[:GPUS]", options.simulate, "Offer stand-ins for real hardware");
  add.List("--label", "NAME=VALUE", options.labels, "A label for selectors to match");
  add.Value("--drain-timeout", "DURATION", options.drain_timeout,
            "How long running tests get after SIGTERM")
      ->capture_default_str();
  add.Value("--exit-when-idle", "[DURATION]", options.exit_when_idle,
            "Exit after so long without work (default: 30s)")
      ->expected(0, 1)
      ->default_str("30s");
  add.Flag(kOfSlurmRun, options.of_slurm_run, "")->group("");
  add.Value("--gpu-check", "COMMAND", options.gpu_check,
            "What a GPU must pass, or none (default: the quick kernel checks)");
  add.Value("--gpu-recheck", "DURATION", options.gpu_recheck,
            "How often one in quarantine is checked")
      ->capture_default_str();
  add.StateDirectory(options.state_dir, "Where its runners' files are kept");
}

void DeclareDoctor(Declare add, DoctorOptions& options) {
  add.Value("--config", "FILE", options.submission.config,
            "The suites to check (default: muster.toml)");
  add.Value("--coordinator-config", "FILE", options.coordinator_config,
            "A coordinator's configuration to check");
  DeclareRecords(add, options.target);
  add.Value("--tls-cert", "FILE", options.target.remote.tls_cert,
            "A worker's certificate, for mutual TLS");
  add.Value("--tls-key", "FILE", options.target.remote.tls_key, "The key of that");
  add.Flag("--json", options.json, "Print JSON");
}

using Main = std::function<int()>;
using Commands = std::vector<std::pair<CLI::App*, Main>>;

// Those that read what earlier runs left.
void DeclareQuestions(CLI::App& app, QueryOptions& query, Commands& commands) {
  const auto question = [&](CLI::App& parent, const char* name, const char* help,
                            int (*main)(const QueryOptions&)) {
    Declare add(
        commands
            .emplace_back(parent.add_subcommand(name, help), [&query, main] { return main(query); })
            .first);
    main == BisectMain ? DeclareVenue(add, query.target) : DeclareRecords(add, query.target);
    add.Flag("--json", query.json, "Print JSON");
    return add;
  };
  Declare add = question(app, "runs", "List runs, the newest first", RunsMain);
  add.Value("--project", "NAME", query.project, "Only this project's");
  add.Number("--limit", query.limit, 1, kMostListed, "How many (default: 20)");

  add = question(app, "history", "Show a test's past, or the flakiest and slowest tests",
                 HistoryMain);
  add.OptionalSubject("TEST", query.name, "An id, or a pattern with *");
  add.Flag("--flakiest", query.flakiest, "Rank by flake rate");
  add.Flag("--slowest", query.slowest, "Rank by time");
  add.Value("--project", "NAME", query.project, "The project (default: this folder's)");
  add.Number("--limit", query.limit, 1, kMostListed, "How many in each list");

  add = question(app, "why", "Name the input that made a test run, in a run with reuse", WhyMain);
  add.Subject("TEST", query.other, "An id, a file, or a pattern with *");
  add.Value("--run", "RUN", query.name, "The run's id (default: the newest from this folder)");

  add = question(app, "compare", "Show what changed between two runs, or two legs", CompareMain);
  add.Subject("A", query.name, "RUN, or RUN:LEG");
  add.Subject("B", query.other, "Likewise");

  add = question(app, "bisect", "Find the test that breaks a later one in its process", BisectMain);
  add.Subject("RUN", query.name, "The run's id");
  add.Subject("TEST", query.other, "The id of the test that failed");
  add.Value("--leg", "NAME", query.leg, "Where, if it failed on several");
  add.List("--pass-env", "NAME", query.pass_env, "Send this variable again");

  CLI::App* rules = app.add_subcommand("rules", "Work with [[rule]] tables: rules suggest RUN");
  question(*rules, "suggest", "Print the narrowest rules for a run's failures", SuggestMain)
      .Subject("RUN", query.name, "The run's id");
  commands.emplace_back(rules, [] { return Fail(Invalid("say: muster rules suggest RUN")); });
}

int PrintHelp(const CLI::App& app, const std::string& name) {
  Words known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  if (!name.empty() && std::ranges::find(known, name) == known.end()) {
    return Fail(Invalid("unknown command \"", name, "\"", DidYouMean(name, known)));
  }
  const CLI::App* command = name.empty() ? &app : app.get_subcommand(name);
  std::cout << app.get_formatter()->make_help(command, name.empty() ? "muster" : "muster " + name,
                                              CLI::AppFormatMode::Normal);
  return kExitPassed;
}

// Those that help a new user to start. `word` takes the argument of whichever is given.
void DeclareAids(CLI::App& app, std::string& word, Commands& commands) {
  commands.emplace_back(app.add_subcommand("init", "Write a muster.toml for this folder"),
                        InitMain);

  CLI::App* completions =
      app.add_subcommand("completions", "Print a script that completes commands in a shell");
  completions->add_option("SHELL", word)
      ->required()
      ->check(CLI::IsMember({"bash", "zsh"}))
      ->type_name("");
  commands.emplace_back(completions, [&word] {
    std::cout << CompletionScript(word);
    return kExitPassed;
  });

  CLI::App* help = app.add_subcommand("help", "Show these commands, or the options of one");
  Declare(help).OptionalSubject("COMMAND", word, "Such as run");
  commands.emplace_back(help, [&app, &word] { return PrintHelp(app, word); });
}

absl::Status Unexpected(const CLI::App& app, const std::string& word) {
  Words known;
  if (app.get_subcommands().empty() && !word.starts_with('-')) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    return Invalid("unknown command \"", word, "\" (see muster --help)", DidYouMean(word, known));
  }
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
  if (!word.starts_with('-')) {
    return Invalid("unexpected argument \"", word, "\"");
  }
  for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
  const std::string name = word.substr(0, word.find('='));
  std::string hint = name.starts_with("--") ? DidYouMean(name, known) : "";
  const CLI::Option* slurm = command.get_option_no_throw("--slurm");
  if (hint.empty() && slurm != nullptr && slurm->count() > 0) {
    hint = "; srun's options follow an =, as in --slurm='-N 2 -p gpu'";
  }
  if (hint.empty() && command.get_name() == "run") hint = "; pytest's own options follow --";
  return Invalid("unknown option ", name, " (see --help)", hint);
}

// A word that names no file is most often a command that lacks its --.
absl::Status CheckPaths(const Words& paths) {
  for (const std::string& word : paths) {
    std::error_code ignored;
    if (std::filesystem::exists(word.substr(0, word.find("::")), ignored)) continue;
    return Invalid(
        "\"", word,
        "\" names no file or folder; a command to run follows --, as in: muster run -- pytest");
  }
  return absl::OkStatus();
}

}  // namespace

int Dispatch(int argc, char** argv) {
  CLI::App app("muster shards test suites across CPU and GPU workers.", "muster");
  app.set_version_flag("--version", "muster " MUSTER_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->column_width(34);

  RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run the suites of muster.toml, or: run -- COMMAND");
  CLI::App* plan = app.add_subcommand("plan", "Show a run's legs, and which would be withheld");
  for (CLI::App* command : {run, plan}) DeclareRun(Declare(command), run_options);
  DeclareJob(Declare(run), run_options.job);

  Words records;
  CLI::App* merge = app.add_subcommand("merge", "Give the one verdict of several CI jobs");
  merge->add_option("RECORD", records, "The file of each job's --record")
      ->required()
      ->type_name("");
  Declare(merge).Value("--history", "FILE", run_options.job.history,
                       "The file that the jobs read, to be replaced by the next");
  DeclareReports(Declare(merge), run_options);

  CoordinatorOptions coordinator_options;
  CLI::App* coordinator = app.add_subcommand("coordinator", "Serve a fleet");
  DeclareCoordinator(Declare(coordinator), coordinator_options);

  WorkerOptions worker_options;
  CLI::App* worker = app.add_subcommand("worker", "Offer this machine to a fleet");
  DeclareWorker(Declare(worker), worker_options);

  DoctorOptions doctor_options;
  CLI::App* doctor =
      app.add_subcommand("doctor", "Check this machine's set-up, and say what to fix");
  DeclareDoctor(Declare(doctor), doctor_options);
  QueryOptions query;
  CLI::App* hardware = app.add_subcommand("hardware", "Show what this machine would offer");
  CLI::App* workers = app.add_subcommand("workers", "Show a fleet's workers");
  Commands commands;
  DeclareQuestions(app, query, commands);
  for (CLI::App* command : {hardware, workers}) {
    Declare(command).Flag("--json", query.json, "Print JSON");
  }

  CLI::App* show = app.add_subcommand("show", "Show a run as it stands");
  CLI::App* watch = app.add_subcommand("watch", "Follow a run to its end");
  for (CLI::App* command : {show, watch}) {
    DeclareReports(Declare(command), run_options);
    DeclareRecords(Declare(command), run_options.target);
  }
  CLI::App* rerun = app.add_subcommand("rerun", "Repeat what failed or did not run in a run");
  DeclareExecution(Declare(rerun), run_options);
  Declare(rerun).List("--pass-env", "NAME", run_options.pass_env, "Send this variable again");
  CLI::App* cancel = app.add_subcommand("cancel", "Cancel a run");
  for (CLI::App* command : {show, watch, rerun, cancel}) {
    Declare(command).Subject("RUN", query.name,
                             command == cancel
                                 ? "The run's id"
                                 : "The run's id, or `last` for the newest from this folder");
  }
  CLI::App* drain = app.add_subcommand("drain", "Give a worker no more tests");
  Declare(drain).Subject("WORKER", query.name, "The worker's name");
  Declare(drain).Flag("--undo", query.undo, "Put it back to work");
  for (CLI::App* command : {workers, cancel, drain}) {
    Declare(command).NeededRemote(query.target.remote, "The fleet's coordinator");
  }

  CLI::App* backup =
      app.add_subcommand("backup", "Copy the SQLite database, while it may be in use");
  Declare(backup).Subject("FILE", query.name, "A new file");
  Declare(backup).StateDirectory(query.target.state_dir, "Where the database is");

  DeclareAids(app, query.name, commands);
  for (CLI::App* command : app.get_subcommands({})) {
    command->footer(ExamplesOf(command->get_name()));
  }
  app.footer(ExamplesOf(app.get_name()));

  char** const end = argv + argc;
  if (argc > 1 && std::string_view(argv[1]) == kCompleteCommand) {
    std::cout << Complete(app, {argv + 2, end});
    return kExitPassed;
  }
  char** const dashes = std::find(argv, end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (app.remaining(/*recurse=*/true).empty()) return Fail(Invalid(error.what()));
  }
  if (const Words rest = app.remaining(/*recurse=*/true); !rest.empty()) {
    return Fail(Unexpected(app, rest[0]));
  }
  if (const absl::Status status = CheckPaths(run_options.submission.paths); !status.ok()) {
    return Fail(status);
  }
  if (dashes != end) {
    if (!*run && !*plan) {
      return Fail(Invalid("only `run` and `plan` take a command after --; to debug a failure, ",
                          "paste its rerun command and add to that"));
    }
    if (dashes + 1 == end) return Fail(Invalid("no command follows --"));
    SubmissionOptions& what = run_options.submission;
    (dashes[1][0] == '-' ? what.pytest_arguments : what.command).assign(dashes + 1, end);
  }

  if (*run) return RunMain(run_options);
  if (*plan) return PlanMain(run_options);
  if (*merge) return MergeMain(run_options, records);
  if (*coordinator) return CoordinatorMain(coordinator_options);
  if (*worker) return WorkerMain(worker_options);
  if (*doctor) return DoctorMain(doctor_options);
  if (*hardware) return HardwareMain(query);
  if (*workers) return WorkersMain(query);
  for (const auto& [command, main] : commands) {
    if (*command) return main();
  }
  if (*show || *watch) return ShowMain(run_options, query.name, /*wait=*/watch->parsed());
  if (*rerun) return RerunMain(run_options, query.name);
  if (*cancel) return CancelMain(query);
  if (*backup) return BackupMain(query);
  if (*drain) return DrainMain(query);
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace muster
