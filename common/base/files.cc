#include "common/base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace muster {

namespace fs = std::filesystem;

void Descriptor::Close() {
  if (valid()) close(std::exchange(fd_, -1));
}

absl::StatusOr<ScratchDirectory> ScratchDirectory::Create(const std::string& parent) {
  RETURN_IF_ERROR(MakeDirectories(parent));
  std::string path = fs::absolute(parent) / "muster-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, "cannot make a folder in " + parent);
  }
  return ScratchDirectory(path);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  std::string bytes;
  char chunk[1 << 16];
  while (const ssize_t count = read(file.get(), chunk, sizeof chunk)) {
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read " + path);
    bytes.append(chunk, count);
    if (bytes.size() > limit) return Invalid(path, " is larger than ", limit, " bytes");
  }
  return bytes;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.valid() && WriteAll(file.get(), bytes)) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + path);
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

absl::Status MakeDirectories(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), "cannot make the folder " + path);
}

absl::Status MakeStateDirectory(const std::string& path) {
  absl::Status status = path.empty() ? Invalid("HOME is not set") : MakeDirectories(path);
  if (status.ok() && access(path.c_str(), W_OK) != 0) {
    status = absl::ErrnoToStatus(errno, "cannot write in " + path);
  }
  if (status.ok()) return status;
  return Invalid(status.message(), "; name a state directory with --state-dir or MUSTER_STATE_DIR");
}

absl::StatusOr<std::string> FindProgram(const std::string& program, const std::string& directory,
                                        const std::string& search_path) {
  const bool is_path = absl::StrContains(program, '/');
  const std::vector<std::string> folders = absl::StrSplit(is_path ? "" : search_path, ':');
  std::error_code ignored;
  for (const std::string& folder : folders) {
    const fs::path path = fs::path(directory) / folder / program;
    if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return path.string();
  }
  const bool is_here = fs::is_regular_file(fs::path(directory) / program, ignored);
  if (is_path) {
    return Invalid("the command \"", program, "\" ",
                   is_here ? "is not executable" : "was not found");
  }
  return Invalid("the command \"", program, "\" was not found on PATH",
                 is_here ? "; did you mean \"./" + program + "\"?" : "");
}

std::string GetEnv(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string TemporaryFolder() { return GetEnv("TMPDIR").empty() ? "/tmp" : GetEnv("TMPDIR"); }

}  // namespace muster
