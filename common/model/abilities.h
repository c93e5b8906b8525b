#pragma once

#include <bitset>
#include <string>

#include "muster/v1/hardware.pb.h"
#include "muster/v1/run.pb.h"

namespace muster {

// Which runners, and which fields of a Suite, a worker knows or a leg uses. A leg only goes to
// workers that know all that it uses, so an old worker never ignores a new key.
class Abilities {
 public:
  // Writes this program's own into a worker's inventory.
  static void Advertise(v1::Inventory& inventory);
  static Abilities OfferedBy(const v1::Inventory& inventory);
  static Abilities NeededBy(const v1::Suite& suite);

  bool Covers(const Abilities& needed) const {
    return (needed.runners_ & ~runners_).none() && (needed.fields_ & ~fields_).none();
  }
  // Names one thing that it lacks, such as "the key preload". It must lack something.
  std::string Lack(const Abilities& needed) const;
  // Whether the worker can run a leg's controller, and runners that report to one: see v1::Role.
  bool takes_roles() const { return takes_roles_; }

 private:
  // By their numbers in the protos.
  std::bitset<64> runners_;
  std::bitset<128> fields_;
  bool takes_roles_ = false;
};

}  // namespace muster
