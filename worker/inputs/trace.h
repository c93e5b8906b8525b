#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "worker/inputs/input_reader.h"

namespace muster {

// What a process and its descendants have looked at, apart from what they made themselves. Each
// call comes before the system call that it tells of, which may yet fail. Paths are as in Places.
class Trace {
 public:
  struct Sealed {
    std::vector<v1::Input> inputs;
    std::vector<std::string> writes;  // Portable. A folder stands for all that is in it.
    std::string obstacle;             // If not empty, why the inputs do not tell all.
  };

  // What `parent` has made so far counts as this one's own.
  Trace(const InputReader& reader, const Trace* parent);

  const Places& places() const { return reader_.places(); }

  void Look(InputKind kind, const std::string& path);
  // For a file that counts, though it is in a cache.
  void LookInCache(const std::string& path) { Add(v1::Input::KIND_CONTENT, path); }
  void Forget(InputKind kind, const std::string& path) { looks_.erase({path, kind}); }

  // For a call that fails if the path exists. `is_private` if no other user will have access.
  void Create(const std::string& path, bool is_private = false);
  // For a file that is opened to be written: it need not exist, but must not be a folder.
  void ExpectNoFolder(const std::string& path);
  // Nothing of what the file held will be left.
  void Overwrite(const std::string& path);
  // Some of it may be. That is an input once the process looks at it.
  void Alter(const std::string& path);
  void Remove(const std::string& path);
  void Rename(const std::string& from, const std::string& to);
  // Nothing in that folder is an input, or a change that counts.
  void Claim(const std::string& folder) { claimed_.push_back(folder); }
  bool IsOwn(const std::string& path) const { return IsOwn(path, Stamp::Of(path)); }

  // The first reason stands.
  void Obstruct(const std::string& reason);

  // For when its processes are gone. It checks that no other has changed an input meanwhile.
  Sealed Seal() const;

 private:
  struct Found {
    std::string state;
    Stamp stamp;
  };
  struct Change {
    Stamp before;
    bool own = false;
    bool with_contents = false;  // A folder that was moved here.
    bool inherited = false;
    std::string content;  // The state before, unless it is own.
  };

  bool Ignores(const std::string& path) const;
  bool IsOwn(const std::string& path, const Stamp& now) const;
  const Change* ChangeOf(std::string_view path) const;
  void Add(InputKind kind, const std::string& path);
  std::string StateOf(InputKind kind, const std::string& path) const;
  // Returns null for a path that is no input.
  Change* BeginChange(const std::string& path);
  bool HasChanged(InputKind kind, const std::string& path, const Found& found) const;
  void AddWrites(Sealed& sealed) const;

  const InputReader& reader_;
  std::map<std::pair<std::string, InputKind>, Found> looks_;
  absl::flat_hash_map<std::string, Change> changes_;
  absl::flat_hash_set<std::string> emptied_;  // Folders that it has taken a name out of.
  std::vector<std::string> claimed_;
  std::string obstacle_;
};

}  // namespace muster
