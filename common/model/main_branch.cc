#include "common/model/main_branch.h"

#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "common/model/limits.h"

namespace muster {

absl::StatusOr<std::string> ReadMainBranch(const TomlTable& table, const std::string& otherwise) {
  ASSIGN_OR_RETURN(const auto given, table.String("main_branch"));
  if (!given) return otherwise;
  std::string name(absl::StripAsciiWhitespace(*given));
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with("refs/") ||
      name.find_first_of(" *?[~^:") != std::string::npos) {
    return table.Error("main_branch",
                       R"("main_branch" is the short name of one branch, such as "master")");
  }
  return name;
}

}  // namespace muster
