#include "worker/inputs/input_reader.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "common/blobs/blob.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

// A state begins with a letter for the type. That of an existing path goes on with its mode.
constexpr char kAbsent[] = "-";
constexpr size_t kHeadBytes = 3;

std::string HeadOf(const Stamp& stamp) {
  if (stamp.error != 0) return stamp.absent() ? kAbsent : absl::StrCat("!", stamp.error);
  const char type = S_ISREG(stamp.mode)   ? 'f'
                    : S_ISDIR(stamp.mode) ? 'd'
                    : S_ISLNK(stamp.mode) ? 'l'
                                          : 'o';
  return {type, static_cast<char>(stamp.mode >> 8), static_cast<char>(stamp.mode)};
}

// What `pip install -e` leaves.
bool PointsAtSource(const std::string& path) {
  return path.ends_with(".pth") || path.ends_with(".egg-link") ||
         path.find("/__editable__") != std::string::npos;
}

// Of an entry that is a folder, those of its files that make it a package.
std::string InitFilesOf(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with("__init__.")) names.insert(name);
  }
  return absl::StrJoin(names, "/");
}

// What a folder's entry adds to an input of that kind, if anything.
std::optional<std::string> Describe(const fs::directory_entry& entry, InputKind kind,
                                    const std::string& module) {
  static const LazyRE2 kPackage = {R"((?i).*\.(dist-info|egg-info|egg|egg-link))", RE2::Latin1};
  static const LazyRE2 kModuleFile = {R"([^.]+(\.py|\.pyc|(\..+)?\.so))", RE2::Latin1};
  static const LazyRE2 kTestFile = {R"(test_.*\.py|.*_test\.py)", RE2::Latin1};
  const std::string name = entry.path().filename();
  std::error_code error;
  const auto only_if = [&](bool counts) { return counts ? std::optional(name) : std::nullopt; };
  switch (kind) {
    case v1::Input::KIND_MODULE:
      if (name == module) return entry.is_directory(error) ? name + "/" + InitFilesOf(entry) : name;
      return only_if(name.starts_with(module + ".") && RE2::FullMatch(name, *kModuleFile));
    case v1::Input::KIND_MODULES:
      if (RE2::FullMatch(name, *kPackage)) return name;
      if (entry.is_directory(error)) {
        return only_if(fs::exists(entry.path() / "__init__.py", error));
      }
      return only_if(RE2::FullMatch(name, *kModuleFile) && !RE2::FullMatch(name, *kTestFile));
    case v1::Input::KIND_PACKAGES:
      return only_if(RE2::FullMatch(name, *kPackage));
    case v1::Input::KIND_CONFTESTS:
      return only_if(name.starts_with("test") && fs::exists(entry.path() / "conftest.py", error));
    default:
      return name + (entry.is_symlink(error) ? "/l" : entry.is_directory(error) ? "/d" : "");
  }
}

}  // namespace

bool InputReader::IsAbsent(const std::string& state) { return state == kAbsent; }

bool InputReader::IsFolder(const std::string& state) { return state.starts_with('d'); }

std::optional<std::string> InputReader::DigestOfContent(const std::string& path,
                                                        const Stamp& stamp) const {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  std::string digests, piece(std::min<size_t>(stamp.size + 1, kBlobBytes), '\0');
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0) return std::nullopt;
    // Main has an environment of its own, whose scripts name it. And a file that names the tree
    // says something else to a copy of that tree.
    const bool names_folder = count == stamp.size && (places_.InEnvironment(path) ||
                                                      places_.InTree(path) || PointsAtSource(path));
    const std::string_view bytes(piece.data(), count);
    digests += names_folder ? DigestOf(places_.PortableText(std::string(bytes))) : DigestOf(bytes);
  }
  return ShortDigestOf(digests);
}

