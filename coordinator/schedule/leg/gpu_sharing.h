#pragma once

#include <optional>
#include <span>
#include <vector>

#include "muster/v1/worker_service.pb.h"

namespace muster {

// How many of one leg's slots may share a GPU, and which tests must have one to themselves. That
// is the suite's slots_per_gpu or, in an embedded run that has none, the runner's own -n.
class GpuSharing {
 public:
  // What a worker offers to the leg.
  struct Host {
    static Host Of(const v1::Inventory& inventory, const v1::Hardware& gpu);

    uint32_t cores_per_gpu = 1;
    uint32_t gpus = 1;          // Of the leg's model.
    uint64_t memory_bytes = 0;  // Of each.
  };
  // What is known of a test before it runs.
  struct Test {
    double seconds = 0;
    bool has_history = false;
    uint64_t memory_bytes = 0;  // 0 if it was never measured.
    bool needs_whole_gpu = false;
    std::optional<uint32_t> whole_group;  // Its tests must share a process.
  };

  GpuSharing(const v1::RunSpec& spec, const v1::Suite& suite);

  // As in Lease, for a slot on a GPU.
  bool takes_processes() const { return takes_processes_; }
  // Whether more than one slot on a GPU was asked for, whatever came of that.
  bool requested() const { return automatic_ || per_gpu_ > 1 || per_worker_ > 1; }
  // The most slots on one GPU: of that host, and of any that the leg has had. Both are at least 1,
  // and may change once, with Plan.
  uint32_t LimitOn(const Host& host) const;
  uint32_t limit() const;

  // Call for each slot that opens on a GPU.
  void Bind(const Host& host);
  void Unbind() { host_.reset(); }
  // Takes what the runner asks for. For `auto`, it writes into the listing how many slots the cores
  // allow, since a new leader must plan before it has any worker.
  void ReceiveListing(v1::Report::Listing& listing, const v1::Hardware& hardware);
  // Settles the limit, after ReceiveListing. Returns whether each test must have its GPU alone.
  std::vector<bool> Plan(std::span<const Test> tests);

 private:
  void TakeProcesses(uint32_t processes, bool automatic);
  uint32_t LimitByCores(const Host& host) const;

  const bool takes_processes_;
  const uint32_t cores_per_slot_;
  bool automatic_;
  uint32_t per_gpu_;
  uint32_t per_worker_ = 0;   // With `automatic_`, it is only a bound.
  std::optional<Host> host_;  // The one with the most cores for each GPU.
  // These are for `automatic_`.
  uint64_t memory_bytes_ = 0;
  std::optional<uint32_t> planned_;
};

}  // namespace muster
