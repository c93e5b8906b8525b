#include "coordinator/schedule/fleet/fleet.h"

#include <algorithm>
#include <climits>

#include "absl/strings/str_cat.h"
#include "common/model/platform_traits.h"

namespace muster {
namespace {

int Scarcity(const v1::Hardware& hardware) { return PlatformNamed(hardware.platform()).scarcity; }

const std::string& HostOf(const Fleet::Worker& worker) {
  return worker.inventory.host().empty() ? worker.name : worker.inventory.host();
}

// Calls visit(set, its cost) with the worker's cheapest set on each model that suits.
template <typename Visit>
void ForEachSet(const Fleet::Worker& worker, const SlotRequest& request, const Fleet::Suits& suits,
                const Fleet::Cost& cost, Visit visit) {
  std::map<std::string_view, std::vector<std::pair<int, size_t>>> by_model;
  for (size_t device = 0; device < worker.devices.size(); ++device) {
    if (worker.IsQuarantined(device)) continue;
    if (const std::optional<int> price = cost.of(worker.devices[device])) {
      by_model[worker.HardwareAt(device).model()].emplace_back(*price, device);
    }
  }
  for (auto& [model, devices] : by_model) {
    const bool gpu = worker.IsGpu(devices[0].second);
    const size_t wanted = std::max(gpu ? request.resources.gpus() : request.resources.cores(), 1U);
    if (gpu) {
      std::erase_if(devices,
                    [&](const auto& one) { return !suits(worker, worker.HardwareAt(one.second)); });
    }
    if (devices.size() < wanted || (!gpu && !suits(worker, worker.inventory.cpu()))) continue;
    std::ranges::sort(devices);
    Fleet::DeviceSet set = {&worker};
    int total = 0;
    for (size_t i = 0; i < wanted; ++i) {
      total += devices[i].first;
      set.devices.push_back(devices[i].second);
    }
    std::ranges::sort(set.devices);
    visit(std::move(set), total);
  }
}

}  // namespace

const v1::Hardware& Fleet::Worker::HardwareAt(size_t device) const {
  return IsGpu(device) ? inventory.gpus(device).hardware() : inventory.cpu();
}

bool Fleet::Worker::IsQuarantined(size_t device) const {
  return IsGpu(device) && !inventory.gpus(device).quarantine().empty();
}

bool Fleet::Worker::Serves(bool main) const {
  return !draining && !leaving && (!taken_out || (main && !taken_out->by_main));
}

Fleet::Worker& Fleet::Add(WorkerId id, const std::string& name, const v1::Inventory& inventory,
                          double expires_at) {
  Worker& worker = workers_[id] = {
      id,         name,
      inventory,  Abilities::OfferedBy(inventory),
      expires_at, std::vector<Device>(inventory.gpus_size() + inventory.cpu_slots())};
  free_devices_ += worker.free_devices = worker.devices.size();
  worker.least_scarcity = inventory.cpu_slots() > 0 ? Scarcity(inventory.cpu()) : INT_MAX;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    worker.least_scarcity = std::min(worker.least_scarcity, Scarcity(gpu.hardware()));
  }
  return worker;
}

bool Fleet::MakeNameUnique(Worker& worker) {
  std::set<std::string_view> taken;
  for (const auto& [id, other] : workers_) {
    if (id != worker.id && other.connected && other.name.starts_with(worker.name)) {
      taken.insert(other.name);
    }
  }
  const std::string wanted = worker.name;
  for (int n = 2; taken.contains(worker.name); ++n) worker.name = absl::StrCat(wanted, "+", n);
  return worker.name != wanted;
}

double Fleet::ExtraGatherSeconds() const {
  constexpr double kMessagesInSecond = 2000, kMostSeconds = 0.5;
  constexpr size_t kSmallFleet = 32;
  return std::min(
      static_cast<double>(std::max(workers_.size(), kSmallFleet) - kSmallFleet) / kMessagesInSecond,
      kMostSeconds);
}

Fleet::Worker* Fleet::Find(WorkerId id) {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : &found->second;
}

bool Fleet::Has(const SlotRequest& request, const Suits& suits) const {
  bool found = false;
  for (auto entry = workers_.begin(); entry != workers_.end() && !found; ++entry) {
    if (!entry->second.Serves(request.main)) continue;
    ForEachSet(entry->second, request, suits, Any(), [&](const DeviceSet&, int) { found = true; });
  }
  return found;
}

