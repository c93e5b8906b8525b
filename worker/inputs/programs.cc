#include "worker/inputs/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "common/base/files.h"
#include "worker/inputs/places.h"
#include "worker/inputs/stamp.h"

namespace muster {

std::optional<std::string> InterpreterOf(const std::string& path) {
  if (!S_ISREG(Stamp::Of(path).mode)) return std::nullopt;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto read = [&](auto& into, uint64_t offset) {
    return pread(file.get(), &into, sizeof into, static_cast<off_t>(offset)) > 0;
  };
  static const LazyRE2 kScript = {R"(^#![ \t]*([^ \t\n]+))", RE2::Latin1};
  char text[PATH_MAX] = {};
  const auto bounded = [&] { return std::string(text, strnlen(text, sizeof text)); };
  if (std::string name; read(text, 0) && RE2::PartialMatch(bounded(), *kScript, &name)) return name;
  Elf64_Ehdr header = {};
  if (!read(header, 0) || !bounded().starts_with(ELFMAG) ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    if (Elf64_Phdr part = {}; read(part, header.e_phoff + i * header.e_phentsize) &&
                              part.p_type == PT_INTERP && read(text, part.p_offset)) {
      return bounded();
    }
  }
  return std::nullopt;
}

std::optional<std::string> SourceOfBytecode(const std::string& path, const std::string& prefix) {
  if (!path.ends_with(".pyc")) return std::nullopt;
  // After the name comes a tag, such as cpython-311.opt-1 or cpython-311-pytest-8.4.1.
  static const LazyRE2 kName = {R"((?s)(.*?)(/__pycache__)?(/[^/]+?)\.[a-z]+-?\d[^/]*\.pyc)",
                                RE2::Latin1};
  std::string folder, cache, name;
  if (!RE2::FullMatch(path, *kName, &folder, &cache, &name)) return std::nullopt;
  if (!cache.empty()) return folder + name + ".py";
  if (IsWithin(folder, prefix)) return folder.substr(prefix.size()) + name + ".py";
  return std::nullopt;
}

}  // namespace muster