std::string InputReader::StateOfPath(InputKind kind, const std::string& path) const {
  const Stamp stamp = Stamp::Of(path);
  std::string head = HeadOf(stamp);
  std::error_code error;
  if (S_ISLNK(stamp.mode)) return head + places_.PortableText(fs::read_symlink(path, error));
  // A package's RECORD has the digests of its scripts, and each of its files counts by itself.
  if (!S_ISREG(stamp.mode) || kind == v1::Input::KIND_PRESENCE ||
      (places_.InEnvironment(path) && path.ends_with(".dist-info/RECORD"))) {
    return head;
  }
  // make and its like go by a file's time, which in a new checkout only its content can stand for.
  if (kind == v1::Input::KIND_SIZE && !places_.InTree(path) && !places_.InEnvironment(path)) {
    return absl::StrCat(head, stamp.size);
  }
  const auto compute = [&] { return DigestOfContent(path, stamp); };
  // Its digest depends on where the tree is.
  const bool is_small_pointer =
      PointsAtSource(path) && static_cast<size_t>(stamp.size) < kBlobBytes;
  return head + (is_small_pointer ? compute() : digests_.Get(path, stamp, compute)).value_or("!");
}

std::string InputReader::StateOfNames(InputKind kind, const std::string& path,
                                      const IsHidden& hidden) const {
  const std::string module = fs::path(path).filename();
  std::set<std::string> names;
  const auto add = [&](const fs::directory_entry& entry) {
    std::optional<std::string> name = Describe(entry, kind, module);
    if (name && !places_.IsUnlisted(entry.path()) && !(hidden && hidden(entry.path()))) {
      names.insert(*std::move(name));
    }
  };
  std::error_code error;
  if (kind == v1::Input::KIND_MODULE) {
    const fs::path folder = fs::path(path).parent_path();
    for (const std::string& name : folders_.NamesStartingWith(folder, module)) {
      add(fs::directory_entry(folder / name, error));
    }
  } else {
    for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
      add(*entry);
    }
  }
  if (names.empty()) return kAbsent;
  return "n" + ShortDigestOf(absl::StrJoin(names, std::string(1, '\0')));
}

std::string InputReader::StateAboveTree(const std::string& name) const {
  std::string states;
  for (std::string folder = places_.root(); !folder.empty();) {
    folder.resize(FolderOf(folder).size());
    const std::string path = absl::StrCat(folder, "/", name);
    const std::string state = StateOfPath(v1::Input::KIND_CONTENT, path);
    if (!IsAbsent(state) && !IsFolder(state)) states += state;
  }
  return states.empty() ? kAbsent : "n" + ShortDigestOf(states);
}

std::string InputReader::StateOf(InputKind kind, const std::string& path,
                                 const IsHidden& hidden) const {
  if (kind == v1::Input::KIND_ABOVE) return StateAboveTree(path);
  return IsOfOnePath(kind) ? StateOfPath(kind, path) : StateOfNames(kind, path, hidden);
}

std::string InputReader::DescribeChange(const v1::Input& input, const std::string& now) const {
  const std::string name = places_.Shown(input.path());
  const std::string& then = input.state();
  const char* const fate = IsAbsent(then)  ? " has appeared"
                           : IsAbsent(now) ? " is gone"
                                           : " has changed";
  switch (input.kind()) {
    case v1::Input::KIND_NAMES:
      return "the names in the folder " + name + " have changed";
    case v1::Input::KIND_MODULE:
      return "the module " + name + fate;
    case v1::Input::KIND_MODULES:
      return "the modules in the folder " + name + " have changed";
    case v1::Input::KIND_PACKAGES:
      return "the packages in the folder " + name + " have changed";
    case v1::Input::KIND_CONFTESTS:
      return "a conftest.py has come or gone below the folder " + name;
    case v1::Input::KIND_ABOVE:
      return name + ", above the tree," + fate;
    default:
      if (then.size() < kHeadBytes || then[0] != now[0]) return name + fate;
      if (then[0] == 'l') return "the link " + name + " leads elsewhere";
      return then.substr(kHeadBytes) == now.substr(std::min(kHeadBytes, now.size()))
                 ? "the mode of " + name + fate
                 : name + fate;
  }
}

}  // namespace muster
