#include "worker/runners/mailbox.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "common/model/limits.h"

namespace muster {

Mailbox::Mailbox(uint64_t slot, Reporter reporter, Secrets secrets)
    : slot_(slot),
      reporter_(std::move(reporter)),
      secrets_(std::move(secrets)),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Mailbox::Deliver(const v1::Order& order) {
  const std::lock_guard lock(mutex_);
  if (order.has_list()) list_requested_ = true;
  if (order.has_leave_out()) left_out_.insert(order.leave_out());
  if (order.has_close()) closing_ = true;
  close_order_.MergeFrom(order.close());
  if (order.has_input() && !input_) input_ = order.input();
  if (order.has_prepare()) prepares_.push_back(order.prepare());
  if (order.sum_up().first()) sum_up_.Clear();
  sum_up_.MergeFrom(order.sum_up());
  if (order.has_shard() && failures_left_ == 0) failures_left_ = order.shard().failures_left();
  if (order.shard().fresh() && order.shard().tests().empty()) needs_new_process_ = true;
  for (const v1::Shard::Test& test : order.shard().tests()) {
    (order.shard().fresh() ? fresh_ : plain_)
        .push_back({test.number(), test.id(), order.shard().fresh_seeds()});
  }
  if (order.has_recall() || order.has_close()) offers_.Withdraw(plain_);
  if (order.has_recall()) {
    // Or the coordinator would ask for these again.
    for (const LeasedTest& taken : offers_.open()) ReportStarted(taken);
    const std::set<uint32_t> wanted(order.recall().tests().begin(), order.recall().tests().end());
    v1::Report report;
    v1::Report::Returned& returned = *report.mutable_returned();
    const auto give_back = [&](const LeasedTest& test) {
      if (wanted.contains(test.number)) returned.add_tests(test.number);
      return wanted.contains(test.number);
    };
    std::erase_if(plain_, give_back);
    std::erase_if(fresh_, give_back);
    Report(std::move(report));
  }
  eventfd_write(doorbell(), 1);
}

void Mailbox::Acknowledge() const {
  eventfd_t ignored = 0;
  eventfd_read(doorbell(), &ignored);
}

void Mailbox::AwaitDelivery() const {
  pollfd fd{doorbell(), POLLIN};
  poll(&fd, 1, -1);
  Acknowledge();
}

bool Mailbox::closing() const {
  const std::lock_guard lock(mutex_);
  return closing_;
}

void Mailbox::CloseForFault() {
  const std::lock_guard lock(mutex_);
  offers_.Withdraw(plain_);
  closing_ = faulted_ = true;
}

bool Mailbox::faulted() const {
  const std::lock_guard lock(mutex_);
  return faulted_;
}

bool Mailbox::CountFailure() {
  const std::lock_guard lock(mutex_);
  if (failures_left_ == 0 || --failures_left_ > 0) return false;
  offers_.Withdraw(plain_);
  return closing_ = true;
}

bool Mailbox::aborted() const {
  const std::lock_guard lock(mutex_);
  return close_order_.abort();
}

v1::Order::Close Mailbox::close_order() const {
  const std::lock_guard lock(mutex_);
  return close_order_;
}

std::optional<v1::NodeInput> Mailbox::input() const {
  const std::lock_guard lock(mutex_);
  return input_;
}

std::optional<v1::Order::Prepare> Mailbox::TakePrepare() {
  const std::lock_guard lock(mutex_);
  if (prepares_.empty()) return std::nullopt;
  v1::Order::Prepare prepare = std::move(prepares_.front());
  prepares_.pop_front();
  return prepare;
}

std::optional<v1::Order::SumUp> Mailbox::TakeSumUp() {
  const std::lock_guard lock(mutex_);
  return sum_up_.last() ? std::optional(std::exchange(sum_up_, {})) : std::nullopt;
}

bool Mailbox::TakeListRequest() {
  const std::lock_guard lock(mutex_);
  return std::exchange(list_requested_, false);
}

bool Mailbox::HasTests() const {
  const std::lock_guard lock(mutex_);
  return !plain_.empty() || !fresh_.empty();
}

const std::deque<LeasedTest>* Mailbox::LineFor(bool fresh_process) const {
  const std::deque<LeasedTest>& tests = fresh_process && !fresh_.empty() ? fresh_ : plain_;
  if (tests.empty() || (needs_new_process_ && !fresh_process)) return nullptr;
  return !fits_ || fits_(tests.front().id) ? &tests : nullptr;
}

bool Mailbox::HasTestFor(bool fresh_process) const {
  const std::lock_guard lock(mutex_);
  return LineFor(fresh_process) != nullptr;
}

bool Mailbox::HasOnlyFreshTests() const {
  const std::lock_guard lock(mutex_);
  return !(plain_.empty() && fresh_.empty()) && LineFor(/*fresh_process=*/false) == nullptr;
}

std::optional<std::string> Mailbox::NextForNewProcess() const {
  const std::lock_guard lock(mutex_);
  const std::deque<LeasedTest>& tests = fresh_.empty() ? plain_ : fresh_;
  return tests.empty() ? std::nullopt : std::optional(tests.front().id);
}

void Mailbox::Confine(TestFilter fits) {
  const std::lock_guard lock(mutex_);
  fits_ = std::move(fits);
}

std::set<std::string> Mailbox::left_out() const {
  const std::lock_guard lock(mutex_);
  return left_out_;
}

void Mailbox::LeaveOut(const std::string& path) {
  const std::lock_guard lock(mutex_);
  left_out_.insert(path);
}

std::optional<LeasedTest> Mailbox::Start(bool fresh_process) {
  const std::lock_guard lock(mutex_);
  const std::deque<LeasedTest>* line = LineFor(fresh_process);
  if (closing_ || line == nullptr) return std::nullopt;
  std::deque<LeasedTest>& tests = line == &fresh_ ? fresh_ : plain_;
  needs_new_process_ = false;
  LeasedTest test = std::move(tests.front());
  tests.pop_front();
  // Under the lock, so that the coordinator hears of this before a recall that misses the test.
  ReportStarted(test);
  return test;
}

std::vector<LeasedTest> Mailbox::TakeBatch() {
  const std::lock_guard lock(mutex_);
  std::deque<LeasedTest>& tests = fresh_.empty() ? plain_ : fresh_;
  const auto end = fresh_.empty() ? tests.end() : tests.begin() + 1;
  std::vector<LeasedTest> batch(std::make_move_iterator(tests.begin()),
                                std::make_move_iterator(end));
  tests.erase(tests.begin(), end);
  return batch;
}

void Mailbox::PutBack(const std::vector<LeasedTest>& tests) {
  const std::lock_guard lock(mutex_);
  plain_.insert(plain_.begin(), tests.begin(), tests.end());
}

int Mailbox::offer_descriptor() const {
  const std::lock_guard lock(mutex_);
  return offers_.descriptor();
}

size_t Mailbox::Offer() {
  const std::lock_guard lock(mutex_);
  if (!closing_ && !needs_new_process_) offers_.Make(plain_, fits_);
  return offers_.open().size();
}

std::optional<LeasedTest> Mailbox::Claim(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::optional<LeasedTest> test = offers_.Claim(id);
  if (test) ReportStarted(*test);
  return test;
}

void Mailbox::CancelOffers() {
  const std::lock_guard lock(mutex_);
  offers_.Cancel(plain_);
}

std::string Mailbox::Shorten(std::string_view text, size_t limit) const {
  return secrets_.empty() ? Clip(text, limit) : Clip(Masked(secrets_, text), limit);
}

void Mailbox::Report(v1::Report report) const {
  if (report.has_error() && witness_ != nullptr) witness_->SeeError();
  report.set_slot(slot_);
  reporter_(std::move(report));
}

void Mailbox::ReportResult(const std::string& id, v1::Report report) const {
  if (witness_ != nullptr) witness_->SeeResult(id, report.result().attempt());
  Report(std::move(report));
}

void Mailbox::ReportStarted(const LeasedTest& test) const {
  v1::Report report;
  report.set_started(test.number);
  Report(std::move(report));
}

void Mailbox::ReportError(v1::ErrorKind kind, const std::string& message, const std::string& output,
                          const std::string& path) const {
  v1::Report report;
  v1::LegError& error = *report.mutable_error();
  error.set_kind(kind);
  error.set_message(ToUtf8(Shorten(message, kMaxMessageBytes)));
  error.set_output(Shorten(output, kMaxOutputBytes));
  error.set_path(ToUtf8(Clip(path, kMaxMessageBytes)));
  Report(std::move(report));
}

void Mailbox::ReportUsageError(const std::string& message) const {
  v1::Report report;
  v1::LegError& error = *report.mutable_error();
  error.set_kind(v1::ERROR_KIND_SETUP);
  error.set_message(ToUtf8(Shorten(message, kMaxMessageBytes)));
  error.set_usage(true);
  Report(std::move(report));
}

void Mailbox::ReportOutput(std::string_view text) {
  if (output_bytes_ > kMaxLiveOutputBytes || text.empty()) return;
  output_bytes_ += text.size();
  if (output_bytes_ > kMaxLiveOutputBytes) {
    return ReportWarning(absl::StrCat("a slot has printed over ", kMaxLiveOutputBytes >> 20,
                                      " MiB; the rest is shown only with tests that fail"));
  }
  v1::Report report;
  report.set_output(std::string(text));
  Report(std::move(report));
}

void Mailbox::ReportWarning(const std::string& message) const {
  v1::Report report;
  report.set_warning(ToUtf8(Shorten(message, kMaxMessageBytes)));
  Report(std::move(report));
}

void Mailbox::ReportListing(v1::Report::Listing listing) const {
  if (witness_ != nullptr) witness_->SeeListing(listing);
  v1::Report page;
  page.mutable_listing()->set_first(true);
  size_t bytes = 0;
  for (v1::ListedTest& test : *listing.mutable_tests()) {
    if (test.id().size() > kMaxIdBytes) {
      ReportError(
          v1::ERROR_KIND_COLLECTION,
          absl::StrCat("a test's id is longer than ", kMaxIdBytes, " bytes, so it was not run: ",
                       Masked(secrets_, test.id()).substr(0, 200), "..."));
      continue;
    }
    bytes += test.ByteSizeLong() + 4;
    *page.mutable_listing()->add_tests() = std::move(test);
    if (bytes < kPageBytes) continue;
    Report(std::exchange(page, {}));
    bytes = 0;
  }
  listing.clear_tests();
  listing.set_last(true);
  page.mutable_listing()->MergeFrom(listing);
  Report(std::move(page));
}

}  // namespace muster
