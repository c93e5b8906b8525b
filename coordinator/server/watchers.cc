#include "coordinator/server/watchers.h"

#include "common/limits.h"
#include "common/names.h"
#include "common/status.h"
#include "google/protobuf/unknown_field_set.h"

namespace muster {

void Watchers::Add(Stream& stream, const v1::WatchRunRequest& request) {
  const auto run = ParseRunName(request.run());
  if (!run.ok()) return stream.End(run.status());
  watchers_[&stream] = {*run, request.after(), request.owner()};
  if (request.owner()) owned_.insert(*run);
  watched_.insert(*run);
}

void Watchers::Remove(Stream& stream) {
  const auto entry = watchers_.extract(&stream);
  if (!entry) return;
  watched_.extract(entry.mapped().run);
  if (entry.mapped().owner) owned_.extract(entry.mapped().run);
}

bool Watchers::FeedLatest(Stream& stream, Watcher& watcher) {
  std::string bytes;
  for (const EventRow& row : journal_.Latest(watcher.run, watcher.position)) {
    if (bytes.size() >= kPageBytes) break;
    bytes += row.bytes;
    watcher.position = row.last_position;
  }
  if (bytes.empty()) return false;
  // As unknown fields, the events go out byte for byte and are never taken apart.
  v1::WatchRunResponse response;
  v1::WatchRunResponse::GetReflection()->MutableUnknownFields(&response)->ParseFromString(bytes);
  stream.Write(std::move(response));
  return true;
}

absl::Status Watchers::Feed(Stream& stream, Watcher& watcher) {
  if (journal_.Summary(watcher.run) != nullptr) {
    if (watcher.position >= journal_.StoredPosition(watcher.run)) return absl::OkStatus();
    if (FeedLatest(stream, watcher)) return absl::OkStatus();
  }
  // Read before the events: an embedded run in another process may end at any moment.
  ASSIGN_OR_RETURN(const v1::Run run, store_.GetRun(watcher.run));
  ASSIGN_OR_RETURN(auto events, store_.ReadEvents(watcher.run, watcher.position));
  if (events.empty()) {
    if (IsFinal(run.status())) stream.End(absl::OkStatus());
    return absl::OkStatus();
  }
  watcher.position = events.back().position();
  v1::WatchRunResponse response;
  for (v1::RunEvent& event : events) *response.add_events() = std::move(event);
  stream.Write(std::move(response));
  return absl::OkStatus();
}

void Watchers::Feed() {
  for (auto& [stream, watcher] : watchers_) {
    if (!stream->writable()) continue;
    if (const absl::Status status = Feed(*stream, watcher); !status.ok()) stream->End(status);
  }
}

void Watchers::EndAll(const absl::Status& status) {
  for (const auto& [stream, watcher] : watchers_) stream->End(status);
}

}  // namespace muster
