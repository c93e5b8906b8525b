#include "worker/runners/jobs/resource_groups.h"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "worker/workspace/file_lock.h"

namespace muster {
namespace {

constexpr char kGpus[] = "gpus";
constexpr int kMostSlots = 1 << 16;

bool LockByte(const Descriptor& file, int64_t byte, int16_t type) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

}  // namespace

absl::StatusOr<ResourcePool> ResourcePool::Create(const std::string& spec, int own_gpus) {
  ResourcePool pool;
  pool.has_spec_ = !spec.empty();
  int gpu_slots = 0;
  int64_t bytes = 0;
  try {
    const nlohmann::json types =
        spec.empty() ? nlohmann::json::object() : nlohmann::json::parse(spec).at("local").at(0);
    for (const auto& [type, entries] : types.items()) {
      for (const nlohmann::json& entry : entries) {
        const int slots = std::min(entry.value("slots", 1), kMostSlots);
        if (type == kGpus && own_gpus > 0) {
          gpu_slots = std::max(gpu_slots, slots);
        } else if (slots > 0) {
          pool.resources_.push_back({type, entry.at("id"), slots, false, bytes});
          bytes += slots;
        }
      }
    }
  } catch (const nlohmann::json::exception& error) {
    return Invalid("cannot read CTest's resource specification: ", error.what());
  }
  for (int gpu = 0; gpu < own_gpus; ++gpu) {
    pool.resources_.push_back({kGpus, absl::StrCat(gpu), gpu_slots, true});
  }
  return pool;
}

bool ResourcePool::Governs(const ResourceGroups& groups) const {
  const auto is_known = [&](const ResourceNeed& need) {
    return std::ranges::count(resources_, need.type, &Resource::type) > 0;
  };
  return !groups.empty() && (has_spec_ || std::ranges::all_of(groups, [&](const auto& group) {
                               return std::ranges::all_of(group, is_known);
                             }));
}

// The largest need first, each from the resource that this test has used least.
std::optional<Environment> ResourcePool::Assign(const ResourceGroups& groups,
                                                const Taker& take) const {
  std::multimap<int, const ResourceNeed*, std::greater<>> needs;
  for (const auto& group : groups) {
    for (const ResourceNeed& need : group) needs.emplace(need.slots, &need);
  }
  std::map<const Resource*, int> used;
  std::map<const ResourceNeed*, const Resource*> chosen;
  for (const auto& [slots, need] : needs) {
    std::multimap<int, const Resource*> candidates;
    for (const Resource& resource : resources_) {
      const int taken = used[&resource];
      const bool fits = resource.slots == 0 ? taken == 0 : taken + slots <= resource.slots;
      if (resource.type == need->type && fits) candidates.emplace(taken, &resource);
    }
    for (const auto& [taken, resource] : candidates) {
      if (!resource->own && !take(*resource, slots)) continue;
      used[chosen[need] = resource] += slots;
      break;
    }
    if (!chosen.contains(need)) return std::nullopt;
  }
  Environment variables = {{"CTEST_RESOURCE_GROUP_COUNT", absl::StrCat(groups.size())}};
  for (size_t number = 0; number < groups.size(); ++number) {
    const std::string name = absl::StrCat("CTEST_RESOURCE_GROUP_", number);
    std::set<std::string> types;
    for (const ResourceNeed& need : groups[number]) {
      std::string& list = variables[name + "_" + absl::AsciiStrToUpper(need.type)];
      absl::StrAppend(&list, types.insert(need.type).second ? "" : ";", "id:", chosen[&need]->id,
                      ",slots:", need.slots);
    }
    variables[name] = absl::StrJoin(types, ",");
  }
  return variables;
}

std::string ResourcePool::Shortage(const ResourceGroups& groups) const {
  if (Assign(groups, [](const Resource&, int) { return true; })) return "";
  const auto own = std::ranges::count(resources_, true, &Resource::own);
  return absl::StrCat("its RESOURCE_GROUPS ask for more than there is",
                      own > 0 ? absl::StrCat("; its slot has gpus = ", own) : "");
}

absl::StatusOr<Descriptor> ResourcePool::Take(const ResourceGroups& groups,
                                              const std::string& lock_file,
                                              const std::function<bool()>& give_up,
                                              Environment& environment) const {
  // One slot tries at a time, so that a test that needs much is not kept waiting for ever.
  ASSIGN_OR_RETURN(const Descriptor turn,
                   LockFile(lock_file + "-turn", Sharing::kExclusive, give_up));
  for (; !give_up(); absl::SleepFor(absl::Milliseconds(10))) {
    Descriptor file(open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file.valid()) return absl::InternalError("cannot open " + lock_file);
    std::set<int64_t> held;
    const auto take = [&](const Resource& resource, int count) {
      std::vector<int64_t> taken;
      for (int i = 0; i < resource.slots && std::ssize(taken) < count; ++i) {
        const int64_t byte = resource.first_byte + i;
        if (!held.contains(byte) && LockByte(file, byte, F_WRLCK)) taken.push_back(byte);
      }
      const bool enough = std::ssize(taken) == count;
      for (const int64_t byte : taken) {
        enough ? held.insert(byte).second : LockByte(file, byte, F_UNLCK);
      }
      return enough;
    };
    if (const std::optional<Environment> variables = Assign(groups, take)) {
      for (const auto& [name, value] : *variables) environment[name] = value;
      return file;
    }
  }
  return absl::CancelledError("the slot was closed");
}

}  // namespace muster
