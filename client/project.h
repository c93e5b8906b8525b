#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// The git repository of a project, and the name that comes from it.
namespace muster {

bool IsRepository(const std::string& folder);

// The nearest folder, at or above `directory`, that is a repository.
std::optional<std::string> FindRepository(const std::string& directory);

struct GitAnswer {
  std::string output;
  std::string warnings;  // In English.
};

// Runs git in a repository, for the project in `directory`. git refuses another user's repository,
// which is what a CI job in a container gets. This accepts it if that user owns `directory` too.
absl::StatusOr<GitAnswer> AskGit(const std::string& repository, const std::string& directory,
                                 const std::vector<std::string>& arguments);

// By its remote `origin`; or else "master", if it has that branch and no "main". May be empty.
std::string DefaultBranchOf(const std::string& directory);

// The name of a project that gives itself none: its git remote, or else the directory.
std::string ProjectOf(const std::string& directory);

// "example.com/team/lib" for every way of writing that remote, and without any credentials.
std::string ProjectOfRemote(const std::string& url);

}  // namespace muster
