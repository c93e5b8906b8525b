#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace muster {

// A thread that waits in a system call, and what its arguments stand for.
class Tracee {
 public:
  explicit Tracee(pid_t thread) : thread_(thread) {}

  pid_t id() const { return thread_; }
  // Whether any of the calls below was refused, so that an argument is unknown.
  bool refused() const { return refused_; }

  // These give nothing for an argument that the system call itself will refuse.
  std::optional<std::string> Bytes(uint64_t address, size_t size);
  std::optional<std::string> Text(uint64_t address);
  // What a descriptor, or AT_FDCWD, is open on: a path, or such as "socket:[41]".
  std::optional<std::string> Target(int descriptor);

 private:
  const pid_t thread_;
  bool refused_ = false;
};

}  // namespace muster
