#include "client/base_commit.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "client/project.h"

namespace muster {

std::string CheckedOutCommit(const std::string& directory) {
  const std::optional<std::string> repository = FindRepository(directory);
  if (!repository) return "";
  const auto answer = AskGit(*repository, directory, {"rev-parse", "HEAD"});
  return answer.ok() ? std::string(absl::StripAsciiWhitespace(answer->output)) : "";
}

std::string BaseOfCheckout(const std::string& directory, const PullRequest& request) {
  const std::optional<std::string> repository = FindRepository(directory);
  if (!repository) return request.base;
  const auto ask = [&](const std::vector<std::string>& arguments) {
    const GitAnswer answer = AskGit(*repository, directory, arguments).value_or(GitAnswer());
    return std::string(absl::StripAsciiWhitespace(answer.output));
  };
  const std::string checked_out = CheckedOutCommit(directory);
  if (checked_out.empty()) return request.base;
  // A shallow clone hides a commit's parents from everything but the commit's own text.
  std::string first, second;
  if (RE2::PartialMatch(ask({"cat-file", "commit", "HEAD"}),
                        R"(^tree \w+\nparent (\w+)\nparent (\w+)\n)", &first, &second) &&
      (second == request.head || checked_out == request.merge)) {
    return first;
  }
  const bool of_head = checked_out == request.head && RE2::FullMatch(request.base, "[0-9a-f]+");
  const std::string fork = of_head ? ask({"merge-base", "HEAD", request.base}) : "";
  return fork.empty() ? request.base : fork;
}

bool HasLeftCommit(const std::string& directory, const std::string& commit) {
  const std::optional<std::string> repository = FindRepository(directory);
  if (!repository || !RE2::FullMatch(commit, "[0-9a-fA-F]+")) return false;
  const auto edits = AskGit(*repository, directory, {"diff", "--name-only", commit, "--"});
  return edits.ok() && !edits->output.empty();
}

}  // namespace muster
