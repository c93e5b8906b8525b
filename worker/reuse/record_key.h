#pragma once

#include <map>
#include <string>

#include "muster/v1/worker_service.pb.h"
#include "worker/inputs/places.h"

namespace muster {

// What a result depends on and no system call shows: digests, by what to call each.
using RecordKey = std::map<std::string, std::string>;

// `environment` is the slot's, before its runner has added to it.
RecordKey KeyOf(const v1::Lease& lease, const Environment& environment, const Places& places);

// Adds what a leg's controller gives to its nodes.
void AddToKey(const v1::NodeInput& input, const v1::Suite& suite, RecordKey& key);

}  // namespace muster
