#include "worker/runners/process_record.h"

#include <atomic>

#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/outcomes.h"
#include "worker/runners/gpu_fault.h"

namespace muster {
namespace {

constexpr size_t kRecentTests = 50;
constexpr size_t kRecentIdBytes = 1024;

std::atomic<uint64_t> next_process_number = 1;

bool ShowsGpuFault(const v1::Attempt& attempt, std::optional<bool> probed) {
  if (probed) return *probed;
  // Not the traceback: that quotes source code, which may well hold such words.
  return attempt.outcome() != v1::OUTCOME_PASSED &&
         (MentionsStickyGpuError(attempt.message()) || MentionsStickyGpuError(attempt.output()));
}

}  // namespace

v1::Attempt Interruption(double seconds) {
  v1::Attempt attempt;
  attempt.set_outcome(v1::OUTCOME_NOT_RUN);
  attempt.set_interrupted(true);
  attempt.set_seconds(seconds);
  return attempt;
}

ProcessRecord::ProcessRecord(Mailbox& mailbox)
    : mailbox_(mailbox), number_(next_process_number++) {}

void ProcessRecord::Report(const LeasedTest& test, v1::Attempt attempt,
                           std::optional<bool> probed) {
  Release();
  // One that tells of a GPU fault cannot wait, since that ends the process.
  if (std::exchange(hold_next_, false) && !ShowsGpuFault(attempt, probed)) {
    held_ = {test, std::move(attempt), probed};
  } else {
    Send(test, std::move(attempt), probed);
  }
}

void ProcessRecord::Release() {
  if (std::optional<Held> held = std::exchange(held_, std::nullopt)) {
    Send(held->test, std::move(held->attempt), held->probed);
  }
}

bool ProcessRecord::Overrule(const std::string& id, const v1::Attempt& failure) {
  if (!held_ || held_->test.id != id) return false;
  held_->attempt.set_outcome(v1::OUTCOME_FAILED);
  held_->attempt.set_message(failure.message());
  held_->attempt.set_traceback(failure.traceback());
  held_->attempt.mutable_output()->append(failure.output());
  return true;
}

void ProcessRecord::Send(const LeasedTest& test, v1::Attempt attempt, std::optional<bool> probed) {
  const bool passed = attempt.outcome() == v1::OUTCOME_PASSED;
  const bool fault = ShowsGpuFault(attempt, probed);
  poisoned_ |= fault;
  if (IsFailure(attempt.outcome())) retired_ |= mailbox_.CountFailure();
  attempt.set_gpu_fault(fault);
  attempt.set_out_of_gpu_memory(
      IsFailure(attempt.outcome()) &&
      (MentionsLackOfGpuMemory(attempt.message()) || MentionsLackOfGpuMemory(attempt.output())));
  attempt.set_process(number_);
  attempt.set_tests_before(tests_run_++);
  attempt.set_message(ToUtf8(mailbox_.Shorten(attempt.message(), kMaxMessageBytes)));
  attempt.set_traceback(ToUtf8(mailbox_.Shorten(attempt.traceback(), kMaxOutputBytes)));
  attempt.set_output(
      mailbox_.Shorten(attempt.output(), passed ? kMaxPassedOutputBytes : kMaxOutputBytes));
  attempt.set_rerun(attempt.rerun().size() > 4 * kMaxIdBytes ? "" : ToUtf8(attempt.rerun()));

  v1::Report report;
  v1::Report::Result& result = *report.mutable_result();
  result.set_test(test.number);
  *result.mutable_attempt() = std::move(attempt);
  if (fault) {
    for (const std::string& id : recent_) result.add_preceded_by(ToUtf8(id));
  }
  mailbox_.ReportResult(test.id, std::move(report));

  recent_.push_back(Masked(mailbox_.secrets(), test.id).substr(0, kRecentIdBytes));
  if (recent_.size() > kRecentTests) recent_.pop_front();
}

void ProcessRecord::ReportLeaks(const Exit& exit) const {
  if (exit.leaked == 0) return;
  mailbox_.ReportWarning("tests left " + std::to_string(exit.leaked) +
                         (exit.leaked == 1 ? " process" : " processes") +
                         " running after their runner ended; muster killed what was left");
}

}  // namespace muster
