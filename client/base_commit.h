#pragma once

#include <string>

namespace muster {

// What GitHub says of a pull request.
struct PullRequest {
  std::string base;   // The target branch's commit, when the request was last pushed to.
  std::string head;   // May be empty.
  std::string merge;  // The commit that merges the two, if the event is for one.
};

// The commit of the target branch that the checkout in `directory` really has: the first parent of
// a merge commit, or else where the head branched off. Without a repository that shows this,
// `base`.
std::string BaseOfCheckout(const std::string& directory, const PullRequest& request);

// Empty outside a repository.
std::string CheckedOutCommit(const std::string& directory);

// Whether git shows that the directory has another commit checked out, or has been edited since.
bool HasLeftCommit(const std::string& directory, const std::string& commit);

}  // namespace muster
