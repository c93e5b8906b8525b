#include "coordinator/server/sessions.h"

#include <algorithm>

#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/catalog.h"

namespace muster {
void Sessions::Resume(WorkerId worker, const std::string& name, uint64_t received) {
  sessions_[worker] = {PrintableLine(name), Outbox<v1::Order>(term_), received, received};
}

void Sessions::EndAll(const absl::Status& status) {
  for (const auto& [stream, worker] : worker_of_) stream->End(status);
}

absl::Status Sessions::Greet(Stream& stream, const v1::Hello& hello, double now) {
  if (hello.protocol_version() != kProtocolVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the worker speaks protocol version ", hello.protocol_version(),
                     ", and the coordinator version ", kProtocolVersion));
  }
  if (hello.name().empty() || hello.name().size() > kMaxNameBytes) {
    return Invalid("a worker's name must be 1 to ", kMaxNameBytes, " bytes long");
  }
  const v1::Inventory& inventory = hello.inventory();
  if (uint64_t{inventory.cpu_slots()} + inventory.gpus_size() > kMaxSlots) {
    return Invalid("a worker may have at most ", kMaxSlots, " slots");
  }
  if (IsSimulated(inventory) && !allow_simulated_) {
    return absl::FailedPreconditionError(
        "the coordinator takes no simulated workers; start it with --allow-simulated");
  }

  WorkerId worker = hello.epoch();
  if (!sessions_.contains(worker) || sessions_[worker].received < hello.stored()) {
    // It has given its old epoch up, though this database still knows that.
    if (sessions_.contains(worker)) scheduler_.Disconnected(worker, now);
    const Fleet::Worker& added = scheduler_.AddWorker(hello.name(), inventory, now);
    Resume(worker = added.id, added.name, 0);
    if (added.name != hello.name()) {
      LogWarning("another worker is named " + hello.name() + ", so this one is " + added.name,
                 {.worker = added.name});
    }
    LogInfo(absl::StrCat("worker ", added.name, " joined with ",
                         Plural(inventory.cpu_slots(), "CPU slot"), " and ",
                         Plural(inventory.gpus_size(), "GPU")),
            {.worker = added.name});
  }
  Session& session = sessions_[worker];
  Detach(session, "a newer stream took over");
  session.stream = &stream;
  session.welcomed = false;
  session.orders.Rewind();
  worker_of_[&stream] = worker;
  with_news_.insert(worker);
  return absl::OkStatus();
}

void Sessions::Detach(Session& session, const std::string& why) {
  if (session.stream == nullptr) return;
  session.stream->End(absl::AbortedError(why));
  worker_of_.erase(std::exchange(session.stream, nullptr));
}

void Sessions::Receive(Stream& stream, v1::ServeRequest request, double now) {
  if (!worker_of_.contains(&stream)) {
    const absl::Status status = request.has_hello() ? Greet(stream, request.hello(), now)
                                                    : Invalid("the first message must be a hello");
    if (!status.ok()) return stream.End(status);
  }
  const WorkerId worker = worker_of_[&stream];
  Session& session = sessions_[worker];
  scheduler_.Heard(worker, now);
  session.orders.Acknowledge(request.acknowledged());
  const uint64_t before = session.received;
  for (v1::Report& report : *request.mutable_reports()) {
    if (report.number() <= session.received) continue;
    session.received = report.number();
    scheduler_.Receive(worker, std::move(report), now);
  }
  if (session.received == before) return;
  receipts_[worker] = session.received;
  all_stored_ = false;
}

void Sessions::Remove(Stream& stream, double now) {
  if (const auto entry = worker_of_.extract(&stream)) {
    sessions_[entry.mapped()].stream = nullptr;
    scheduler_.Disconnected(entry.mapped(), now);
  }
}

void Sessions::Send(WorkerId worker, v1::Order order) {
  if (const auto session = sessions_.find(worker); session != sessions_.end()) {
    session->second.orders.Push(std::move(order));
    with_news_.insert(worker);
  }
}

void Sessions::Expire(WorkerId worker) {
  Session& session = sessions_.at(worker);
  LogInfo("worker " + session.name + (session.stream != nullptr ? " fell silent" : " left"),
          {.worker = session.name});
  Detach(session, "the worker's leases expired");
  sessions_.erase(worker);
  with_news_.erase(worker);
}

void Sessions::MarkStored() {
  if (std::exchange(all_stored_, true)) return;
  for (auto& [worker, session] : sessions_) session.stored = session.received;
}

void Sessions::Flush(WorkerId worker, Session& session, double now) {
  if (session.stream == nullptr || !session.stream->writable()) return;
  const double gather = scheduler_.fleet().ExtraGatherSeconds();
  // An acknowledgement alone can wait.
  const bool owed =
      session.acknowledged != session.stored && now >= session.written_at + 4 * gather;
  if (session.welcomed && !session.orders.HasUnsent() && !owed) return;
  session.written_at = now;
  v1::ServeResponse response;
  if (!std::exchange(session.welcomed, true)) {
    response.mutable_welcome()->set_epoch(worker);
    *response.mutable_welcome()->mutable_heartbeat() = ToDuration(heartbeat_seconds_);
  }
  session.orders.CopyUnsent(*response.mutable_orders());
  response.set_acknowledged(session.acknowledged = session.stored);
  response.set_extra_gather_seconds(gather);
  session.stream->Write(std::move(response));
}

void Sessions::Flush(double now) {
  std::erase_if(with_news_, [&](WorkerId worker) {
    Session& session = sessions_.at(worker);
    Flush(worker, session, now);
    return session.stream == nullptr || (session.welcomed && !session.orders.HasUnsent());
  });
  if (now < swept_at_ + scheduler_.fleet().RoundSeconds()) return;
  swept_at_ = now;
  for (auto& [worker, session] : sessions_) Flush(worker, session, now);
}

}  // namespace muster
