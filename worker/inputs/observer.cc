#include "worker/inputs/observer.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

namespace muster {
namespace {

// The kernel headers beside glibc 2.28 lack these.
struct Notification {
  uint64_t id;
  uint32_t thread;
  uint32_t flags;
  seccomp_data data;
};
struct Response {
  uint64_t id;
  int64_t value;
  int32_t error;
  uint32_t flags;
};
constexpr auto kReceive = _IOWR('!', 0, Notification);
constexpr auto kRespond = _IOWR('!', 1, Response);
constexpr auto kSetFlags = _IOW('!', 4, uint64_t);
constexpr uint32_t kContinue = 1;
// From Linux 6.6: the caller hands its core to this thread, and gets it back.
constexpr uint64_t kWakeInTurn = 1;

}  // namespace

Observer::Observer() : doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (usable()) thread_ = std::thread([this] { Run(); });
}

Observer::~Observer() {
  if (!usable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(doorbell_.get(), 1);
  thread_.join();
}

void Observer::Listen(Descriptor listener) {
  ioctl(listener.get(), kSetFlags, kWakeInTurn);
  const std::lock_guard lock(mutex_);
  new_listeners_.push_back(std::move(listener));
  eventfd_write(doorbell_.get(), 1);
}

void Observer::Switch(Tracer* tracer) {
  const std::lock_guard lock(mutex_);
  tracer_ = tracer;
}

void Observer::Answer(int listener) {
  Notification call = {};
  if (ioctl(listener, kReceive, &call) != 0) return;  // A signal has taken it back.
  int error = 0;
  if (const std::lock_guard lock(mutex_); tracer_ != nullptr) {
    error = tracer_->Take(static_cast<pid_t>(call.thread), call.data);
  }
  Response response = {.id = call.id, .error = -error, .flags = error == 0 ? kContinue : 0};
  TEMP_FAILURE_RETRY(ioctl(listener, kRespond, &response));
}

void Observer::Run() {
  std::vector<Descriptor> listeners;
  std::vector<pollfd> fds;
  while (true) {
    fds.clear();
    for (const Descriptor& listener : listeners) fds.push_back({listener.get(), POLLIN});
    fds.push_back({doorbell_.get(), POLLIN});
    if (poll(fds.data(), fds.size(), -1) <= 0) continue;
    for (size_t i = 0; i < listeners.size(); ++i) {
      if ((fds[i].revents & POLLIN) != 0) {
        Answer(fds[i].fd);
      } else if ((fds[i].revents & POLLHUP) != 0) {
        listeners[i].Close();  // Its processes are gone.
      }
    }
    std::erase_if(listeners, [](const Descriptor& listener) { return !listener.valid(); });
    if (eventfd_t rings = 0;
        fds.back().revents != 0 && eventfd_read(doorbell_.get(), &rings) == 0) {
      const std::lock_guard lock(mutex_);
      if (stopping_) return;
      for (Descriptor& listener : std::exchange(new_listeners_, {})) {
        listeners.push_back(std::move(listener));
      }
    }
  }
}

}  // namespace muster
