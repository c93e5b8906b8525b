#include "coordinator/store/packed_records.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/status.h"
#include "coordinator/run_name.h"

namespace muster {

absl::Status UnpackRecords(const v1::PackedRecords& packed, RecordStore store, Blobs& blobs) {
  for (const v1::Blob& blob : packed.blobs()) {
    if (const absl::Status status = blobs.Put({blob}); !absl::IsInvalidArgument(status)) {
      RETURN_IF_ERROR(status);
    }
  }
  for (const v1::RecordList& list : packed.lists()) RETURN_IF_ERROR(store.Write(list));
  return absl::OkStatus();
}

absl::StatusOr<v1::PackedRecords> PackRecords(RecordStore store, Blobs& blobs, int64_t only_run) {
  ASSIGN_OR_RETURN(std::vector<v1::RecordList> lists, store.ReadAll());
  v1::PackedRecords packed;
  std::set<std::string> digests;
  for (v1::RecordList& list : lists) {
    if (only_run != 0 && list.run() != only_run) continue;
    for (const v1::RecordSetName& set : list.sets()) {
      if (only_run != 0 && set.run() != RunName(only_run)) continue;
      digests.insert(set.blobs().begin(), set.blobs().end());
    }
    *packed.add_lists() = std::move(list);
  }
  for (const std::string& digest : digests) {
    if (auto found = blobs.Get({&digest, 1}); found.ok()) {
      *packed.add_blobs() = std::move(found->at(0));
    }
  }
  return packed;
}

v1::PackedRecords JoinRecords(std::span<const v1::JobRecord* const> jobs) {
  v1::PackedRecords joined;
  std::map<std::tuple<std::string, std::string, std::string>, v1::RecordList*> lists;
  for (const v1::JobRecord* job : jobs) {
    joined.mutable_blobs()->MergeFrom(job->reuse().blobs());
    for (const v1::RecordList& part : job->reuse().lists()) {
      v1::RecordList*& list = lists[{part.leg(), part.scope(), part.model()}];
      if (list == nullptr) *(list = joined.add_lists()) = part;
      for (const v1::RecordSetName& set : part.sets()) {
        const auto is_it = [&](const v1::RecordSetName& known) {
          return std::ranges::equal(known.blobs(), set.blobs());
        };
        if (std::ranges::none_of(list->sets(), is_it)) *list->add_sets() = set;
      }
    }
  }
  for (v1::RecordList& list : *joined.mutable_lists()) {
    auto& sets = *list.mutable_sets();
    std::stable_sort(sets.pointer_begin(), sets.pointer_end(),
                     [](const auto* a, const auto* b) { return a->made() > b->made(); });
  }
  return joined;
}

}  // namespace muster
