#include "coordinator/store/record_store.h"

#include <algorithm>
#include <ctime>

#include "common/base/status.h"
#include "common/blobs/frame.h"
#include "coordinator/policy/reuse_scope.h"

namespace muster {

absl::Status RecordStore::Append(const char* statement,
                                 std::initializer_list<Database::Value> values,
                                 std::vector<v1::RecordList>& lists) {
  bool intact = true;
  RETURN_IF_ERROR(database_.Query(statement, values, [&](const Database::Row& row) {
    const auto bytes = DecompressFrame({row.Bytes(0).data(), row.Bytes(0).size()});
    v1::RecordList& list = lists.emplace_back();
    return intact = bytes && list.ParseFromString(*bytes) &&
                    std::ranges::count(list.sets(), 0, &v1::RecordSetName::blobs_size) == 0;
  }));
  return intact ? absl::OkStatus() : absl::DataLossError("a stored list of records is damaged");
}

absl::StatusOr<std::vector<v1::RecordList>> RecordStore::Read(const RecordQuery& query) {
  std::vector<v1::RecordList> lists;
  const absl::string_view main = kMainScope;
  if (!query.scope.empty() && query.scope != main) {
    RETURN_IF_ERROR(Append("read_record_lists", {query.project, query.leg, query.scope}, lists));
  }
  RETURN_IF_ERROR(Append("read_record_lists", {query.project, query.leg, main}, lists));
  return lists;
}

absl::StatusOr<std::vector<v1::RecordList>> RecordStore::ReadAll() {
  std::vector<v1::RecordList> lists;
  RETURN_IF_ERROR(Append("all_record_lists", {}, lists));
  return lists;
}

absl::Status RecordStore::Write(const v1::RecordList& list) {
  RETURN_IF_ERROR(database_.Query("drop_record_lists", {int64_t{time(nullptr)}}));
  const std::string body = CompressFrame(list.SerializeAsString(), 1);
  return database_.Query("write_record_list",
                         {list.project(), list.leg(), list.scope(), list.model(), list.run(),
                          list.expires(), Database::Blob{body}});
}

}  // namespace muster
