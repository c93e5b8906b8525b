#pragma once

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/files.h"
#include "worker/inputs/tracer.h"

namespace muster {

// A thread that answers the system calls which one slot's filtered processes wait in, and shows
// each to a tracer first. It meets the file system as the thread that made it did.
class Observer {
 public:
  Observer();
  // Calls that wait then, or later, fail.
  ~Observer();

  bool usable() const { return doorbell_.valid(); }
  // Takes the descriptor that InstallFilter gave a process.
  void Listen(Descriptor listener);
  // Calls go to this tracer from now on, or to none. The one before is the caller's again.
  void Switch(Tracer* tracer);
  // For a change to the present tracer.
  std::unique_lock<std::mutex> Pause() { return std::unique_lock(mutex_); }

 private:
  void Run();
  void Answer(int listener);

  const Descriptor doorbell_;
  std::mutex mutex_;  // Guards the next three, and the tracer itself.
  Tracer* tracer_ = nullptr;
  std::vector<Descriptor> new_listeners_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace muster
