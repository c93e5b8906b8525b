#include "cli/slurm/srun.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "cli/slurm/srun_supervisor.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "worker/hardware/probe.h"
#include "worker/process/process.h"

namespace muster {
namespace {

using Words = std::vector<std::string>;

// Quotes group words, as in a shell. Nothing is expanded, so n[1-4] and a|b need none.
absl::StatusOr<Words> SplitOptions(const std::string& text) {
  Words words;
  re2::StringPiece rest(text);
  for (std::string word; RE2::Consume(&rest, R"(\s*((?:[^\s'"]|'[^']*'|"[^"]*")+)\s*)", &word);) {
    RE2::GlobalReplace(&word, R"re('([^']*)'|"([^"]*)")re", R"(\1\2)");
    words.push_back(word);
  }
  if (!RE2::FullMatch(rest, R"(\s*)")) return Invalid("--slurm=", text, ": a quote is not closed");
  if (!words.empty() && !words[0].starts_with('-')) {
    return Invalid("--slurm=", text, ": give options of srun, as in --slurm='-N 2 -p gpu'");
  }
  return words;
}

// The user's options follow these, and so overrule them.
Words DefaultOptions(const Words& users, bool in_allocation) {
  // The other tasks go on when one ends, or its node does, whatever the cluster's defaults.
  Words words = {"--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--mpi=none", "--export=ALL"};
  if (!in_allocation) words.emplace_back("--job-name=muster");
  // The client may itself be a step that holds the allocation's cores. With --exclusive, srun
  // would refuse this.
  const auto exclusive = [](const std::string& word) { return word.starts_with("--exclusive"); };
  if (in_allocation && std::ranges::none_of(users, exclusive)) words.emplace_back("--overlap");
  return words;
}

// srun takes the shape of an allocation's tasks from these variables. Without them, it starts one
// task on each node, with all that the allocation has there.
void ForgetTaskShape(Environment& environment) {
  // Such an allocation gives a step its GPUs only task by task.
  const bool gpus_by_task = environment.contains("SLURM_GPUS_PER_TASK") ||
                            absl::StrContains(GetEnv("SLURM_TRES_PER_TASK"), "gpu");
  const RE2 shape(absl::StrCat("SLURM_((CPU|MEM)_BIND.*|DISTRIBUTION)",
                               gpus_by_task ? ""
                                            : "|SLURM_(NTASKS.*|NPROCS|(CPUS|TRES)_PER_TASK|"
                                              "(GPU|TRES)_BIND)|SRUN_CPUS_PER_TASK"));
  std::erase_if(environment, [&](const auto& entry) { return RE2::FullMatch(entry.first, shape); });
}

std::vector<char*> PointersTo(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

absl::StatusOr<pid_t> Spawn(Words arguments, const Environment& environment, int input,
                            int output) {
  Words variables;
  for (const auto& [name, value] : environment) variables.push_back(absl::StrCat(name, "=", value));
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output, STDERR_FILENO);
  // Ctrl-C is for the client, which first cancels the run.
  posix_spawnattr_t session;
  posix_spawnattr_init(&session);
  posix_spawnattr_setflags(&session, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, arguments[0].c_str(), &streams, &session,
                                PointersTo(arguments).data(), PointersTo(variables).data());
  posix_spawnattr_destroy(&session);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start srun");
  return pid;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Srun>> Srun::Start(const std::string& options, const Words& command,
                                                  const std::string& input) {
  ASSIGN_OR_RETURN(const Words users, SplitOptions(options));
  const absl::StatusOr<std::string> program = FindProgram("srun", ".", GetEnv("PATH"));
  if (!program.ok()) return Invalid("--slurm needs Slurm's srun: ", program.status().message());
  Environment environment = CurrentEnvironment();
  const bool in_allocation = environment.contains("SLURM_JOB_ID");
  if (in_allocation) ForgetTaskShape(environment);
  Words arguments = {OwnExecutable(), kSuperviseSrunCommand, *program};
  for (const Words& part : {DefaultOptions(users, in_allocation), users, command}) {
    arguments.insert(arguments.end(), part.begin(), part.end());
  }

  ASSIGN_OR_RETURN(Pipe pipe, Pipe::Create(Pipe::Direction::kToChild));
  Descriptor output(memfd_create("srun", MFD_CLOEXEC));
  if (!output.valid() || fcntl(output.get(), F_SETFL, O_APPEND) != 0 ||
      !WriteAll(pipe.ours.get(), input)) {
    return absl::ErrnoToStatus(errno, "cannot start srun");
  }
  ASSIGN_OR_RETURN(const pid_t pid, Spawn(arguments, environment, pipe.theirs.get(), output.get()));
  return std::unique_ptr<Srun>(new Srun(pid, std::move(pipe.ours), std::move(output)));
}

Srun::~Srun() {
  ShowOutput();  // What follows is only about the end that is asked for here.
  input_.Close();
  if (!ended_) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Srun::ShowOutput() {
  const size_t before = shown_.size();
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = pread(output_.get(), buffer.data(), buffer.size(),
                                         static_cast<off_t>(shown_.size()))) > 0;) {
    shown_.append(buffer.data(), count);
  }
  WriteAll(STDERR_FILENO, Printable(shown_.substr(before)));
}

absl::Status Srun::Check() {
  ended_ = ended_ || waitpid(pid_, &wait_status_, WNOHANG) != 0;
  if (!ended_) return absl::OkStatus();
  ShowOutput();
  // A worker's own complaint says more than srun's that it has exited.
  const std::string output = ToUtf8(shown_);
  std::string cause;
  for (const char* line : {"(?m)^muster: (.*)", "(.*(?:error:|option).*)"}) {
    if (RE2::PartialMatch(output, line, &cause)) break;
  }
  const std::string text =
      absl::StrCat("srun ", Exit{wait_status_}.Describe(), " before the run could begin",
                   cause.empty() ? "" : ": ", cause);
  const bool usage = RE2::PartialMatch(cause, "(?i)srun: .*(option|invalid)");
  return usage ? Invalid(text) : absl::UnavailableError(text);
}

}  // namespace muster
