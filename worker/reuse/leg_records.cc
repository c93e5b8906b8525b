#include "worker/reuse/leg_records.h"

#include "common/base/status.h"

namespace muster {

const KnownRecords& LegRecords::Known(const v1::Lease& lease, const Mailbox& mailbox) {
  std::call_once(fetched_, [&] {
    known_.emplace(lease, *open_blobs_([&] { return mailbox.aborted(); }));
    if (!known_->problem().empty()) mailbox.ReportWarning(known_->problem() + "; their tests run");
  });
  return *known_;
}

void LegRecords::Enter() {
  const std::lock_guard lock(mutex_);
  ++present_;
}

void LegRecords::Add(const std::function<void(RecordBuilder&)>& add) {
  const std::lock_guard lock(mutex_);
  add(builder_);
}

void LegRecords::NoteListed() {
  const std::lock_guard lock(mutex_);
  listed_ = true;
}

void LegRecords::Leave(const Mailbox& mailbox) {
  std::unique_lock lock(mutex_);
  if (--present_ > 0) return;
  v1::RecordSet set = builder_.Take(reader_.places().root());
  if (!listed_) {
    for (v1::RecordSet::Process& process : *set.mutable_processes()) process.clear_survey();
  }
  lock.unlock();
  digests_.Save();
  if (set.processes().empty() || mailbox.aborted()) return;
  const auto digests =
      PutBytes(set.SerializeAsString(), *open_blobs_([&] { return mailbox.aborted(); }));
  if (!digests.ok()) {
    return mailbox.ReportWarning("cannot send its records: " + Message(digests.status()));
  }
  v1::Report report;
  report.mutable_records()->mutable_blobs()->Add(digests->begin(), digests->end());
  mailbox.Report(std::move(report));
}

std::shared_ptr<const v1::Survey> LegRecords::ShareSurvey(
    const std::function<std::optional<v1::Survey>()>& take,
    const std::function<bool()>& meanwhile) {
  std::unique_lock lock(mutex_);
  while (surveying_) {
    lock.unlock();
    if (!meanwhile()) return nullptr;
    lock.lock();
    if (!surveying_) break;
    // By the system clock, which ThreadSanitizer follows.
    surveyed_.wait_until(lock, std::chrono::system_clock::now() + std::chrono::milliseconds(50));
  }
  if (survey_ != nullptr) return survey_;
  surveying_ = true;
  lock.unlock();
  std::optional<v1::Survey> taken = take();
  lock.lock();
  surveying_ = false;
  surveyed_.notify_all();
  if (taken) survey_ = std::make_shared<const v1::Survey>(*std::move(taken));
  return survey_;
}

}  // namespace muster
