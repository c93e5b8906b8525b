#include "coordinator/store/sql.h"

#include <map>

#include "absl/strings/str_split.h"

namespace muster {
namespace {

// Each file by its name, and each statement as "file name".
const std::map<std::string, std::string>& Texts() {
  static const auto* texts = [] {
    const std::map<std::string, std::string> files = {
#include "sql.inc"
    };
    auto* all = new std::map(files);
    for (const auto& [file, text] : files) {
      for (absl::string_view entry : absl::StrSplit(text, "-- name: ")) {
        std::pair<std::string, std::string> named = absl::StrSplit(entry, absl::MaxSplits('\n', 1));
        all->emplace(file + " " + named.first, std::move(named.second));
      }
    }
    return all;
  }();
  return *texts;
}

}  // namespace

const std::string& SqlFile(const std::string& name) { return Texts().at(name); }

const std::string& SqlStatement(const std::string& dialect, const std::string& name) {
  const auto own = Texts().find(dialect + ".sql " + name);
  return own != Texts().end() ? own->second : Texts().at("statements.sql " + name);
}

}  // namespace muster
