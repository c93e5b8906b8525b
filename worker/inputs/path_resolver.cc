#include "worker/inputs/path_resolver.h"

#include <filesystem>

#include "absl/strings/str_cat.h"

namespace muster {
namespace {

constexpr int kMostLinks = 40;  // As in the kernel.

}  // namespace

std::optional<std::string> PathResolver::Step(const std::string& from, std::string_view name,
                                              bool follows, Walk& walk) {
  if (name.empty() || name == ".") return from;
  if (name == "..") {
    if (!from.empty()) trace_.Look(v1::Input::KIND_PRESENCE, from);
    return std::string(FolderOf(from));
  }
  walk.lasting &= !IsWithin(from, "/proc");
  if (from == "/proc" && (name == "self" || name == "thread-self")) {
    return absl::StrCat("/proc/", walk.thread);
  }
  std::string path = from + "/" + std::string(name);
  if (!follows) return path;
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(path, error);
  walk.lasting &= !error || error.value() == EINVAL;
  if (error) return path;
  trace_.Look(v1::Input::KIND_PRESENCE, path);
  if (++walk.links > kMostLinks || (IsWithin(from, "/proc") && target.ends_with(" (deleted)"))) {
    return std::nullopt;
  }
  return Follow(target.starts_with('/') ? "" : from, target, /*follows=*/true, walk);
}

std::optional<std::string> PathResolver::Follow(std::string from, std::string_view path,
                                                bool follows, Walk& walk) {
  while (true) {
    const size_t slash = path.find('/');
    const bool last = slash == std::string_view::npos;
    std::optional<std::string> next = Step(from, path.substr(0, slash), follows || !last, walk);
    if (last || !next) return next;
    from = *std::move(next);
    path.remove_prefix(slash + 1);
  }
}

std::optional<std::string> PathResolver::Resolve(const std::string& path, bool follows,
                                                 pid_t thread) {
  const std::string folder(FolderOf(path));
  Walk walk = {thread};
  const auto known = folders_.find(folder);
  std::optional<std::string> real =
      known != folders_.end() ? known->second : Follow("", folder, /*follows=*/true, walk);
  if (!real) return std::nullopt;
  if (walk.lasting) folders_.try_emplace(folder, *real);
  real = Step(*real, std::string_view(path).substr(folder.size() + 1), follows, walk);
  return real == "" ? "/" : real;
}

}  // namespace muster
