#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "muster/v1/records.pb.h"
#include "worker/inputs/trace.h"
#include "worker/reuse/record_key.h"

namespace muster {

inline constexpr uint32_t kRecordVersion = 1;

// Fills a RecordSet, with each input and each key only once.
class RecordBuilder {
 public:
  // The place of a trace that is filled in later.
  uint32_t ReserveTrace();
  void FillTrace(uint32_t place, const Trace::Sealed& trace);
  void AddProcess(v1::RecordSet::Process process, const RecordKey& key);

  // Leaves it empty.
  v1::RecordSet Take(const std::string& root);

 private:
  v1::RecordSet set_;
  absl::flat_hash_map<std::string, uint32_t> inputs_;
  std::map<RecordKey, uint32_t> keys_;
};

}  // namespace muster
