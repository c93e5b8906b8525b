#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace muster {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.Close();
    return *this;
  }
  ~Descriptor() { Close(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  void Close();

 private:
  int fd_ = -1;
};

// A new folder that only this user can enter, removed with all that it holds.
class ScratchDirectory {
 public:
  static absl::StatusOr<ScratchDirectory> Create(const std::string& parent);
  ScratchDirectory(ScratchDirectory&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~ScratchDirectory();

  const std::string& path() const { return path_; }

 private:
  explicit ScratchDirectory(std::string path) : path_(std::move(path)) {}
  std::string path_;
};

// Refuses a file of more than `limit` bytes.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit);
absl::Status WriteFile(const std::string& path, std::string_view bytes);
bool WriteAll(int fd, std::string_view bytes);
absl::Status MakeDirectories(const std::string& path);
// The same, with an error that says how to choose another.
absl::Status MakeStateDirectory(const std::string& path);

// The file that would run for `program` in `directory`, with `search_path` as PATH.
absl::StatusOr<std::string> FindProgram(const std::string& program, const std::string& directory,
                                        const std::string& search_path);

// Empty when the variable is not set.
std::string GetEnv(const char* name);
// TMPDIR, or else /tmp.
std::string TemporaryFolder();

}  // namespace muster
