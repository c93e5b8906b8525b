#include "cli/slurm/node_settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace muster {

std::string NodeSettings::ToLine() const {
  return absl::StrCat(token, " ", absl::Base64Escape(certificate), " ",
                      absl::Base64Escape(directory), " ", inode, "\n");
}

absl::StatusOr<NodeSettings> NodeSettings::Read(int descriptor) {
  std::string line;
  for (char byte = 0; TEMP_FAILURE_RETRY(read(descriptor, &byte, 1)) == 1 && byte != '\n';) {
    line += byte;
  }
  const std::vector<std::string> fields = absl::StrSplit(line, ' ');
  NodeSettings settings = {.token = fields[0]};
  if (fields.size() == 4 && absl::Base64Unescape(fields[1], &settings.certificate) &&
      absl::Base64Unescape(fields[2], &settings.directory) &&
      absl::SimpleAtoi(fields[3], &settings.inode)) {
    return settings;
  }
  return Invalid("a worker got no token on its standard input; give srun no --input or --pty");
}

uint64_t InodeOf(const std::string& path) {
  struct stat facts = {};
  return stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace muster