bool Fleet::IsLocked(const Worker& worker, const std::string& lock) const {
  return !lock.empty() && std::ranges::any_of(locks_, [&](const auto& entry) {
    return entry.second == std::pair(HostOf(worker), lock);
  });
}

std::optional<Fleet::DeviceSet> Fleet::Cheapest(const SlotRequest& request, const Suits& suits,
                                                const Cost& cost) const {
  std::optional<DeviceSet> best;
  std::tuple<int, int, size_t> best_rank;
  if (cost.only_free && free_devices_ == 0) return best;
  const auto consider = [&](const Worker& worker) {
    if (cost.only_free && worker.free_devices == 0) return;
    const int least = worker.ending_slots > 0 ? cost.least_if_ending : cost.least;
    if (best && std::tuple(least, worker.least_scarcity, worker.slots.size()) >= best_rank) return;
    if (!worker.connected || !worker.Serves(request.main) ||
        IsLocked(worker, request.resources.lock())) {
      return;
    }
    ForEachSet(worker, request, suits, cost, [&](DeviceSet set, int price) {
      const std::tuple rank(price, Scarcity(set.hardware()), set.worker->slots.size());
      if (best && rank >= best_rank) return;
      best = std::move(set);
      best_rank = rank;
    });
  };
  for (const WorkerId id : cost.among) consider(workers_.at(id));
  if (!cost.among.empty()) return best;
  for (const auto& [id, worker] : workers_) consider(worker);
  return best;
}

bool Fleet::MayHave(const SlotRequest& request, const Device& device) {
  return device.reservation == Device::Reservation::kNone ||
         (request.main && device.reservation == Device::Reservation::kForOther);
}

void Fleet::Occupy(const DeviceSet& set, const SlotRequest& request, SlotId slot) {
  Worker& worker = workers_.at(set.worker->id);
  for (const size_t index : set.devices) {
    Device& device = worker.devices[index];
    if (device.slots.empty()) --worker.free_devices, --free_devices_;
    device.slots.push_back(slot);
    device.holder = worker.IsGpu(index) ? request.leg : LegId();
  }
  worker.slots.insert(slot);
  const std::string& lock = request.resources.lock();
  if (!lock.empty()) locks_[slot] = {HostOf(worker), lock};
}

void Fleet::Release(WorkerId id, const std::vector<size_t>& devices, SlotId slot) {
  Worker& worker = workers_.at(id);
  for (const size_t index : devices) {
    std::erase(worker.devices[index].slots, slot);
    if (worker.devices[index].slots.empty()) ++worker.free_devices, ++free_devices_;
  }
  worker.slots.erase(slot);
  locks_.erase(slot);
}

void Fleet::Reserve(const DeviceSet& set, const SlotRequest& request) {
  for (const size_t device : set.devices) {
    workers_.at(set.worker->id).devices[device].reservation =
        request.main ? Device::Reservation::kForMain : Device::Reservation::kForOther;
  }
  reserved_.emplace_back(set.worker->id, set.devices);
}

void Fleet::DropReservations() {
  for (const auto& [id, devices] : std::exchange(reserved_, {})) {
    Worker* worker = Find(id);
    if (worker == nullptr) continue;
    for (const size_t device : devices) {
      worker->devices[device].reservation = Device::Reservation::kNone;
    }
  }
}

std::vector<v1::WorkerStatus> Fleet::Status() const {
  std::vector<v1::WorkerStatus> statuses;
  for (const auto& [id, worker] : workers_) {
    v1::WorkerStatus& status = statuses.emplace_back();
    status.set_name(worker.name);
    status.set_draining(worker.draining || worker.leaving);
    if (worker.taken_out) status.set_taken_out(worker.taken_out->reason);
    *status.mutable_inventory() = worker.inventory;
    status.mutable_inventory()->clear_features();
    const auto busy = [](const Device& device) { return !device.slots.empty(); };
    const auto first_cpu = worker.devices.begin() + worker.inventory.gpus_size();
    status.set_busy_gpus(std::count_if(worker.devices.begin(), first_cpu, busy));
    status.set_busy_cpu_slots(std::count_if(first_cpu, worker.devices.end(), busy));
  }
  std::ranges::stable_sort(statuses, {}, [](const auto& status) { return status.name(); });
  return statuses;
}

}  // namespace muster
