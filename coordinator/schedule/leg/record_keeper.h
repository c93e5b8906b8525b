#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/schedule/leg/leg.h"
#include "muster/v1/records.pb.h"

namespace muster {

// Tells a leg's slots which record sets they may read, takes those that they make, and writes the
// list that later runs will get. It handles only the sets' names.
class RecordKeeper {
 public:
  RecordKeeper(const v1::Run& run, Leg& leg, Actions& actions)
      : run_(run), leg_(leg), actions_(actions), awaited_(leg.suite().reuse()) {}

  // While this holds, the leg must get no slot.
  bool awaits_lists() const { return awaited_; }
  RecordQuery Query() const;
  void ReceiveLists(const absl::StatusOr<std::vector<v1::RecordList>>& lists);
  // The lease must have its hardware.
  void AddTo(v1::Lease& lease) const;

  // Takes each report of the leg's slots, before the Dispatcher or the LegController does.
  void Observe(const v1::Report& report, bool of_controller);
  // For when the leg has taken its list: it may have been told of spoiled tests before.
  void ApplySpoiled();
  // For a leg that is about to be judged, and whose session has ended as it must.
  void Finish();

  // For a leg that an earlier coordinator began.
  void Restore(const std::vector<v1::LegNote>& notes);

 private:
  void ReceiveSpoiled(const v1::Report::Spoiled& spoiled);
  void Apply(const v1::LegNote::Reuse::Spoiled& spoiled);
  void Store();
  int64_t MaxAgeSeconds() const;

  const v1::Run& run_;
  Leg& leg_;
  Actions& actions_;
  bool awaited_;
  std::vector<v1::RecordList> lists_;  // For all models; its own scope's first.
  std::set<std::string> used_;         // As in Report.Listing.records_used.
  v1::LegNote::Reuse note_;
  absl::flat_hash_map<absl::string_view, TestNumber> numbers_;  // Made when it is first needed.
};

}  // namespace muster
