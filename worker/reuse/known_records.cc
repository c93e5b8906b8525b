#include "worker/reuse/known_records.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "worker/reuse/record_builder.h"

namespace muster {
namespace {

// Also turns each trace's differences into places.
bool HoldsTogether(v1::RecordSet& set) {
  for (v1::RecordSet::Trace& trace : *set.mutable_traces()) {
    for (uint64_t place = 0; uint32_t & input : *trace.mutable_inputs()) {
      if ((place += input) >= static_cast<uint64_t>(set.inputs_size())) return false;
      input = place;
    }
  }
  const auto is_trace = [&](uint32_t place) {
    return place < static_cast<size_t>(set.traces_size());
  };
  const auto fits = [&](const v1::RecordSet::Process& process) {
    return process.key() < static_cast<size_t>(set.keys_size()) && !process.traces().empty() &&
           std::ranges::all_of(process.traces(), is_trace);
  };
  return std::ranges::all_of(set.processes(), fits);
}

absl::StatusOr<v1::RecordSet> Read(const v1::RecordSetName& name, Blobs& blobs) {
  const std::vector<std::string> digests(name.blobs().begin(), name.blobs().end());
  ASSIGN_OR_RETURN(const std::string bytes, GetBytes(digests, blobs));
  v1::RecordSet set;
  if (!set.ParseFromString(bytes)) return absl::DataLossError("they are damaged");
  if (set.version() != kRecordVersion) return Invalid("they are of version ", set.version());
  if (!HoldsTogether(set)) return absl::DataLossError("they are damaged");
  return set;
}

}  // namespace

KnownRecords::KnownRecords(const v1::Lease& lease, Blobs& blobs) {
  for (const v1::RecordSetName& name : lease.records()) {
    if (name.too_old()) {
      if (problem_.empty()) why_none_ = "it has no record that is younger than reuse_max_age";
      continue;
    }
    absl::StatusOr<v1::RecordSet> records = Read(name, blobs);
    if (!records.ok()) {
      why_none_ = "its record could not be read";
      problem_ = absl::StrCat("cannot read the records of ", name.run(), ": ",
                              ToUtf8(Message(records.status())));
      continue;
    }
    const Set& set = sets_.emplace_back(Set{name, *std::move(records)});
    for (const v1::RecordSet::Process& process : set.records.processes()) {
      for (const auto& result : process.results()) {
        results_[result.id()].push_back({{&set, &process}, &result.attempt()});
      }
    }
  }
}

const std::vector<KnownRecords::Result>& KnownRecords::ResultsOf(const std::string& test) const {
  static const std::vector<Result> kNone;
  const auto found = results_.find(test);
  return found == results_.end() ? kNone : found->second;
}

}  // namespace muster
