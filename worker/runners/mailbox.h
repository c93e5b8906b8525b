#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/files.h"
#include "muster/v1/worker_service.pb.h"
#include "worker/process/secrets.h"
#include "worker/runners/offers.h"

namespace muster {

// Where a slot's orders wait for its runner, and through which it reports. A test stays here until
// the moment that it starts, so it can be given back at once however long the running one takes.
class Mailbox {
 public:
  using Reporter = std::function<void(v1::Report)>;
  // Sees what the slot's own thread reports, before it goes out.
  class Witness {
   public:
    virtual ~Witness() = default;
    virtual void SeeResult(const std::string& id, const v1::Attempt& attempt) = 0;
    virtual void SeeError() = 0;
    virtual void SeeListing(v1::Report::Listing& listing) = 0;
  };

  Mailbox(uint64_t slot, Reporter reporter, Secrets secrets = {});
  // Whether it got the descriptors that it needs.
  bool usable() const { return doorbell_.valid() && offer_descriptor() >= 0; }

  // From the thread that reads the coordinator's stream.
  void Deliver(const v1::Order& order);

  // The rest is for the slot's own thread.

  // Readable after any delivery, until Acknowledge.
  int doorbell() const { return doorbell_.get(); }
  void Acknowledge() const;
  void AwaitDelivery() const;

  bool closing() const;
  bool aborted() const;
  // All that the orders to close have said.
  v1::Order::Close close_order() const;
  // Closes the slot for a fault of this worker's own.
  void CloseForFault();
  bool faulted() const;
  // Whether any of the slot's processes has given a result.
  bool has_results() const { return has_results_; }
  void MarkResult() { has_results_ = true; }
  // For when a process has given results, and nobody will know how it would have exited.
  void MarkCutShort() { cut_short_ = true; }
  bool cut_short() const { return cut_short_; }
  // Returns whether that was the last failure allowed, and the slot is now closing.
  bool CountFailure();
  bool TakeListRequest();
  bool HasTests() const;
  // Whether Start would give one, were the slot not closing.
  bool HasTestFor(bool fresh_process) const;
  // Whether it has tests, but none for a process that has already run one.
  bool HasOnlyFreshTests() const;
  // The id of the test that a new process would get.
  std::optional<std::string> NextForNewProcess() const;
  // From now on the process can run only the tests with such ids; or any, if that is null.
  void Confine(TestFilter fits);
  std::set<std::string> left_out() const;
  void LeaveOut(const std::string& path);

  // What the controller gave this node, once that has come.
  std::optional<v1::NodeInput> input() const;
  // For a controller. The order to sum up has all its pages.
  std::optional<v1::Order::Prepare> TakePrepare();
  std::optional<v1::Order::SumUp> TakeSumUp();

  // The next test that this process may run, which is reported as started. Nothing once closing.
  std::optional<LeasedTest> Start(bool fresh_process);
  // For a runner that cannot give tests back: all that one new process may run.
  std::vector<LeasedTest> TakeBatch();
  // For tests that were taken and did not run.
  void PutBack(const std::vector<LeasedTest>& tests);

  // For a runner that takes offers. Offer returns how many are open; a claimed test has started.
  // Cancel them before any other call about tests.
  int offer_descriptor() const;
  size_t Offer();
  std::optional<LeasedTest> Claim(const std::string& id);
  void CancelOffers();

  const Secrets& secrets() const { return secrets_; }
  // Masks the secrets, and then clips.
  std::string Shorten(std::string_view text, size_t limit) const;

  void set_witness(Witness* witness) { witness_ = witness; }
  void Report(v1::Report report) const;
  void ReportResult(const std::string& id, v1::Report report) const;
  void ReportStarted(const LeasedTest& test) const;
  void ReportError(v1::ErrorKind kind, const std::string& message, const std::string& output = "",
                   const std::string& path = "") const;
  // The runner refused its command line.
  void ReportUsageError(const std::string& message) const;
  // Up to kMaxLiveOutputBytes in all.
  void ReportOutput(std::string_view text);
  void ReportWarning(const std::string& message) const;
  // In pages.
  void ReportListing(v1::Report::Listing listing) const;

 private:
  // The line from which such a process gets its next test, if it gets one. Call it with the lock.
  const std::deque<LeasedTest>* LineFor(bool fresh_process) const;

  const uint64_t slot_;
  const Reporter reporter_;
  const Secrets secrets_;
  const Descriptor doorbell_;
  Witness* witness_ = nullptr;
  bool has_results_ = false;
  bool cut_short_ = false;
  size_t output_bytes_ = 0;

  mutable std::mutex mutex_;  // Guards all below.
  std::deque<LeasedTest> plain_;
  std::deque<LeasedTest> fresh_;
  Offers offers_;
  TestFilter fits_;
  std::set<std::string> left_out_;
  std::optional<v1::NodeInput> input_;
  std::deque<v1::Order::Prepare> prepares_;  // At most one for each of the leg's slots.
  v1::Order::SumUp sum_up_;
  uint32_t failures_left_ = 0;
  bool needs_new_process_ = false;
  bool list_requested_ = false;
  bool closing_ = false;
  v1::Order::Close close_order_;
  bool faulted_ = false;
};

}  // namespace muster
