#include "worker/inputs/tracee.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"

namespace muster {

std::optional<std::string> Tracee::Bytes(uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec ours = {bytes.data(), size};
  const iovec theirs = {reinterpret_cast<void*>(address),
                        size};  // NOLINT(performance-no-int-to-ptr)
  ssize_t count = process_vm_readv(thread_, &ours, 1, &theirs, 1, 0);
  if (count < 0 && errno != EFAULT && errno != ESRCH) {
    // This goes by the thread's FileIdentity, so root needs no right to trace another user.
    const Descriptor memory(
        open(absl::StrCat("/proc/", thread_, "/mem").c_str(), O_RDONLY | O_CLOEXEC));
    refused_ |= !memory.valid() && errno != ENOENT && errno != ESRCH;
    count = pread(memory.get(), bytes.data(), size, static_cast<off_t>(address));
  }
  return count == static_cast<ssize_t>(size) ? std::optional(std::move(bytes)) : std::nullopt;
}

std::optional<std::string> Tracee::Text(uint64_t address) {
  constexpr size_t kPiece = 512;  // It divides a page, so no piece reaches into an unmapped one.
  std::string text;
  while (text.size() < PATH_MAX) {
    const uint64_t from = address + text.size();
    const std::optional<std::string> piece = Bytes(from, kPiece - from % kPiece);
    if (!piece) break;
    const size_t end = piece->find('\0');
    text.append(*piece, 0, end);
    if (end != std::string::npos) return text;
  }
  return std::nullopt;
}

std::optional<std::string> Tracee::Target(int descriptor) {
  std::error_code error;
  std::string target = std::filesystem::read_symlink(
      descriptor == AT_FDCWD ? absl::StrCat("/proc/", thread_, "/cwd")
                             : absl::StrCat("/proc/", thread_, "/fd/", descriptor),
      error);
  refused_ |= error && error.value() != ENOENT && error.value() != ESRCH;
  return error ? std::nullopt : std::optional(std::move(target));
}

}  // namespace muster
