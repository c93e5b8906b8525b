#pragma once

#include <string>

#include "muster/v1/run.pb.h"

namespace muster {

struct Fingerprint {
  // Equal for two failures that differ only in addresses, temporary paths, timings and the like.
  // Empty for one that says nothing of itself.
  std::string signature;
  // Coarser: it also ignores numbers, and all but the gist. Only for showing failures together.
  std::string cause;
  // What the signature is a digest of. Empty if there is none, or if that is long or was cut.
  std::string text;
};

// `root` is the folder of the tree, which differs between CI jobs.
Fingerprint FingerprintOf(const v1::Attempt& failure, v1::RunnerKind runner,
                          const std::string& root);

// Without a leading "rank 2: ". Where several ranks fail alike, chance picks the one that is named.
std::string WithoutRanks(std::string message);

}  // namespace muster
