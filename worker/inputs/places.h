#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/process/environment.h"

namespace muster {

// Whether `path` is `folder`, or lies below it.
bool IsWithin(std::string_view path, std::string_view folder);
// The folder that holds it; empty for one at the top.
std::string_view FolderOf(std::string_view path);
// With no link in it, as far as it exists.
std::string RealPath(const std::string& path);

// What the paths on a worker mean for one leg. Each is absolute, with no link before its last part.
class Places {
 public:
  struct Options {
    std::string root;       // Of the tree.
    std::string directory;  // In which tests start.
    std::string leg;        // The worker's own folder for the leg.
    Environment environment;
    std::vector<std::string> not_inputs;  // As in Suite.
    std::vector<std::string> own_files;   // As in RunSpec.
    std::vector<std::string> artifacts;   // As in Suite.
  };
  explicit Places(Options options);

  const std::string& root() const { return anchors_[0].path; }
  // What PYTHONPYCACHEPREFIX names, if anything.
  const std::string& bytecode_folder() const { return bytecode_folder_; }

  // The tree, the leg's environment and its caches have other paths in other runs. In a portable
  // path or text, marks such as $ROOT stand for them.
  std::string Portable(const std::string& path) const;
  std::string Local(const std::string& portable) const;
  std::string PortableText(std::string text) const;
  // For people.
  std::string Shown(const std::string& portable) const;

  bool InTree(std::string_view path) const { return IsWithin(path, root()); }
  bool InEnvironment(std::string_view path) const { return IsWithin(path, anchors_[1].path); }
  // Whether it is one of those folders or above one, and so is there in every run.
  bool LeadsToAnchor(std::string_view path) const;
  bool IsTemporary(std::string_view path) const;
  bool IsNoInput(const std::string& path) const;
  // Whether it does not count among its folder's names.
  bool IsUnlisted(const std::string& path) const;
  // Whether someone will want the file after the run: an artifact, or a measure of coverage.
  bool IsCollected(const std::string& path) const;

 private:
  struct Anchor {
    std::string mark;
    std::string path;
    std::string spelling;  // As variables have it, perhaps through links.
  };

  std::vector<Anchor> anchors_;
  std::string directory_;
  std::string bytecode_folder_;
  std::vector<std::string> temporary_;
  std::vector<std::string> caches_;
  std::vector<std::string> not_inputs_;  // Absolute patterns.
  std::vector<std::string> own_files_;
  std::vector<std::string> artifacts_;
};

}  // namespace muster
