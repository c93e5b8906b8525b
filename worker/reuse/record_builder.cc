#include "worker/reuse/record_builder.h"

#include <algorithm>

namespace muster {

uint32_t RecordBuilder::ReserveTrace() {
  set_.add_traces()->set_obstacle("its slot did not end in good order");
  return set_.traces_size() - 1;
}

void RecordBuilder::FillTrace(uint32_t place, const Trace::Sealed& sealed) {
  std::vector<uint32_t> places;
  for (const v1::Input& input : sealed.inputs) {
    const auto [found, added] = inputs_.try_emplace(input.SerializeAsString(), inputs_.size());
    if (added) *set_.add_inputs() = input;
    places.push_back(found->second);
  }
  std::ranges::sort(places);
  v1::RecordSet::Trace& trace = *set_.mutable_traces(static_cast<int>(place));
  for (uint32_t before = 0; const uint32_t one : places) {
    trace.add_inputs(one - std::exchange(before, one));
  }
  trace.mutable_writes()->Add(sealed.writes.begin(), sealed.writes.end());
  trace.set_obstacle(sealed.obstacle);
}

void RecordBuilder::AddProcess(v1::RecordSet::Process process, const RecordKey& key) {
  const auto [found, added] = keys_.try_emplace(key, keys_.size());
  if (added) set_.add_keys()->mutable_facts()->insert(key.begin(), key.end());
  process.set_key(found->second);
  *set_.add_processes() = std::move(process);
}

v1::RecordSet RecordBuilder::Take(const std::string& root) {
  set_.set_version(kRecordVersion);
  set_.set_root(root);
  return std::exchange(*this, {}).set_;
}

}  // namespace muster
