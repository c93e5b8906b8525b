#pragma once

#include "absl/status/statusor.h"
#include "common/base/files.h"

namespace muster {

// A TCP port that was free, and that no other slot on this host is given while this lives. The port
// itself stays unbound, for rank 0 to listen on.
class Port {
 public:
  static absl::StatusOr<Port> Claim();
  int number() const { return number_; }

 private:
  Port(int number, Descriptor claim) : number_(number), claim_(std::move(claim)) {}

  int number_;
  Descriptor claim_;
};

}  // namespace muster
