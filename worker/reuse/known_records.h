#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/blobs/blob.h"
#include "muster/v1/records.pb.h"

namespace muster {

// The record sets that a leg may read, by the tests that they speak of. It never changes.
class KnownRecords {
 public:
  struct Set {
    v1::RecordSetName name;
    v1::RecordSet records;  // With each trace's inputs as plain places.
  };
  struct Process {
    const Set* set;
    const v1::RecordSet::Process* record;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the code that this stands for.
    auto operator<=>(const Process&) const = default;
    const v1::RecordSet::Trace& trace(uint32_t place) const {
      return set->records.traces(static_cast<int>(place));
    }
    // That of the process itself.
    const v1::RecordSet::Trace& own_trace() const { return trace(record->traces(0)); }
  };
  struct Result {
    Process process;
    const v1::Attempt* attempt;
  };

  // A set that cannot be had, or does not hold together, is left out.
  KnownRecords(const v1::Lease& lease, Blobs& blobs);
  KnownRecords(const KnownRecords&) = delete;

  // These are in the order of the lease's sets.
  const std::deque<Set>& sets() const { return sets_; }
  const std::vector<Result>& ResultsOf(const std::string& test) const;
  // What to say of a test that has none.
  const std::string& why_none() const { return why_none_; }
  // If not empty, why a set was left out.
  const std::string& problem() const { return problem_; }

 private:
  std::deque<Set> sets_;
  absl::flat_hash_map<absl::string_view, std::vector<Result>> results_;
  std::string why_none_ = "it has no record from this command";
  std::string problem_;
};

}  // namespace muster
