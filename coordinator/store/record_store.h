#pragma once

#include <vector>

#include "coordinator/history.h"
#include "coordinator/store/database.h"
#include "muster/v1/records.pb.h"

namespace muster {

// The lists of record sets. The sets themselves are blobs.
class RecordStore {
 public:
  explicit RecordStore(Database& database) : database_(database) {}

  // Those of the query's scope, and then main's. DataLoss if one is damaged.
  absl::StatusOr<std::vector<v1::RecordList>> Read(const RecordQuery& query);
  absl::StatusOr<std::vector<v1::RecordList>> ReadAll();
  // Unless a later run has written that list. It also drops those that have expired.
  absl::Status Write(const v1::RecordList& list);

 private:
  absl::Status Append(const char* statement, std::initializer_list<Database::Value> values,
                      std::vector<v1::RecordList>& lists);

  Database& database_;
};

}  // namespace muster
