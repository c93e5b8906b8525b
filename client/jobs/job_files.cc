#include "client/jobs/job_files.h"

#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/blobs/blob.h"
#include "common/blobs/frame.h"

namespace muster {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr size_t kMaxFileBytes = 1 << 30;
constexpr int kHistoryLevel = 9;
constexpr int kRecordLevel = 3;

absl::Status Decode(const std::string& path, const std::string& bytes, const std::string& kind,
                    google::protobuf::MessageLite& message) {
  static const LazyRE2 kFirstLine = {R"(muster (\w+) (\d{1,6})\n)", RE2::Latin1};
  re2::StringPiece rest = bytes;
  std::string found;
  int version = 0;
  if (!RE2::Consume(&rest, *kFirstLine, &found, &version)) {
    return Invalid(path, bytes.empty() ? " is empty" : " is not a " + kind + " of muster's");
  }
  if (found != kind) return Invalid(path, " is a ", found, ", and not a ", kind);
  if (version > kVersion) {
    return Invalid(path, " is of version ", version, ", and this muster knows only version ",
                   kVersion, "; upgrade muster");
  }
  const std::optional<std::string> body = DecompressFrame({rest.data(), rest.size()});
  if (body && message.ParseFromString(*body)) return absl::OkStatus();
  return absl::DataLossError(path + " is cut off or damaged");
}

absl::Status Write(const std::string& path, const std::string& kind, int level,
                   const google::protobuf::MessageLite& message) {
  if (const fs::path folder = fs::path(path).parent_path(); !folder.empty()) {
    RETURN_IF_ERROR(MakeDirectories(folder));
  }
  const std::string draft = absl::StrCat(path, ".", getpid(), ".part");
  absl::Status status =
      WriteFile(draft, absl::StrCat("muster ", kind, " ", kVersion, "\n",
                                    CompressFrame(message.SerializeAsString(), level)));
  if (status.ok() && rename(draft.c_str(), path.c_str()) != 0) {
    status = absl::ErrnoToStatus(errno, "cannot write " + path);
  }
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

}  // namespace

absl::StatusOr<LoadedHistory> ReadHistoryFile(const std::string& path) {
  LoadedHistory history;
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxFileBytes);
  if (absl::IsNotFound(bytes.status()) || (bytes.ok() && bytes->empty())) return history;
  RETURN_IF_ERROR(bytes.status());
  if (const absl::Status status = Decode(path, *bytes, "history", history.contents); !status.ok()) {
    return Invalid(status.message(), absl::IsDataLoss(status) ? "; remove it to start afresh" : "");
  }
  history.digest = DigestOf(*bytes);
  return history;
}

absl::Status WriteHistoryFile(const std::string& path, const v1::HistoryFile& history) {
  return Write(path, "history", kHistoryLevel, history);
}

absl::StatusOr<LoadedRecord> ReadRecordFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxFileBytes));
  LoadedRecord record = {.path = path, .digest = DigestOf(bytes)};
  RETURN_IF_ERROR(Decode(path, bytes, "record", record.contents));
  return record;
}

absl::Status WriteRecordFile(const std::string& path, const v1::JobRecord& record) {
  return Write(path, "record", kRecordLevel, record);
}

}  // namespace muster
