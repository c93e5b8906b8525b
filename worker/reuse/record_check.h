#pragma once

#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "worker/inputs/input_reader.h"
#include "worker/reuse/known_records.h"
#include "worker/reuse/record_key.h"

namespace muster {

// Compares records with this worker as it is at one moment, and so looks at each input only once.
class RecordCheck {
 public:
  RecordCheck(const InputReader& reader, const RecordKey& key) : reader_(reader), key_(key) {}

  // What differs for that process, such as "src/a.py has changed"; empty if nothing does.
  const std::string& ChangeFor(const KnownRecords::Process& process);
  const std::string& ChangeOf(const KnownRecords::Set& set, uint32_t input);

 private:
  std::string Compare(const v1::RecordSet::Key& then) const;
  std::string Compare(const v1::Input& input, const std::string& old_root);
  std::string CompareInputs(const KnownRecords::Process& process);
  const std::string& StateOf(InputKind kind, const std::string& path);

  const InputReader& reader_;
  const RecordKey& key_;
  std::map<KnownRecords::Process, std::string> processes_;
  std::map<const KnownRecords::Set*, std::vector<std::optional<std::string>>> inputs_;
  std::map<std::pair<InputKind, std::string>, std::string> states_;
};

// Why nothing may rest on that process, whatever its inputs; or else empty.
std::string ObstacleOf(const KnownRecords::Process& process);

}  // namespace muster
