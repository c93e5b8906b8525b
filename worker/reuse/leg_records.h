#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/blobs/tree.h"
#include "worker/inputs/input_reader.h"
#include "worker/reuse/known_records.h"
#include "worker/reuse/record_builder.h"
#include "worker/runners/mailbox.h"

namespace muster {

// What a leg's slots on one worker share for reuse: the records that they read, those that they
// make, and the survey of a pytest suite. Any of their threads may call it.
class LegRecords {
 public:
  using OpenBlobs = std::function<std::unique_ptr<Blobs>(const Cancelled&)>;

  LegRecords(Places places, DigestCache& digests, OpenBlobs open_blobs)
      : reader_(std::move(places), digests),
        digests_(digests),
        open_blobs_(std::move(open_blobs)) {}

  const InputReader& reader() const { return reader_; }
  // They are fetched when first asked for.
  const KnownRecords& Known(const v1::Lease& lease, const Mailbox& mailbox);

  // A slot adds records between these two calls. The last to leave sends them.
  void Enter();
  void Leave(const Mailbox& mailbox);
  void Add(const std::function<void(RecordBuilder&)>& add);
  // Only the worker that lists the leg's tests sends its survey.
  void NoteListed();

  // The first slot takes it, and the others wait for that. If it fails, the next one tries. Those
  // that wait call `meanwhile` every so often, until that returns false. Null if this slot has
  // failed.
  std::shared_ptr<const v1::Survey> ShareSurvey(
      const std::function<std::optional<v1::Survey>()>& take,
      const std::function<bool()>& meanwhile);

 private:
  const InputReader reader_;
  DigestCache& digests_;
  const OpenBlobs open_blobs_;
  std::once_flag fetched_;
  std::optional<KnownRecords> known_;

  std::mutex mutex_;  // Guards all below.
  RecordBuilder builder_;
  int present_ = 0;
  bool listed_ = false;
  bool surveying_ = false;
  std::condition_variable surveyed_;
  std::shared_ptr<const v1::Survey> survey_;
};

}  // namespace muster
