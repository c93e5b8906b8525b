#include "worker/inputs/trace.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/model/limits.h"

namespace muster {
namespace {

constexpr InputKind kPresence = v1::Input::KIND_PRESENCE;
constexpr InputKind kContent = v1::Input::KIND_CONTENT;

// A new name for a file changes its stamp too.
bool WasWritten(const Stamp& before, const Stamp& now) {
  return before != now && !(before.links != now.links && before.inode == now.inode &&
                            before.modified == now.modified && before.mode == now.mode);
}

}  // namespace

Trace::Trace(const InputReader& reader, const Trace* parent) : reader_(reader) {
  if (parent == nullptr) return;
  changes_ = parent->changes_;
  for (auto& [path, change] : changes_) change.inherited = true;
}

void Trace::Obstruct(const std::string& reason) {
  if (obstacle_.empty()) obstacle_ = reason;
}

bool Trace::Ignores(const std::string& path) const {
  return std::ranges::any_of(claimed_, [&](const auto& own) { return IsWithin(path, own); }) ||
         places().IsNoInput(path);
}

const Trace::Change* Trace::ChangeOf(std::string_view path) const {
  const auto found = changes_.find(absl::string_view(path.data(), path.size()));
  return found == changes_.end() ? nullptr : &found->second;
}

bool Trace::IsOwn(const std::string& path, const Stamp& now) const {
  if (Ignores(path)) return true;
  if (const Change* change = ChangeOf(path)) {
    return change->own && (now != change->before || now.absent());  // Or the call has failed.
  }
  for (std::string_view above = FolderOf(path); !above.empty(); above = FolderOf(above)) {
    const Change* change = ChangeOf(above);
    // Another process may put files in a folder that this one has made.
    if (change != nullptr && change->own && (change->with_contents || now.absent()) &&
        Stamp::Of(std::string(above)).inode != change->before.inode) {
      return true;
    }
  }
  return false;
}

std::string Trace::StateOf(InputKind kind, const std::string& path) const {
  return reader_.StateOf(kind, path, [this](const std::string& entry) {
    const Change* change = ChangeOf(entry);
    return change != nullptr && change->before.absent();
  });
}

void Trace::Add(InputKind kind, const std::string& path) {
  if (looks_.size() >= kMaxInputs) {
    return Obstruct(absl::StrCat("it looked at over ", kMaxInputs, " paths"));
  }
  const Stamp stamp = Stamp::Of(path);
  looks_.try_emplace({path, kind}, Found{StateOf(kind, path), stamp});
}

void Trace::Look(InputKind kind, const std::string& path) {
  if (looks_.contains({path, kind})) return;
  const Stamp now = Stamp::Of(path);
  if (IsOwn(path, now)) return;
  if (!IsOfOnePath(kind)) return Add(kind, path);
  const auto leads_to = [&](const std::string& own) { return IsWithin(own, path); };
  if (S_ISDIR(now.mode) &&
      (places().LeadsToAnchor(path) || std::ranges::any_of(claimed_, leads_to))) {
    return;
  }
  if (kind == kContent && S_ISFIFO(now.mode)) {
    Obstruct("it opened the pipe " + places().Shown(places().Portable(path)));
  }
  if (const Change* change = ChangeOf(path); change != nullptr && !change->own) {
    looks_.try_emplace({path, kContent}, Found{change->content, change->before});
    return;
  }
  Add(kind, path);
  // A search that goes upwards meets other folders when the tree is elsewhere.
  if (now.absent() && FolderOf(path) == FolderOf(places().root())) {
    Add(v1::Input::KIND_ABOVE, path.substr(path.rfind('/') + 1));
  }
}

Trace::Change* Trace::BeginChange(const std::string& path) {
  if (Ignores(path)) return nullptr;
  if (changes_.size() >= kMaxInputs) {
    Obstruct(absl::StrCat("it changed over ", kMaxInputs, " paths"));
    return nullptr;
  }
  if (!changes_.contains(path)) {
    const Stamp before = Stamp::Of(path);
    if (const std::string folder(FolderOf(path)); before.absent() && !folder.empty()) {
      Look(kPresence, folder);
    }
    if (S_ISFIFO(before.mode)) Look(kContent, path);
    const bool own = IsOwn(path, before);
    changes_[path] = {.before = before, .own = own};
  }
  Change& change = changes_[path];
  change.inherited = false;
  return &change;
}

void Trace::Create(const std::string& path, bool is_private) {
  const bool absent = Stamp::Of(path).absent();
  // That is how mkstemp and mkdtemp work. Their names are random, and one that a process leaves
  // behind would be in the way of its own record.
  if (!absent || !is_private || !places().IsTemporary(path)) Look(kPresence, path);
  if (Change* change = absent ? BeginChange(path) : nullptr) change->own = true;
}

void Trace::ExpectNoFolder(const std::string& path) {
  if (!changes_.contains(path) && !IsOwn(path)) Add(kPresence, path + "/.");
}

void Trace::Overwrite(const std::string& path) {
  const Stamp before = Stamp::Of(path);
  if (!before.absent() && !(S_ISREG(before.mode) && (before.mode & S_IWUSR) != 0)) {
    Look(kPresence, path);
  }
  if (Change* change = BeginChange(path)) change->own = true;
}

void Trace::Alter(const std::string& path) {
  Change* change = BeginChange(path);
  if (change != nullptr && !change->own && change->content.empty()) {
    change->content = reader_.StateOf(kContent, path);
  }
}

void Trace::Remove(const std::string& path) {
  Look(kPresence, path);
  if (S_ISDIR(Stamp::Of(path).mode)) Look(v1::Input::KIND_NAMES, path);
  Change* change = BeginChange(path);
  if (change == nullptr) return;
  change->own = true;
  if (!change->before.absent()) emptied_.emplace(FolderOf(path));
}

void Trace::Rename(const std::string& from, const std::string& to) {
  const Stamp moved = Stamp::Of(from);
  if (S_ISDIR(moved.mode) && !IsOwn(from, moved)) {
    Obstruct("it moved the folder " + places().Shown(places().Portable(from)));
  }
  Look(kContent, from);
  if (moved.absent()) return;
  Remove(from);
  Overwrite(to);
  if (const auto change = changes_.find(to); change != changes_.end()) {
    change->second.with_contents = S_ISDIR(moved.mode);
  }
}

bool Trace::HasChanged(InputKind kind, const std::string& path, const Found& found) const {
  if (IsOfOnePath(kind)
          ? ChangeOf(path) != nullptr || IsOwn(path)
          : emptied_.contains(path) || emptied_.contains(std::string(FolderOf(path)))) {
    return false;
  }
  if (IsOfOnePath(kind) && S_ISREG(found.stamp.mode) && kind != kPresence &&
      WasWritten(found.stamp, Stamp::Of(path))) {
    return true;  // Even if it holds the same again.
  }
  return StateOf(kind, path) != found.state;
}

void Trace::AddWrites(Sealed& sealed) const {
  std::set<std::string> writes;
  for (const auto& [path, change] : changes_) {
    const Stamp now = Stamp::Of(path);
    if (change.inherited || !WasWritten(change.before, now)) continue;
    if (!change.own && reader_.StateOf(kContent, path) == change.content) {
      continue;  // Only its time.
    }
    if (sealed.obstacle.empty() && !now.absent() && places().IsCollected(path)) {
      sealed.obstacle =
          "it writes " + places().Shown(places().Portable(path)) + ", which is wanted";
    }
    const Change* above = ChangeOf(FolderOf(path));
    if (above == nullptr || above->inherited || !above->before.absent()) {
      writes.insert(places().Portable(path));
    }
  }
  sealed.writes.assign(writes.begin(), writes.end());
}

Trace::Sealed Trace::Seal() const {
  Sealed sealed = {.obstacle = obstacle_};
  for (const auto& [key, found] : looks_) {
    const auto& [path, kind] = key;
    if (sealed.obstacle.empty() && HasChanged(kind, path, found)) {
      sealed.obstacle = places().Shown(places().Portable(path)) + " changed while it ran";
    }
    if (kind < kContent && looks_.contains({path, kContent})) continue;
    v1::Input& input = sealed.inputs.emplace_back();
    // All three have one state then, and other records are more likely to share it.
    const bool bare = IsOfOnePath(kind) && !S_ISREG(found.stamp.mode) && ChangeOf(path) == nullptr;
    input.set_kind(bare ? kPresence : kind);
    input.set_path(places().Portable(path));
    input.set_state(found.state);
  }
  AddWrites(sealed);
  return sealed;
}

}  // namespace muster
