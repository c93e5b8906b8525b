#include "worker/inputs/places.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "common/base/patterns.h"
#include "common/base/text.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

// docs/reuse.md lists these three for users.
constexpr std::string_view kCacheNames[] = {"/__pycache__", "/.pytest_cache", "/.hypothesis",
                                            "/muster-artifacts"};
constexpr const char* kCacheVariables[] = {"TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR",
                                           "CCACHE_DIR", "CUDA_CACHE_PATH", "PYTHONPYCACHEPREFIX"};
constexpr const char* kCachesAtHome[] = {
    "/.triton",       "/.ccache",      "/.cache/ccache",       "/.nv",
    "/.cache/miopen", "/.cache/comgr", "/.cache/torch/kernels"};

bool HasPart(std::string_view path, std::string_view part) {
  for (size_t at = path.find(part); at != std::string_view::npos; at = path.find(part, at + 1)) {
    if (at + part.size() == path.size() || path[at + part.size()] == '/') return true;
  }
  return false;
}

bool IsWithinAny(std::string_view path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const auto& folder) { return IsWithin(path, folder); });
}

// What comes before the first wildcard is a real path, which may hold wildcards' characters itself.
std::string AbsolutePattern(const std::string& pattern, const std::string& base) {
  const size_t wild = pattern.find_first_of("*?[");
  const size_t end = wild == std::string::npos ? pattern.size() : pattern.rfind('/', wild) + 1;
  return absl::StrReplaceAll(RealPath(fs::path(base) / pattern.substr(0, end)),
                             {{"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"\\", "\\\\"}}) +
         "/" + pattern.substr(end);
}

}  // namespace

bool IsWithin(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string RealPath(const std::string& path) {
  std::error_code error;
  std::string real = path.empty() ? "" : fs::weakly_canonical(path, error).string();
  if (real.size() > 1 && real.ends_with('/')) real.pop_back();
  return error ? path : real;
}

Places::Places(Options options)
    : directory_(RealPath(options.directory)), artifacts_(std::move(options.artifacts)) {
  Environment& variables = options.environment;
  const auto named = [&](const char* name) {
    return variables[name].empty() ? "" : RealPath(fs::path(directory_) / variables[name]);
  };
  for (const auto& [mark, path] : {std::pair("$ROOT", options.root),
                                   {"$MUSTER_ENV", variables["MUSTER_ENV"]},
                                   {"$MUSTER_CACHE", variables["MUSTER_CACHE"]},
                                   {"$LEG", options.leg}}) {
    anchors_.push_back({mark, path == "/" ? "" : RealPath(path), path});
  }
  bytecode_folder_ = named("PYTHONPYCACHEPREFIX");
  temporary_ = {named("TMPDIR"), RealPath("/tmp"), "/var/tmp", "/dev/shm", anchors_.back().path};
  for (const char* name : kCacheVariables) caches_.push_back(named(name));
  for (const char* below : kCachesAtHome) caches_.push_back(RealPath(variables["HOME"] + below));
  // A variable that names the tree or a folder above it must not hide the tree.
  std::erase_if(caches_, [this](const std::string& cache) { return IsWithin(root(), cache); });
  for (const std::string& pattern : options.not_inputs) {
    if (pattern.starts_with('$')) continue;
    not_inputs_.push_back(pattern.starts_with("~/")
                              ? AbsolutePattern(pattern.substr(2), variables["HOME"])
                              : AbsolutePattern(pattern, directory_));
  }
  for (const std::string& path : options.own_files) own_files_.push_back(RealPath(path));
}

std::string Places::Portable(const std::string& path) const {
  const Anchor* nearest = nullptr;
  for (const Anchor& anchor : anchors_) {
    if (IsWithin(path, anchor.path) && (!nearest || anchor.path.size() > nearest->path.size())) {
      nearest = &anchor;
    }
  }
  return nearest == nullptr ? path : nearest->mark + path.substr(nearest->path.size());
}

std::string Places::Local(const std::string& portable) const {
  for (const Anchor& anchor : anchors_) {
    if (IsWithin(portable, anchor.mark)) return anchor.path + portable.substr(anchor.mark.size());
  }
  return portable;
}

std::string Places::PortableText(std::string text) const {
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const Anchor& anchor : anchors_) {
    replacements.insert(replacements.end(),
                        {{anchor.path, anchor.mark}, {anchor.spelling, anchor.mark}});
  }
  std::ranges::sort(replacements, std::greater());  // A folder comes before one that holds it.
  for (const auto& [path, mark] : replacements) text = ReplacePath(text, path, mark);
  return text;
}

std::string Places::Shown(const std::string& portable) const {
  if (!IsWithin(portable, anchors_[0].mark)) return ToUtf8(portable);
  return ToUtf8(fs::path(Local(portable)).lexically_relative(directory_).string());
}

bool Places::LeadsToAnchor(std::string_view path) const {
  return IsWithin(temporary_[0], path) || std::ranges::any_of(anchors_, [&](const Anchor& anchor) {
           return IsWithin(anchor.path, path);
         });
}

bool Places::IsTemporary(std::string_view path) const {
  return !InTree(path) && IsWithinAny(path, temporary_);
}

bool Places::IsNoInput(const std::string& path) const {
  if (IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
      (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"))) {
    return true;
  }
  if (path.starts_with("/dev/shm/__KMP_REGISTERED_LIB_")) return true;  // OpenMP's, by process id.
  const std::string_view below = std::string_view(path).substr(InTree(path) ? root().size() : 0);
  return std::ranges::any_of(kCacheNames, [&](auto name) { return HasPart(below, name); }) ||
         IsWithinAny(path, caches_) ||
         (IsTemporary(path) && path.find("/torchinductor_") != std::string::npos) ||
         std::ranges::any_of(not_inputs_, [&](const auto& one) { return MatchesPath(one, path); });
}

bool Places::IsUnlisted(const std::string& path) const {
  return IsNoInput(path) || std::ranges::count(own_files_, path) > 0;
}

bool Places::IsCollected(const std::string& path) const {
  const std::string name = fs::path(path).filename();
  if (!IsTemporary(path) && (name == ".coverage" || name.starts_with(".coverage.") ||
                             name.ends_with(".gcda") || name.ends_with(".profraw"))) {
    return true;
  }
  return IsWithin(path, directory_) && std::ranges::any_of(artifacts_, [&](const auto& pattern) {
           return MatchesPath(pattern, path.substr(directory_.size()));
         });
}

}  // namespace muster
