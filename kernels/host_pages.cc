#include "kernels/host_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <mutex>

#include "kernels/concat.h"

namespace muster::kernels {
namespace {

constexpr size_t kUntouched = SIZE_MAX;

// The handler reads these without a lock. One is free while `bytes` is zero.
struct Mapping {
  std::atomic<uintptr_t> start;
  std::atomic<size_t> bytes;
  std::atomic<size_t> first_stray;
};
std::array<Mapping, 256> mappings;

std::mutex mutex;  // Guards the taking and freeing of mappings, and these two.
int mappings_in_use = 0;
struct sigaction earlier_action;

void OnFault(int signal, siginfo_t* info, void* /*context*/) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  const bool sent = info->si_code <= 0;
  for (Mapping& mapping : mappings) {
    const size_t bytes = mapping.bytes;
    const size_t offset = address - mapping.start;
    if (sent || offset >= bytes) continue;
    size_t untouched = kUntouched;
    mapping.first_stray.compare_exchange_strong(untouched, offset);
    void* page = reinterpret_cast<void*>(address - address % HostPageBytes());
    if (mprotect(page, HostPageBytes(), PROT_READ | PROT_WRITE) == 0) return;
  }
  // The instruction faults again on return, and reaches the earlier handler.
  sigaction(signal, &earlier_action, nullptr);
  if (sent) raise(signal);
}

// Null if there are too many.
Mapping* Watch(void* start, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto free = std::ranges::find_if(mappings, [](auto& each) { return each.bytes == 0; });
  if (free == mappings.end()) return nullptr;
  free->first_stray = kUntouched;
  free->start = reinterpret_cast<uintptr_t>(start);
  free->bytes = bytes;
  if (mappings_in_use++ == 0) {
    struct sigaction action = {};
    action.sa_sigaction = OnFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &earlier_action);
  }
  return &*free;
}

void Forget(Mapping& mapping) {
  const std::lock_guard lock(mutex);
  mapping.bytes = 0;
  if (--mappings_in_use == 0) sigaction(SIGSEGV, &earlier_action, nullptr);
}

Status Refusal(size_t bytes, const char* why) {
  return {Status::Code::kUnimplemented, Concat("cannot map ", bytes, " bytes of addresses: ", why)};
}

}  // namespace

size_t HostPageBytes() {
  static const size_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

Status MapHostPages(size_t bytes, std::span<const Device::Range> backed,
                    std::shared_ptr<std::byte>& memory) {
  const size_t page = HostPageBytes();  // Before the handler can be the first to ask.
  for (const Device::Range& range : backed) {
    if (range.offset % page == 0 && range.offset <= bytes && range.bytes <= bytes - range.offset) {
      continue;
    }
    return {Status::Code::kInvalidArgument, "backed: a range is not whole pages of the memory"};
  }
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return Refusal(bytes, std::strerror(errno));
  Mapping* mapping = Watch(start, bytes);
  memory.reset(static_cast<std::byte*>(start), [=](std::byte* own) {
    if (mapping != nullptr) Forget(*mapping);
    munmap(own, bytes);
  });
  if (mapping == nullptr) return Refusal(bytes, "too many are mapped at once");
  for (const Device::Range& range : backed) {
    if (mprotect(memory.get() + range.offset, range.bytes, PROT_READ | PROT_WRITE) != 0) {
      return Refusal(bytes, std::strerror(errno));
    }
  }
  return {};
}

std::optional<size_t> FirstStrayAccess(const std::byte* memory) {
  for (const Mapping& mapping : mappings) {
    if (mapping.bytes == 0 || mapping.start != reinterpret_cast<uintptr_t>(memory)) continue;
    if (const size_t offset = mapping.first_stray; offset != kUntouched) return offset;
  }
  return std::nullopt;
}

}  // namespace muster::kernels
