#include "coordinator/server/store_reader.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace muster {

StoreReader::StoreReader(OpenStore open_store, Priority priority, Loop& loop)
    : open_store_(std::move(open_store)), loop_(loop), thread_([] { return 3600; }) {
  if (priority == Priority::kBackground) {
    thread_.Post([] { setpriority(PRIO_PROCESS, syscall(SYS_gettid), 10); });
  }
}

absl::StatusOr<Store*> StoreReader::Connect() {
  // PostgreSQL may have restarted, or closed an idle session, since the last read.
  if (store_ != nullptr && !store_->IsConnected()) store_.reset();
  if (store_ == nullptr) {
    ASSIGN_OR_RETURN(store_, open_store_());
  }
  return store_.get();
}

void StoreReader::Post(Read read) {
  thread_.Post([this, read = std::move(read)] { loop_.Post(read(Connect())); });
}

absl::Status StoreReader::Call(const std::function<absl::Status(Store&)>& read) {
  const absl::Cleanup leave = [this] { --calls_; };
  if (++calls_ > kMaxCalls) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMaxCalls, " calls are waiting for the database already; try again later"));
  }
  absl::Status status;
  thread_.Call([&] {
    const absl::StatusOr<Store*> store = Connect();
    status = store.ok() ? read(**store) : store.status();
  });
  return status;
}

}  // namespace muster
