#include "coordinator/schedule/leg/gpu_sharing.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "common/model/limits.h"

namespace muster {
namespace {

// PyTorch's own CI goes no further, on its largest GPU.
constexpr uint32_t kMostAutoSlots = 32;
// What is set aside for a test of which nothing is known.
constexpr uint64_t kUnmeasuredBytes = uint64_t{8} << 30;

// The rest is left for what the measurements miss.
uint64_t Usable(uint64_t memory_bytes) { return memory_bytes / 10 * 9; }

uint32_t LimitIfUnmeasured(uint64_t memory_bytes) {
  return std::max<uint64_t>(Usable(memory_bytes) / kUnmeasuredBytes, 1);
}

uint32_t PerGpu(uint32_t processes, const GpuSharing::Host& host) {
  return std::min((processes + host.gpus - 1) / host.gpus, kMaxSlotsPerGpu);
}

// The value of the last -n among pytest's arguments.
std::string_view ProcessesIn(const v1::Suite& suite) {
  std::string_view value;
  bool in_pytest = false, follows = false;
  for (const std::string_view word : suite.command()) {
    if (std::exchange(follows, in_pytest && (word == "-n" || word == "--numprocesses"))) {
      value = word;
    } else if (in_pytest && word.starts_with("--numprocesses=")) {
      value = word.substr(word.find('=') + 1);
    } else if (in_pytest && word.starts_with("-n")) {
      value = word.substr(2);
    }
    in_pytest |= word.ends_with("pytest");
  }
  return value;
}

// Gives each test of a group that shares a process what the most demanding one needs.
void EvenOutGroups(std::vector<GpuSharing::Test>& tests) {
  absl::flat_hash_map<uint32_t, GpuSharing::Test> groups;
  for (const GpuSharing::Test& test : tests) {
    if (!test.whole_group) continue;
    GpuSharing::Test& group = groups[*test.whole_group];
    group.memory_bytes = std::max(group.memory_bytes, test.memory_bytes);
    group.needs_whole_gpu |= test.needs_whole_gpu;
  }
  for (GpuSharing::Test& test : tests) {
    if (!test.whole_group) continue;
    test.memory_bytes = groups[*test.whole_group].memory_bytes;
    test.needs_whole_gpu = groups[*test.whole_group].needs_whole_gpu;
  }
}

// Whether the measurements speak for most of the tests. One that has run and was not measured, in
// a leg where others were, did not use the GPU.
bool AreMeasured(const std::vector<GpuSharing::Test>& tests) {
  const auto measured = [](const GpuSharing::Test& test) { return test.memory_bytes > 0; };
  return std::ranges::any_of(tests, measured) &&
         2 * std::ranges::count_if(tests, &GpuSharing::Test::has_history) > std::ssize(tests);
}

// Whether the test must run alone, if each of so many slots has an equal part of the memory.
bool Outgrows(const GpuSharing::Test& test, uint64_t memory_bytes, uint32_t slots) {
  return test.needs_whole_gpu || (slots > 1 && test.memory_bytes > Usable(memory_bytes) / slots);
}

// More slots finish the small tests sooner, and leave more tests to run alone.
uint32_t FastestLimit(const std::vector<GpuSharing::Test>& tests, uint64_t memory_bytes,
                      uint32_t most) {
  uint32_t best = 1;
  double least_seconds = INFINITY;
  for (uint32_t slots = 1; slots <= most; ++slots) {
    double seconds = 0;
    for (const GpuSharing::Test& test : tests) {
      seconds += Outgrows(test, memory_bytes, slots) ? test.seconds : test.seconds / slots;
    }
    if (seconds >= least_seconds) continue;
    least_seconds = seconds;
    best = slots;
  }
  return best;
}

}  // namespace

GpuSharing::Host GpuSharing::Host::Of(const v1::Inventory& inventory, const v1::Hardware& gpu) {
  const auto alike = [&](const v1::Gpu& other) { return other.hardware().model() == gpu.model(); };
  return {.cores_per_gpu = inventory.cores() / std::max(inventory.gpus_size(), 1),
          .gpus = std::max<uint32_t>(std::ranges::count_if(inventory.gpus(), alike), 1),
          .memory_bytes = gpu.memory_bytes()};
}

GpuSharing::GpuSharing(const v1::RunSpec& spec, const v1::Suite& suite)
    : takes_processes_(spec.embedded_lock() != 0 && suite.resources().slots_per_gpu() == 0 &&
                       !suite.resources().auto_slots_per_gpu() && suite.resources().gpus() <= 1 &&
                       suite.ranks() == 0),
      cores_per_slot_(std::max(suite.resources().cores(), 1U)),
      automatic_(suite.resources().auto_slots_per_gpu()),
      per_gpu_(std::max(suite.resources().slots_per_gpu(), 1U)) {
  if (!takes_processes_ || suite.runner() != v1::RUNNER_KIND_PYTEST) return;
  // The runner has the last word, with its list. This only lets all the slots start together.
  const std::string_view value = ProcessesIn(suite);
  uint32_t processes = 0;
  TakeProcesses(absl::SimpleAtoi(std::string(value), &processes) ? processes : 0,
                value == "auto" || value == "logical");
}

void GpuSharing::TakeProcesses(uint32_t processes, bool automatic) {
  per_worker_ = std::min(processes, kMaxSlots);
  automatic_ = automatic;
}

uint32_t GpuSharing::LimitByCores(const Host& host) const {
  const uint32_t most = per_worker_ > 0 ? PerGpu(per_worker_, host) : kMostAutoSlots;
  return std::clamp(host.cores_per_gpu / cores_per_slot_, 1U, std::min(most, kMostAutoSlots));
}

uint32_t GpuSharing::LimitOn(const Host& host) const {
  if (!automatic_) return per_worker_ > 0 ? PerGpu(per_worker_, host) : per_gpu_;
  return std::min(LimitByCores(host), planned_.value_or(LimitIfUnmeasured(host.memory_bytes)));
}

uint32_t GpuSharing::limit() const { return host_ ? LimitOn(*host_) : planned_.value_or(per_gpu_); }

void GpuSharing::Bind(const Host& host) {
  if (!host_ || host.cores_per_gpu > host_->cores_per_gpu) host_ = host;
}

void GpuSharing::ReceiveListing(v1::Report::Listing& listing, const v1::Hardware& hardware) {
  if (hardware.platform() == "cpu") {
    per_gpu_ = 1;
    return TakeProcesses(0, /*automatic=*/false);
  }
  if (takes_processes_) TakeProcesses(listing.processes(), listing.auto_processes());
  if (!automatic_) return;
  if (host_) listing.set_processes(LimitByCores(*host_));
  planned_ = std::max(listing.processes(), 1U);
  memory_bytes_ = hardware.memory_bytes();
}

std::vector<bool> GpuSharing::Plan(std::span<const Test> listed) {
  std::vector<Test> tests(listed.begin(), listed.end());
  EvenOutGroups(tests);
  if (planned_) {
    const uint32_t safe = AreMeasured(tests) ? *planned_ : LimitIfUnmeasured(memory_bytes_);
    planned_ = FastestLimit(tests, memory_bytes_, std::min(*planned_, safe));
  }
  std::vector<bool> alone;
  alone.reserve(tests.size());
  for (const Test& test : tests) {
    alone.push_back(planned_ ? Outgrows(test, memory_bytes_, *planned_) : test.needs_whole_gpu);
  }
  return alone;
}

}  // namespace muster
