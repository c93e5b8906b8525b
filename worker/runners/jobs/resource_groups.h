#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/files.h"
#include "worker/process/environment.h"

// CTest's RESOURCE_GROUPS.
namespace muster {

struct ResourceNeed {
  std::string type;
  int slots = 1;
};
using ResourceGroups = std::vector<std::vector<ResourceNeed>>;

// The resources that one slot's tests may be given.
class ResourcePool {
 public:
  // `spec` is the text of CTest's resource specification file, or empty. The slot's own GPUs, if
  // it has any, stand for the type "gpus", since its tests can see no others.
  static absl::StatusOr<ResourcePool> Create(const std::string& spec, int own_gpus);

  // Without a file, CTest runs a test whatever it asks for.
  bool Governs(const ResourceGroups& groups) const;
  // Empty if the groups fit once no other test runs.
  std::string Shortage(const ResourceGroups& groups) const;

  // Waits until the groups fit beside the tests of the other slots that use `lock_file`, and sets
  // CTest's variables. They stay taken until the descriptor is closed.
  absl::StatusOr<Descriptor> Take(const ResourceGroups& groups, const std::string& lock_file,
                                  const std::function<bool()>& give_up,
                                  Environment& environment) const;

 private:
  struct Resource {
    std::string type;
    std::string id;
    int slots = 0;           // 0 if any one need takes all of it.
    bool own = false;        // No other slot has it.
    int64_t first_byte = 0;  // Of the lock file, in which each of its slots is a byte.
  };
  // Takes so many of a resource's slots, or none.
  using Taker = std::function<bool(const Resource&, int count)>;

  std::optional<Environment> Assign(const ResourceGroups& groups, const Taker& take) const;

  std::vector<Resource> resources_;
  bool has_spec_ = false;
};

}  // namespace muster
