#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "worker/gpu_checks.h"
#include "worker/redaction.h"
#include "worker/runners/pytest/session_part.h"
#include "worker/runners/runner.h"
#include "worker/startup_queue.h"
#include "worker/workspace/workspace.h"

namespace muster {

// One lease: a thread that drives a runner from the slot's opening to its `closed` report.
class Slot {
 public:
  Slot(uint64_t id, const v1::Lease& lease, const v1::Inventory& inventory,
       std::shared_ptr<Workspace> workspace, GpuChecks& checks, StartupQueue& startups,
       Mailbox::Reporter reporter);
  // Aborts it, and waits for its processes to end.
  ~Slot();

  void Deliver(const v1::Order& order) { mailbox_.Deliver(order); }
  void Abort();
  bool closed() const { return closed_; }

 private:
  // From the slot's opening to its `closed` report.
  void Run(const v1::Lease& lease, const v1::Inventory& inventory);
  // These return false if the runner failed.
  absl::StatusOr<bool> Serve(const v1::Lease& lease, const v1::Inventory& inventory);
  absl::StatusOr<bool> Drive(const v1::Lease& lease, RunnerSetup setup);
  // Takes each report on its way out.
  void Forward(v1::Report report);
  void Sanitize(v1::Report& report) const;
  // Reports the results that met a GPU fault, as lost if the GPU is to blame. Returns whether it is
  // fit.
  bool CheckGpus(const v1::Lease& lease);

  Replacements replacements_;  // Of secrets, and of the workspace's path by the client's.
  bool rerun_is_native_ = true;
  const bool checks_gpus_;
  const uint64_t id_;
  std::shared_ptr<Workspace> workspace_;  // Until it closes.
  std::optional<SessionPart> session_;
  absl::Status artifacts_;
  GpuChecks& checks_;
  StartupQueue& startups_;
  const Mailbox::Reporter reporter_;
  std::vector<v1::Report> faults_;  // They wait for their process to end, and then for a check.
  Mailbox mailbox_;
  std::atomic<bool> closed_ = false;
  std::thread thread_;
};

}  // namespace muster
