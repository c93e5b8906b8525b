#include "client/snapshot.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "absl/strings/str_split.h"
#include "client/project.h"
#include "common/base/files.h"
#include "common/base/patterns.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/runner_traits.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

// Gathers the paths to send, relative to the root, and notes what it cannot read on the way.
class Listing {
 public:
  Listing(fs::path root, std::string directory, std::vector<std::string> ignore)
      : root_(std::move(root)), directory_(std::move(directory)), ignore_(std::move(ignore)) {}

  // What git does not ignore, in the repository at `prefix`, which is empty or ends with a slash.
  absl::Status AddRepository(const std::string& prefix) {
    ASSIGN_OR_RETURN(const GitAnswer answer,
                     AskGit(root_ / prefix, directory_,
                            {"ls-files", "-z", "--cached", "--others", "--exclude-standard"}));
    NoteWarnings(prefix, answer.warnings);
    for (absl::string_view name : absl::StrSplit(answer.output, '\0', absl::SkipEmpty())) {
      std::string path = absl::StrCat(prefix, name);
      if (path.ends_with('/')) path.pop_back();
      std::error_code ignored;  // Packing it meets the same error.
      if (fs::is_directory(fs::symlink_status(root_ / path, ignored))) {
        RETURN_IF_ERROR(AddSubmodule(path));
      }
      paths_.insert(paths_.end(), std::move(path));
    }
    return absl::OkStatus();
  }

  void AddMatches(const std::vector<std::string>& patterns) {
    for (std::string& path : FindFiles(root_, patterns, /*empty_folders=*/true, &unreadable_)) {
      paths_.insert(std::move(path));
    }
  }

  // Sorted, and with the folders above them, which have modes too.
  absl::StatusOr<std::vector<std::string>> Finish() const {
    for (const auto& [path, cause] : unreadable_) {
      if (IsIgnoredFolder(path)) continue;
      return Invalid("cannot read ", (root_ / path).string(), ": ", cause,
                     "; to run without it, give it or a folder above it to --ignore");
    }
    std::set<std::string> kept;
    std::string folder;
    bool real = true;
    for (const std::string& path : paths_) {
      const size_t slash = path.rfind('/');
      const std::string name = path.substr(slash + 1);
      if (name == ".coverage" || name.starts_with(".coverage.") || IsIgnored(path)) continue;
      if (const std::string own = slash == std::string::npos ? "" : path.substr(0, slash);
          own != folder) {
        real = (folder = own).empty() || MayBeFolder(root_ / folder);
        for (fs::path above = folder; real && !above.empty() && kept.insert(above).second;) {
          above = above.parent_path();
        }
      }
      if (real) kept.insert(kept.end(), path);
    }
    return std::vector(kept.begin(), kept.end());
  }

 private:
  // git lists a submodule as one entry, and does not look into it.
  absl::Status AddSubmodule(const std::string& path) {
    if (IsIgnoredFolder(path)) return absl::OkStatus();
    if (IsRepository(root_ / path)) return AddRepository(path + "/");
    // git lists untracked files first. If there are some, this was a file when it was committed.
    const auto below = paths_.lower_bound(path + "/");
    if (below != paths_.end() && below->starts_with(path + "/")) return absl::OkStatus();
    std::string pattern = path;
    RE2::GlobalReplace(&pattern, R"([*?[\\])", R"(\\\0)");
    AddMatches({pattern});
    return absl::OkStatus();
  }

  // git only warns of a folder that it cannot list. It cuts the warning short if the path is long.
  void NoteWarnings(const std::string& prefix, const std::string& warnings) {
    static const LazyRE2 kWhole = {R"(^((?s:.*?)/|\.)': ([^\n]+)\n)", RE2::Latin1};
    const std::vector<std::string> parts =
        absl::StrSplit(warnings, "warning: could not open directory '");
    for (size_t i = 1; i < parts.size(); ++i) {
      std::string path = parts[i].substr(0, parts[i].find('\n'));
      std::string cause = std::strerror(ENAMETOOLONG);
      RE2::PartialMatch(parts[i], *kWhole, &path, &cause);
      if (cause != std::strerror(ENOENT) && cause != std::strerror(ENOTDIR)) {
        unreadable_.emplace(prefix + path, cause);
      }
    }
  }

  // git's index may still list the files of a folder that has gone, or has become a link. One that
  // cannot be examined counts as a folder, so that packing its files gives the error.
  static bool MayBeFolder(const fs::path& folder) {
    std::error_code error;
    const bool plain = fs::canonical(folder, error) == folder;
    if (!error) return plain && fs::is_directory(folder, error);
    return error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory &&
           error != std::errc::too_many_symbolic_link_levels;
  }

