#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "coordinator/server/core.h"
#include "coordinator/server/gate.h"

namespace muster {

// Has a Core for as long as this coordinator leads. One that loses its database drops all that it
// knows, as in a crash, and stands by until it can read that back. Only the loop's thread may touch
// it, but for `leading` and ObserveCall.
class Leadership {
 public:
  using OpenStore = std::function<absl::StatusOr<std::unique_ptr<Store>>()>;

  Leadership(OpenStore open_store, Core::Options options, Gate& gate)
      : open_store_(std::move(open_store)), options_(std::move(options)), gate_(gate) {}

  // Takes the lead if it can, or makes sure that it still has it. Step does so too.
  absl::Status Claim();
  // Returns the most seconds to wait before the next step.
  double Step();

  bool leading() const { return leading_; }
  // Unavailable, with the reason, unless it leads.
  absl::StatusOr<Core*> core() const;
  // Before the first claim.
  void set_site(std::string url) { options_.site = std::move(url); }
  void OnChange(std::function<void(bool leading)> listener);
  // Whether it leads, or could if the leader went away.
  bool IsReady() const { return has_database_ && listener_ != nullptr; }
  std::string RenderMetrics();
  void ObserveCall(const char* method, double seconds) { metrics_.ObserveCall(method, seconds); }

 private:
  absl::Status TakeOver();

  const OpenStore open_store_;
  Core::Options options_;
  Gate& gate_;
  std::function<void(bool)> listener_;
  Metrics metrics_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Core> core_;
  std::atomic<bool> leading_ = false;
  std::string why_not_ = "it is starting";
  bool started_ = false;  // The first failure is for the caller to report.
  bool has_database_ = false;
  double claim_after_ = 0;
};

}  // namespace muster
