#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/model/abilities.h"
#include "coordinator/schedule/actions.h"
#include "muster/v1/run_service.pb.h"

namespace muster {

// What a leg asks for in each of its slots.
struct SlotRequest {
  LegId leg;
  v1::Resources resources;
  bool main = false;

  bool WantsSeveral() const { return std::max(resources.gpus(), resources.cores()) > 1; }
};

// The workers, and which of their devices and locks are set aside.
class Fleet {
 public:
  // One GPU, or one CPU slot.
  struct Device {
    std::vector<SlotId> slots;  // Several only if one leg shares the GPU among them.
    LegId holder;               // Of a GPU that has slots.
    // It is kept for a leg as it falls free. Main may take one that is kept for another run.
    enum class Reservation { kNone, kForOther, kForMain } reservation = Reservation::kNone;
  };
  struct Worker {
    WorkerId id = 0;
    std::string name;
    v1::Inventory inventory;
    Abilities abilities;
    double expires_at = 0;
    std::vector<Device> devices;  // The GPUs come first, in order.
    std::set<SlotId> slots;
    size_t free_devices = 0;
    size_t ending_slots = 0;  // Kept by the SlotTable.
    int least_scarcity = 0;
    bool connected = true;
    bool draining = false;
    bool leaving = false;
    // A run other than main's could have faked the evidence, so it keeps out only its like.
    struct TakenOut {
      std::string reason;
      double until;
      bool by_main;
    };
    std::optional<TakenOut> taken_out;

    bool IsGpu(size_t device) const { return device < static_cast<size_t>(inventory.gpus_size()); }
    const v1::Hardware& HardwareAt(size_t device) const;
    bool IsQuarantined(size_t device) const;
    // Whether it takes work from main, or from other runs.
    bool Serves(bool main) const;
  };
  // The devices of one slot, all of one model.
  struct DeviceSet {
    const Worker* worker;
    std::vector<size_t> devices;

    const v1::Hardware& hardware() const { return worker->HardwareAt(devices[0]); }
  };
  using Suits = std::function<bool(const Worker&, const v1::Hardware&)>;
  // What it would take to get a device; nothing if it cannot be had.
  struct Cost {
    std::function<std::optional<int>(const Device&)> of;
    // These let a search pass workers by.
    int least = 0;                // No set costs less, on a worker where no slot is ending.
    int least_if_ending = 0;      // The same for the other workers.
    bool only_free = false;       // Only empty devices can be had.
    std::vector<WorkerId> among;  // If there are any, only these workers, in rising order.
  };
  static Cost Any() {
    return {[](const Device&) { return 0; }};
  }
  static bool MayHave(const SlotRequest& request, const Device& device);

  Worker& Add(WorkerId id, const std::string& name, const v1::Inventory& inventory,
              double expires_at);
  // It must have no slot.
  void Remove(WorkerId id) { free_devices_ -= workers_.extract(id).mapped().free_devices; }
  // Null for a worker that is not, or no longer, in the fleet.
  Worker* Find(WorkerId id);
  std::map<WorkerId, Worker>& workers() { return workers_; }
  const std::map<WorkerId, Worker>& workers() const { return workers_; }
  // Gives it another name if a connected worker has its own. Returns whether it did.
  bool MakeNameUnique(Worker& worker);

  // Whether a worker that takes work has enough hardware that suits, free or not.
  bool Has(const SlotRequest& request, const Suits& suits) const;
  // The set of least cost: then on the least scarce platform, and then on the least busy worker.
  // Its host does not hold the request's lock.
  std::optional<DeviceSet> Cheapest(const SlotRequest& request, const Suits& suits,
                                    const Cost& cost) const;

  // Only for the SlotTable.
  void Occupy(const DeviceSet& set, const SlotRequest& request, SlotId slot);
  void Release(WorkerId worker, const std::vector<size_t>& devices, SlotId slot);

  void Reserve(const DeviceSet& set, const SlotRequest& request);
  void DropReservations();

  std::vector<v1::WorkerStatus> Status() const;

  // Messages cost the coordinator more than the results in them, so in a large fleet each worker
  // sends fewer: see ServeResponse.
  double ExtraGatherSeconds() const;
  // Where reports come that late, nothing is gained by visiting every slot and worker more often.
  double RoundSeconds() const { return ExtraGatherSeconds() / 8; }

 private:
  bool IsLocked(const Worker& worker, const std::string& lock) const;

  std::map<WorkerId, Worker> workers_;
  size_t free_devices_ = 0;
  std::map<SlotId, std::pair<std::string, std::string>> locks_;  // The host, and the name.
  std::vector<std::pair<WorkerId, std::vector<size_t>>> reserved_;
};

}  // namespace muster