  bool IsIgnored(const std::string& path) const {
    return std::ranges::any_of(ignore_, [&](const auto& one) { return MatchesPath(one, path); });
  }
  bool IsIgnoredFolder(const std::string& path) const {
    return std::ranges::any_of(ignore_, [&](const auto& one) { return CoversFolder(one, path); });
  }

  const fs::path root_;
  const std::string directory_;
  const std::vector<std::string> ignore_;
  std::set<std::string> paths_;
  Unreadable unreadable_;
};

// What a suite that is built on the client runs, which git is likely to ignore.
std::vector<fs::path> ProgramsOf(const v1::Suite& suite) {
  if (!suite.build().empty()) return {};
  if (TraitsOf(suite.runner()).source == RunnerTraits::Source::kKernels) {
    return suite.bin_dir().empty() ? std::vector<fs::path>()
                                   : std::vector{fs::path(suite.bin_dir()) / "muster-kernels-*"};
  }
  const auto& words = suite.command();
  if (TraitsOf(suite.runner()).reads_cmake) {
    const auto flag = std::find(words.begin(), words.end(), "--test-dir");
    return {words.end() - flag >= 2 ? flag[1] : "."};
  }
  if (words.empty() || !fs::path(words[0]).has_parent_path()) return {};
  return {words[0]};
}

// Whether its arguments choose or order tests by what pytest's cache says of the last run.
bool ReadsPytestCache(const v1::Suite& suite) {
  static const LazyRE2 kOption = {
      R"((^|\s)--(lf|last-failed|ff|failed-first|nf|new-first|sw|stepwise|cache-show)\b)"};
  std::vector<std::string> words(suite.command().begin(), suite.command().end());
  words.insert(words.end(), suite.narrowing().begin(), suite.narrowing().end());
  if (suite.env().contains("PYTEST_ADDOPTS")) words.push_back(suite.env().at("PYTEST_ADDOPTS"));
  return TraitsOf(suite.runner()).python && std::ranges::any_of(words, [](const std::string& word) {
           return RE2::PartialMatch(word, *kOption);
         });
}

// pytest keeps it beside its configuration file, which may be above `directory` or just below it.
std::vector<fs::path> PytestCachesOf(const fs::path& directory, const fs::path& root) {
  std::vector<fs::path> caches = {".pytest_cache", "*/.pytest_cache"};
  for (fs::path above = directory; above != root && above.has_relative_path();) {
    above = above.parent_path();
    caches.push_back(above / ".pytest_cache");
  }
  return caches;
}

// The root as the shell names it, if a link leads there. Build tools write that into their files.
std::string AliasOf(const fs::path& root) {
  std::error_code ignored;
  for (fs::path alias = GetEnv("PWD"); alias.has_relative_path(); alias = alias.parent_path()) {
    if (alias != root && alias.is_absolute() && fs::equivalent(alias, root, ignored)) {
      return ToUtf8(alias.string());
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Packed> TakeSnapshot(const FileChoice& files, Blobs& blobs,
                                    const Cancelled& cancelled, v1::RunSpec& spec) {
  const fs::path directory = spec.directory();
  const std::optional<std::string> repository = FindRepository(directory);
  const fs::path root = repository.value_or(directory);
  const auto inside = [&](const fs::path& path) {
    return (directory / path).lexically_normal().lexically_relative(root).string();
  };

  std::vector<std::string> include, ignore = {inside(kArtifactsFolder)};
  if (!repository) include.emplace_back(".");
  for (const std::string& pattern : files.include) {
    if (!CheckPathPattern(include.emplace_back(inside(pattern))).ok()) {
      return Invalid("include: \"", pattern, "\" would leave the workspace");
    }
  }
  for (const v1::Suite& suite : spec.suites()) {
    for (const fs::path& program : ProgramsOf(suite)) {
      if (CheckPathPattern(inside(program)).ok()) include.push_back(inside(program));
    }
    if (!ReadsPytestCache(suite)) continue;
    for (const fs::path& cache : PytestCachesOf(directory, root)) include.push_back(inside(cache));
  }
  for (const std::string& pattern : files.ignore) {
    if (!CheckPathPattern(ignore.emplace_back(inside(pattern))).ok()) {
      return Invalid("ignore: \"", pattern, "\" is outside the workspace");
    }
  }

  Listing listing(root, directory, std::move(ignore));
  if (repository) RETURN_IF_ERROR(listing.AddRepository(""));
  listing.AddMatches(include);
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, listing.Finish());
  ASSIGN_OR_RETURN(Packed packed, PackTree(root, paths, blobs, cancelled));
  spec.set_root_alias(AliasOf(root));
  spec.set_root(root);
  spec.set_snapshot(packed.digest);
  return packed;
}

}  // namespace muster
