#include "client/project.h"

#include <re2/re2.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

bool HaveOneOwner(const std::string& a, const std::string& b) {
  struct stat first = {}, second = {};
  return lstat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_uid == second.st_uid;
}

// Whether it ran, and exited with 0.
bool Run(std::vector<std::string> words, const Descriptor& output, const Descriptor& errors) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  pid_t pid = 0;
  const bool started =
      posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO) == 0 &&
      posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO) == 0 &&
      posix_spawn(&pid, arguments[0], &actions, nullptr, arguments.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  return started && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}

absl::StatusOr<std::string> ReadBack(const Descriptor& file) {
  return ReadFile(absl::StrCat("/proc/self/fd/", file.get()), SIZE_MAX);
}

}  // namespace

bool IsRepository(const std::string& folder) {
  std::error_code ignored;
  return fs::exists(fs::path(folder) / ".git", ignored);
}

std::optional<std::string> FindRepository(const std::string& directory) {
  for (fs::path folder = directory;; folder = folder.parent_path()) {
    if (IsRepository(folder)) return folder;
    if (!folder.has_relative_path()) return std::nullopt;
  }
}

absl::StatusOr<GitAnswer> AskGit(const std::string& repository, const std::string& directory,
                                 const std::vector<std::string>& arguments) {
  // A monitor is a program that the repository names, which is why git distrusts other users'.
  std::vector<std::string> words = {"/usr/bin/env", "LC_ALL=C",       "git", "-C", repository,
                                    "-c",           "core.fsmonitor="};
  // Unlike safe.directory on the command line, this works with every version of git.
  if (HaveOneOwner(repository + "/.git", directory)) {
    words.insert(words.end(), {"--git-dir=.git", "--work-tree=."});
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Descriptor output(memfd_create("git", MFD_CLOEXEC));
  const Descriptor errors(memfd_create("git", MFD_CLOEXEC));
  const bool succeeded = Run(std::move(words), output, errors);
  GitAnswer answer;
  ASSIGN_OR_RETURN(answer.output, ReadBack(output));
  ASSIGN_OR_RETURN(answer.warnings, ReadBack(errors));
  if (succeeded) return answer;
  return Invalid("git ", arguments[0], " failed in ", repository, ": ",
                 absl::StripAsciiWhitespace(answer.warnings));
}

std::string DefaultBranchOf(const std::string& directory) {
  const std::optional<std::string> repository = FindRepository(directory);
  if (!repository) return "";
  const auto head = AskGit(*repository, directory, {"symbolic-ref", "refs/remotes/origin/HEAD"});
  std::string name;
  if (head.ok() && RE2::FullMatch(head->output, R"(refs/remotes/origin/(\S+)\n)", &name)) {
    return name;
  }
  const auto has = [&](const std::string& branch) {
    return AskGit(*repository, directory, {"show-ref", "--quiet", branch}).ok();
  };
  return has("master") && !has("main") ? "master" : "";
}

std::string ProjectOfRemote(const std::string& url) {
  std::string name(absl::StripAsciiWhitespace(url));
  // scheme://user:token@host:port/path, and then user@host:path.
  if (!RE2::Replace(&name, R"(^[\w+.-]+://(?:[^/]*@)?([^/:]*)(?::\d*)?)", R"(\1)")) {
    RE2::Replace(&name, R"(^(?:[^/]*@)?([^/:]+):/?)", R"(\1/)");
  }
  RE2::Replace(&name, R"((\.git)?/*$)", "");
  return name;
}

std::string ProjectOf(const std::string& directory) {
  const std::optional<std::string> repository = FindRepository(directory);
  if (!repository) return directory;
  const auto url = AskGit(*repository, directory, {"config", "--get", "remote.origin.url"});
  const std::string remote = url.ok() ? ProjectOfRemote(ToUtf8(url->output)) : "";
  return remote.empty() ? directory : remote;
}

}  // namespace muster
